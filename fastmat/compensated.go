package fastmat

import "math"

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

// twoSum returns a + b and its rounding error (Knuth).
func twoSum(a, b float64) (sum, err float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// subtract makes w −= a.
func (w precise) subtract(a *Matrix) {
	for i := range a.rows {
		high, low := w.high.Row(i), w.low.Row(i)
		for j, v := range a.Row(i) {
			sum, err := twoSum(high[j], -v)
			high[j], low[j] = sum, low[j]+err
		}
	}
}

// addProduct makes w += sign·op(a) b, with the compensated dot product of Ogita, Rump and Oishi (2005).
func (w precise) addProduct(sign float64, a, b precise, how productForm) {
	factors, aRow, aStep := a.high.data, a.high.stride, 1
	if how&transposed != 0 {
		aRow, aStep = aStep, aRow
	}
	for i := range w.high.rows {
		high, low := w.high.Row(i), w.low.Row(i)
		for p := range b.high.rows {
			if factor := factors[i*aRow+p*aStep]; factor != 0 {
				addMultiple(high, low, sign*factor, b.high.data[p*b.high.stride:])
			}
		}
	}
	if a.low != nil {
		w.low.product(w.low, sign, a.low, b.high, how)
	}
	if b.low != nil {
		w.low.product(w.low, sign, a.high, b.low, how)
	}
	// Cancellation may have left the sum in low, which the next product takes to be small.
	for i := range w.high.rows {
		high, low := w.high.Row(i), w.low.Row(i)
		for j := range high {
			high[j], low[j] = twoSum(high[j], low[j])
		}
	}
}

// addMultiple adds factor·row to one row of a precise matrix.
func addMultiple(high, low []float64, factor float64, row []float64) {
	low, row = low[:len(high)], row[:len(high)]
	for j, v := range row {
		product := float64(factor * v) // the conversion forbids fusing
		sum, err := twoSum(high[j], product)
		high[j], low[j] = sum, low[j]+(err+math.FMA(factor, v, -product))
	}
}

// addStageDefect makes w += FᵀX F − X, with xf as scratch space.
func (w precise) addStageDefect(x *Matrix, f, xf precise) {
	xf.zero()
	xf.addProduct(1, precise{high: x}, f, 0)
	w.subtract(x)
	w.addProduct(1, f, xf, transposed)
}

// symmetrize makes w = (w + wᵀ)/2 without losing digits.
func (w precise) symmetrize() {
	w.low.Symmetrize()
	for i := range w.high.rows {
		for j := range i {
			sum, err := twoSum(w.high.At(i, j), w.high.At(j, i))
			low := w.low.At(i, j) + err/2
			w.high.Set(i, j, sum/2)
			w.high.Set(j, i, sum/2)
			w.low.Set(i, j, low)
			w.low.Set(j, i, low)
		}
	}
}
