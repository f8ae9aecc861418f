package fastmat

import (
	"sync"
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
	data []float64
	rows int
	*bundleLayout
}

// A bundleLayout is what Bundles of one width share, whatever their height.
type bundleLayout struct {
	cols int
	set  simd.Set
	// bands has the plan of a product for each height up to tallestBand.
	bands [tallestBand + 1][]kernel.Tile
	// triangle covers a square's blocks on and above the diagonal.
	triangle []kernel.Tile
}

const tallestBand = 32

var bundleLayouts [simd.Wide + 1]sync.Map // by columns

func newBundleLayout(cols int) *bundleLayout {
	l := &bundleLayout{cols: cols, set: simd.Active}
	tiling := tiling{l.set, BundleSize, cols * BundleSize, cols * BundleSize}
	for rows := range l.bands {
		l.bands[rows] = tiling.cover(nil, 0, rows, 0, cols)
	}
	simd.Split(0, cols, widestTile, func(col, width int) { l.triangle = tiling.cover(l.triangle, 0, col+width, col, col+width) })
	return l
}

// NewBundle returns a Bundle of zero matrices.
func NewBundle(rows, cols int) Bundle {
	l, ok := bundleLayouts[simd.Active].Load(cols)
	if !ok {
		l, _ = bundleLayouts[simd.Active].LoadOrStore(cols, newBundleLayout(cols))
	}
	size := rows * cols * BundleSize
	return Bundle{simd.Floats(size)[:size:size], rows, l.(*bundleLayout)}
}

// Repeat returns a Bundle with m in every lane.
func Repeat(m mat.Matrix) Bundle {
	b := NewBundle(m.Dims())
	b.repeat(From(m))
	return b
}

func (b Bundle) repeat(m *Matrix) {
	entries := b.Entries()
	for i := range m.rows {
		for j, v := range m.Row(i) {
			lanes := &entries[i*m.cols+j]
			lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7] = v, v, v, v, v, v, v, v
		}
	}
}

// Dims returns the shape of each matrix.
func (b Bundle) Dims() (rows, cols int) { return b.rows, b.cols }

// Entries returns the storage, row by row.
func (b Bundle) Entries() []Lanes {
	return unsafe.Slice((*Lanes)(unsafe.Pointer(b.first())), uint(len(b.data))/BundleSize)
}

func (b Bundle) first() *float64 { return unsafe.SliceData(b.data) }

func (b Bundle) mustBe(rows, cols int) {
	if b.rows != rows || b.cols != cols {
		panic(mat.ErrShape)
	}
}

// Rows returns a view of the rows from first up to, but excluding, last. As
// with a slice, last may pass the end of a view, up to that of its storage.
func (b Bundle) Rows(first, last int) Bundle {
	return Bundle{b.data[first*b.cols*BundleSize : last*b.cols*BundleSize], last - first, b.bundleLayout}
}

// Zero clears every lane.
func (b Bundle) Zero() { clear(b.data) }

// Copy sets b = a.
func (b Bundle) Copy(a Bundle) {
	b.mustBe(a.Dims())
	copy(b.data, a.data)
}

// AddScaled adds alpha·a to b.
func (b Bundle) AddScaled(alpha float64, a Bundle) {
	b.mustBe(a.Dims())
	kernel.Combine(b.set, b.first(), b.first(), a.first(), len(b.data), 1, alpha)
}

// AddMul adds xy to b.
func (b Bundle) AddMul(x, y Bundle) { b.addProduct(&x, &y, 0) }

// AddTMul adds xᵀy to b.
func (b Bundle) AddTMul(x, y Bundle) { b.addProduct(&x, &y, transposed) }

// AddUpperTMul is AddTMul for a symmetric result, at half the work. What it
// leaves below the diagonal has no meaning until Mirror is called.
func (b Bundle) AddUpperTMul(x, y Bundle) {
	b.mustBe(b.cols, b.cols)
	b.addProduct(&x, &y, transposed|triangular)
}

func (b *Bundle) addProduct(x, y *Bundle, how productForm) {
	rows, depth, xRow, xStep := x.rows, x.cols, x.cols, 1
	if how&transposed != 0 {
		rows, depth, xRow, xStep = depth, rows, xStep, xRow
	}
	b.mustBe(rows, y.cols)
	y.mustBe(depth, y.cols)
	for top := 0; top < rows && len(y.data) > 0; {
		height := min(rows-top, tallestBand)
		tiles := b.bands[height]
		if how&triangular != 0 {
			height, tiles = rows, b.triangle
		}
		sum := &b.data[top*b.cols*BundleSize]
		kernel.ProductLanes(b.set, sum, sum, &x.data[top*xRow*BundleSize], y.first(), &tiles[0], len(tiles), depth,
			xRow*kernel.LanesBytes, xStep*kernel.LanesBytes, b.cols*kernel.LanesBytes, 1)
		top += height
	}
}

