package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A precise matrix is the unevaluated sum high + low, which holds about 32 digits.
// low may be nil in an operand.
type precise struct{ high, low *Matrix }

func newPrecise(rows, cols int) precise { return precise{New(rows, cols), New(rows, cols)} }

// set makes w = α a, for an α that is a power of two or its negative.
func (w precise) set(alpha float64, a *Matrix) {
	w.high.Scale(alpha, a)
	w.low.Zero()
}

func (w precise) zero() {
	w.high.Zero()
	w.low.Zero()
}

// subtract makes w −= a.
func (w precise) subtract(a *Matrix) {
	for i := range a.rows {
		high, low := w.high.Row(i), w.low.Row(i)
		for j, v := range a.Row(i) {
			sum, err := kernel.TwoSum(high[j], -v)
			high[j], low[j] = sum, low[j]+err
		}
	}
}

// addProduct makes w += sign·op(a) b, or only its lower blocks if how says so.
func (w precise) addProduct(sign float64, a, b precise, how productForm) {
	if a.low != nil {
		w.low.product(w.low, sign, a.low, b.high, how)
	}
	if b.low != nil {
		w.low.product(w.low, sign, a.high, b.low, how)
	}
	aRow, aStep := a.high.stride, 1
	if how&transposed != 0 {
		aRow, aStep = aStep, aRow
	}
	for i, l := 0, w.high.layout; i < w.high.rows && len(b.high.data) > 0; i++ {
		vectors := l.across
		if how&triangular != 0 {
			vectors = i/l.set.Len() + 1
		}
		kernel.AddPreciseRow(l.set, &w.high.data[i*l.stride], &w.low.data[i*l.stride], &a.high.data[i*aRow], b.high.first(),
			vectors, b.high.rows, aStep*simd.EntryBytes, l.stride*simd.EntryBytes, sign)
	}
}

// addStageDefect makes w += FᵀX F − X, with xf as scratch space. how may ask for the lower blocks alone.
func (w precise) addStageDefect(x *Matrix, f, xf precise, how productForm) {
	xf.zero()
	xf.addProduct(1, precise{high: x}, f, 0)
	w.subtract(x)
	w.addProduct(1, f, xf, transposed|how)
}

// symmetrize makes w = (w + wᵀ)/2 without losing digits.
func (w precise) symmetrize() {
	w.low.Symmetrize()
	for i := range w.high.rows {
		for j := range i {
			sum, err := kernel.TwoSum(w.high.At(i, j), w.high.At(j, i))
			low := w.low.At(i, j) + err/2
			w.high.Set(i, j, sum/2)
			w.high.Set(j, i, sum/2)
			w.low.Set(i, j, low)
			w.low.Set(j, i, low)
		}
	}
}
