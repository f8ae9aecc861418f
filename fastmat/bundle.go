package fastmat

import (
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
)

// BundleSize is how many matrices a Bundle holds.
const BundleSize = 8

// Lanes holds one number for each matrix of a Bundle.
type Lanes [BundleSize]float64

// Bundle is BundleSize matrices of one shape, stored entry by entry so that
// each has a vector lane to itself. No size needs padding, and an infinity in
// one lane never reaches another. Like a slice, a Bundle is a view: copies
// share storage. A receiver must not overlap the operands of a product.
type Bundle struct {
	rows, cols int
	data       []Lanes
}

// NewBundle returns a Bundle of zero matrices.
func NewBundle(rows, cols int) Bundle {
	floats := simd.Floats(rows * cols * BundleSize)
	return Bundle{rows, cols, unsafe.Slice((*Lanes)(unsafe.Pointer(unsafe.SliceData(floats))), rows*cols)}
}

// Repeat returns a Bundle with m in every lane.
func Repeat(m mat.Matrix) Bundle {
	b := NewBundle(m.Dims())
	for e := range b.data {
		v := m.At(e/b.cols, e%b.cols)
		for lane := range BundleSize {
			b.data[e][lane] = v
		}
	}
	return b
}

// Dims returns the shape of each matrix.
func (b Bundle) Dims() (rows, cols int) { return b.rows, b.cols }

// Entries returns the storage, row by row.
func (b Bundle) Entries() []Lanes { return b.data }

// Rows returns a view of the rows from first up to, but excluding, last. As
// with a slice, last may pass the end of a view, up to that of its storage.
func (b Bundle) Rows(first, last int) Bundle {
	return Bundle{last - first, b.cols, b.data[first*b.cols : last*b.cols]}
}

// Zero clears every lane.
func (b Bundle) Zero() { clear(b.data) }

// Copy sets b = a.
func (b Bundle) Copy(a Bundle) {
	b.mustBe(a.rows, a.cols)
	copy(b.data, a.data)
}

// Gather loads the first count lanes from a stack of matrices, each row by row.
func (b Bundle) Gather(stack []float64, count int) {
	size, done := len(b.data), b.inBlocks(stack, count)
	if done > 0 {
		transposeAsm(&b.data[0][0], &stack[0], BundleSize/simd.NarrowLen, done/simd.NarrowLen, lanesBytes, size*simd.EntryBytes)
	}
	for e := done; e < size; e++ {
		for lane := range min(count, BundleSize) {
			b.data[e][lane] = stack[lane*size+e]
		}
	}
}

// Scatter is the inverse of Gather.
func (b Bundle) Scatter(stack []float64, count int) {
	size, done := len(b.data), b.inBlocks(stack, count)
	if done > 0 {
		transposeAsm(&stack[0], &b.data[0][0], done/simd.NarrowLen, BundleSize/simd.NarrowLen, size*simd.EntryBytes, lanesBytes)
	}
	for e := done; e < size; e++ {
		for lane := range min(count, BundleSize) {
			stack[lane*size+e] = b.data[e][lane]
		}
	}
}

// inBlocks returns how many entries the transposing kernel can move.
func (b Bundle) inBlocks(stack []float64, count int) int {
	if simd.Active == simd.Generic || count < BundleSize || len(stack) < BundleSize*len(b.data) {
		return 0
	}
	return len(b.data) / simd.NarrowLen * simd.NarrowLen
}

// AddScaled adds alpha·a to b.
func (b Bundle) AddScaled(alpha float64, a Bundle) {
	b.mustBe(a.rows, a.cols)
	switch dst, src := floatsOf(b.data), floatsOf(a.data); {
	case simd.Active == simd.Wide && len(dst) > 0:
		combineWide(&dst[0], &dst[0], &src[0], len(dst), 1, alpha)
	case simd.Active != simd.Generic && len(dst) > 0:
		combineAsm(&dst[0], &dst[0], &src[0], len(dst), 1, alpha)
	default:
		for i, v := range src {
			dst[i] += alpha * v
		}
	}
}

func floatsOf(entries []Lanes) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*BundleSize)
}

// Dot returns tr(bᵀa) for each lane.
func (b Bundle) Dot(a Bundle) Lanes {
	b.mustBe(a.rows, a.cols)
	var sum [1]Lanes
	Bundle{1, 1, sum[:]}.addProduct(a.data, 0, 1, Bundle{len(b.data), 1, b.data}, false)
	return sum[0]
}

// AddMul adds xy to b.
func (b Bundle) AddMul(x, y Bundle) {
	b.mustBe(x.rows, y.cols)
	y.mustBe(x.cols, b.cols)
	b.addProduct(x.data, x.cols, 1, y, false)
}

// AddTMul adds xᵀy to b.
func (b Bundle) AddTMul(x, y Bundle) {
	b.mustBe(x.cols, y.cols)
	y.mustBe(x.rows, b.cols)
	b.addProduct(x.data, 1, x.cols, y, false)
}

// AddUpperTMul is AddTMul for a symmetric result, at half the work. What it
// leaves below the diagonal has no meaning until Mirror is called.
func (b Bundle) AddUpperTMul(x, y Bundle) {
	b.mustBe(x.cols, x.cols)
	y.mustBe(x.rows, b.cols)
	b.addProduct(x.data, 1, x.cols, y, true)
}

// Mirror copies the upper triangle of a square b over the lower.
func (b Bundle) Mirror() {
	b.mustBe(b.cols, b.cols)
	for i := range b.rows {
		for j := range i {
			b.data[i*b.cols+j] = b.data[j*b.cols+i]
		}
	}
}

func (b Bundle) mustBe(rows, cols int) {
	if b.rows != rows || b.cols != cols {
		panic(mat.ErrShape)
	}
}
