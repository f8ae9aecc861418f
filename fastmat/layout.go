package fastmat

import (
	"math"
	"sync/atomic"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A layout is what matrices of one shape share: their padding, their kernel set,
// and the order in which a product fills them.
type layout struct {
	cols   int
	across int // vectors in a row
	stride int // values from one row to the next
	set    simd.Set
	// whole covers the matrix with tiles, and triangle a square's blocks on and below the diagonal.
	whole, triangle []kernel.Tile
	// square is the unrolled product of a small square, or nil.
	square kernel.SquareProductFunc
	// step is a row's worth of zeros and then of ones, from which a sweep reads its masks.
	step []uint64
}

// largestShared bounds the shapes whose layouts are kept; beyond it, planning costs little beside a product.
const largestShared = 32

// sharedLayouts spares a shape from being planned at each construction.
var sharedLayouts [simd.Wide + 1][largestShared + 1][largestShared + 1]atomic.Pointer[layout]

func layoutOf(rows, cols int) *layout {
	if rows > largestShared || cols > largestShared {
		return newLayout(rows, cols)
	}
	shared := &sharedLayouts[simd.Active][rows][cols]
	if shared.Load() == nil {
		shared.CompareAndSwap(nil, newLayout(rows, cols))
	}
	return shared.Load()
}

func newLayout(rows, cols int) *layout {
	l := &layout{cols: cols, set: simd.For(cols)}
	vector := l.set.Len()
	l.across = simd.Parts(cols, vector)
	l.stride = l.across * vector
	if l.stride >= 64 && l.stride%32 == 0 {
		// Such rows would map to only a few sets of the cache.
		l.stride += vector
	}
	tiling := tiling{l.set, vector, cols, l.stride}
	l.whole = tiling.cover(nil, 0, rows, 0, l.across)
	if rows == cols {
		l.square, _ = kernel.SquareProduct.For(rows)
		for row := 0; row < rows; row += vector {
			l.triangle = tiling.cover(l.triangle, row, min(row+vector, rows), 0, row/vector+1)
		}
		l.step = stepMasks(l.stride)
	}
	return l
}

func stepMasks(stride int) []uint64 {
	step := make([]uint64, 2*stride)
	for i := range stride {
		step[stride+i] = math.MaxUint64
	}
	return step
}

// paddedNarrowly reports whether a kernel for the narrow set can read such rows.
func (l *layout) paddedNarrowly() bool {
	return l.stride == simd.Parts(l.cols, simd.NarrowLen)*simd.NarrowLen
}

// capacity returns how many values to allocate. The transposing kernels move four rows at a time.
func (l *layout) capacity(rows int) int {
	return simd.Parts(rows, simd.NarrowLen) * simd.NarrowLen * l.stride
}

// A tiling plans the products of matrices or of Bundles. It counts in values.
type tiling struct {
	set simd.Set
	// pitch is the distance between a tile's columns: a vector, or a Bundle's entry.
	pitch int
	// width is the length of a row, and stride that with its padding.
	width, stride int
}

const widestTile = len(kernel.TileKinds{}) - 1

func tileKinds(set simd.Set) *kernel.TileKinds {
	if set == simd.Wide {
		return &kernel.WideTiles
	}
	return &kernel.NarrowTiles
}

// cover tiles some rows from one vector to another, a column of tiles at a time so
// that its part of b stays in the cache.
func (l tiling) cover(tiles []kernel.Tile, top, bottom, left, right int) []kernel.Tile {
	pitch := l.pitch
	simd.Split(left, right, widestTile, func(vector, vectors int) {
		kinds := tileKinds(l.set)[vectors]
		if padding := (vector+vectors)*pitch - l.width; l.set == simd.Wide && padding >= simd.NarrowLen {
			kinds = kernel.PairedTiles[vectors]
		}
		simd.Split(top, bottom, len(kinds), func(row, rows int) {
			// A Bundle's entry is two narrow vectors, which have a tile each.
			for value := vector * pitch; value < (vector+1)*pitch; value += l.set.Len() {
				tiles = append(tiles, kernel.Tile{Kind: kinds[rows-1], Row: row, IntoB: value * simd.EntryBytes, IntoDst: (row*l.stride + value) * simd.EntryBytes})
			}
		})
	})
	return tiles
}