// Mirror copies the upper triangle of a square b over the lower.
func (b Bundle) Mirror() {
	n, entries := b.cols, b.Entries()
	b.mustBe(n, n)
	for i := range n {
		for j := range i {
			entries[i*n+j] = entries[j*n+i]
		}
	}
}

// symmetrize is [Matrix.Symmetrize] on one lane.
func (b Bundle) symmetrize(lane int) {
	n, entries := b.cols, b.Entries()
	for i := range n {
		for j := range i {
			mean := (entries[i*n+j][lane] + entries[j*n+i][lane]) / 2
			entries[i*n+j][lane], entries[j*n+i][lane] = mean, mean
		}
	}
}

// Dot returns tr(bᵀa) for each lane.
func (b Bundle) Dot(a Bundle) (sum Lanes) {
	b.mustBe(a.Dims())
	// It is the product of a row and a column, whose one entry is a tile for each vector of lanes.
	const half = kernel.LanesBytes / 2
	kind := tileKinds(b.set)[1][0]
	tiles := [...]kernel.Tile{{Kind: kind}, {Kind: kind, IntoB: half, IntoDst: half}}
	if depth := len(b.Entries()); depth > 0 {
		kernel.ProductLanes(b.set, &sum[0], nil, a.first(), b.first(), &tiles[0], BundleSize/b.set.Len(), depth, 0, kernel.LanesBytes, kernel.LanesBytes, 1)
	}
	return sum
}

// SetLane copies a into one lane.
func (b Bundle) SetLane(lane int, a *Matrix) {
	b.mustBe(a.Dims())
	entries, data, cols, stride := b.Entries(), a.data, a.cols, a.stride
	for i := range a.rows {
		to := entries[i*cols:][:cols]
		for j, v := range data[i*stride:][:cols] {
			to[j][lane] = v
		}
	}
}

// Lane copies one lane into dst.
func (b Bundle) Lane(dst *Matrix, lane int) {
	b.mustBe(dst.Dims())
	entries, data, cols, stride := b.Entries(), dst.data, dst.cols, dst.stride
	for i := range dst.rows {
		from, row := entries[i*cols:][:cols], data[i*stride:][:cols]
		for j := range row {
			row[j] = from[j][lane]
		}
	}
}

// Gather loads the first count lanes from a stack of matrices, each row by row.
func (b Bundle) Gather(stack []float64, count int) {
	entries := b.Entries()
	size, blocks := len(entries), b.blocks(stack, count)
	if blocks > 0 {
		kernel.Transpose(b.set, b.first(), &stack[0], BundleSize/simd.NarrowLen, blocks, kernel.LanesBytes, size*simd.EntryBytes)
	}
	for e := blocks * simd.NarrowLen; e < size; e++ {
		if count == BundleSize {
			to, from := &entries[e], stack[e:]
			to[0], to[1], to[2], to[3] = from[0], from[size], from[2*size], from[3*size]
			to[4], to[5], to[6], to[7] = from[4*size], from[5*size], from[6*size], from[7*size]
			continue
		}
		lanes, from := entries[e][:min(count, BundleSize)], e
		for lane := range lanes {
			lanes[lane], from = stack[from], from+size
		}
	}
}

// Scatter is the inverse of Gather.
func (b Bundle) Scatter(stack []float64, count int) {
	entries := b.Entries()
	size, blocks := len(entries), b.blocks(stack, count)
	if blocks > 0 {
		kernel.Transpose(b.set, &stack[0], b.first(), blocks, BundleSize/simd.NarrowLen, size*simd.EntryBytes, kernel.LanesBytes)
	}
	for e := blocks * simd.NarrowLen; e < size; e++ {
		for lane, v := range entries[e][:min(count, BundleSize)] {
			stack[lane*size+e] = v
		}
	}
}

// blocks returns how many runs of four entries the transposing kernel can move.
func (b Bundle) blocks(stack []float64, count int) int {
	if count < BundleSize || len(stack) < len(b.data) {
		return 0
	}
	return len(b.data) / (BundleSize * simd.NarrowLen)
}
