package fastmat

import (
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// BundleSize is how many matrices a Bundle holds.
const BundleSize = simd.WideLen

// Lanes holds one number for each matrix of a Bundle.
type Lanes [BundleSize]float64

// Bundle is BundleSize matrices of one shape, stored entry by entry so that
// each has a vector lane to itself. No size needs padding, and an infinity in
// one lane never reaches another. Like a slice, a Bundle is a view: copies
// share storage. A receiver must not overlap the operands of a product.
type Bundle struct {
	// m has Lanes for entries. Matrix's arithmetic takes those too, so each solver is written once.
	m Matrix
}

// NewBundle returns a Bundle of zero matrices.
func NewBundle(rows, cols int) Bundle { return Bundle{*newMatrix(rows, cols, BundleSize)} }

// Repeat returns a Bundle with m in every lane.
func Repeat(m mat.Matrix) Bundle {
	b := NewBundle(m.Dims())
	for e := range b.m.entries() {
		b.m.entries()[e].fill(m.At(e/b.m.cols, e%b.m.cols))
	}
	return b
}

func (l *Lanes) fill(v float64) { *l = Lanes{v, v, v, v, v, v, v, v} }

// Dims returns the shape of each matrix.
func (b Bundle) Dims() (rows, cols int) { return b.m.rows, b.m.cols }

// Entries returns the storage, row by row.
func (b Bundle) Entries() []Lanes { return b.m.entries() }

// entries is the storage of a Bundle's Matrix.
func (m *Matrix) entries() []Lanes {
	return unsafe.Slice((*Lanes)(unsafe.Pointer(m.first())), uint(len(m.data))/BundleSize)
}

// Rows returns a view of the rows from first up to, but excluding, last. As
// with a slice, last may pass the end of a view, up to that of its storage.
func (b Bundle) Rows(first, last int) Bundle {
	return Bundle{Matrix{b.m.data[first*b.m.stride : last*b.m.stride], last - first, b.m.layout}}
}

// Zero clears every lane.
func (b Bundle) Zero() { clear(b.m.data) }

// Copy sets b = a.
func (b Bundle) Copy(a Bundle) { b.m.Copy(&a.m) }

// AddScaled adds alpha·a to b.
func (b Bundle) AddScaled(alpha float64, a Bundle) { b.m.AddScaled(&b.m, alpha, &a.m) }

// AddMul adds xy to b.
func (b Bundle) AddMul(x, y Bundle) { b.m.MulAdd(&b.m, 1, &x.m, &y.m) }

// AddTMul adds xᵀy to b.
func (b Bundle) AddTMul(x, y Bundle) { b.m.TMulAdd(&b.m, 1, &x.m, &y.m) }

// AddUpperTMul is AddTMul for a symmetric result, at half the work. What it
// leaves below the diagonal has no meaning until Mirror is called.
func (b Bundle) AddUpperTMul(x, y Bundle) {
	b.m.mustBe(b.m.cols, b.m.cols)
	b.m.product(&b.m, 1, &x.m, &y.m, transposed|triangular)
}

// Mirror copies the upper triangle of a square b over the lower.
func (b Bundle) Mirror() {
	n, entries := b.m.cols, b.m.entries()
	b.m.mustBe(n, n)
	for i := range n {
		for j := range i {
			entries[i*n+j] = entries[j*n+i]
		}
	}
}

// Dot returns tr(bᵀa) for each lane.
func (b Bundle) Dot(a Bundle) (sum Lanes) {
	b.m.mustMatch(&a.m)
	// It is the product of a row and a column, whose one entry is a tile for each vector of lanes.
	const half = kernel.LanesBytes / 2
	kind := b.m.tileKinds()[1][0]
	tiles := [...]kernel.Tile{{Kind: kind}, {Kind: kind, IntoB: half, IntoDst: half}}
	if depth := len(b.m.entries()); depth > 0 {
		kernel.ProductLanes(b.m.set, &sum[0], nil, a.m.first(), b.m.first(), &tiles[0], BundleSize/b.m.set.Len(), depth, 0, kernel.LanesBytes, kernel.LanesBytes, 1)
	}
	return sum
}

// SetLane copies a into one lane.
func (b Bundle) SetLane(lane int, a *Matrix) {
	b.m.mustMatch(a)
	entries, data, cols, stride := b.m.entries(), a.data, a.cols, a.stride
	for i := range a.rows {
		to := entries[i*cols:][:cols]
		for j, v := range data[i*stride:][:cols] {
			to[j][lane] = v
		}
	}
}

// Lane copies one lane into dst.
func (b Bundle) Lane(dst *Matrix, lane int) {
	b.m.mustMatch(dst)
	entries, data, cols, stride := b.m.entries(), dst.data, dst.cols, dst.stride
	for i := range dst.rows {
		from, row := entries[i*cols:][:cols], data[i*stride:][:cols]
		for j := range row {
			row[j] = from[j][lane]
		}
	}
}

// Gather loads the first count lanes from a stack of matrices, each row by row.
func (b Bundle) Gather(stack []float64, count int) {
	entries := b.m.entries()
	size, blocks := len(entries), b.m.blocks(stack, count)
	if blocks > 0 {
		kernel.Transpose(b.m.set, b.m.first(), &stack[0], BundleSize/simd.NarrowLen, blocks, kernel.LanesBytes, size*simd.EntryBytes)
	}
	for e := blocks * simd.NarrowLen; e < size; e++ {
		lanes, from := entries[e][:min(count, BundleSize)], e
		for lane := range lanes {
			lanes[lane], from = stack[from], from+size
		}
	}
}

// Scatter is the inverse of Gather.
func (b Bundle) Scatter(stack []float64, count int) {
	entries := b.m.entries()
	size, blocks := len(entries), b.m.blocks(stack, count)
	if blocks > 0 {
		kernel.Transpose(b.m.set, &stack[0], b.m.first(), blocks, BundleSize/simd.NarrowLen, size*simd.EntryBytes, kernel.LanesBytes)
	}
	for e := blocks * simd.NarrowLen; e < size; e++ {
		for lane, v := range entries[e][:min(count, BundleSize)] {
			stack[lane*size+e] = v
		}
	}
}

// blocks returns how many runs of four entries the transposing kernel can move.
func (m *Matrix) blocks(stack []float64, count int) int {
	if count < BundleSize || len(stack) < len(m.data) {
		return 0
	}
	return len(m.data) / (BundleSize * simd.NarrowLen)
}
