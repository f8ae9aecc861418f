package fastmat

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A layout is what matrices of one shape share: their padding, their kernel set,
// and the order in which a product fills them. Bundles of one width share one, whatever their height.
type layout struct {
	cols int
	// lanes is the number of values in an entry: 1, or BundleSize in a Bundle.
	lanes  int
	width  int // values in a row, without padding
	across int // vectors in a row, or a Bundle's entries
	stride int // values from one row to the next
	set    simd.Set
	// oneVector marks a square whose rows are one vector each. It has fused kernels of its own.
	oneVector bool
	// whole covers the matrix with tiles. triangle covers a square's blocks on
	// and below the diagonal, or in a Bundle those on and above it.
	whole, triangle []kernel.Tile
	// bands takes the place of whole in a Bundle. It has a plan for each height up to tallestBand.
	bands [][]kernel.Tile
	// step is a row's worth of zeros and then of ones, from which a sweep reads its masks.
	step []uint64
}

// largestShared bounds the shapes whose layouts are kept; beyond it, planning costs little beside a product.
const largestShared = 32

// tallestBand is the most rows of a Bundle that one plan covers.
const tallestBand = 32

// These spare a shape from being planned at each construction.
var (
	sharedLayouts [simd.Wide + 1][largestShared + 1][largestShared + 1]atomic.Pointer[layout]
	bundleLayouts [simd.Wide + 1]sync.Map // by columns
)

func layoutOf(rows, cols, lanes int) *layout {
	if lanes > 1 {
		l, ok := bundleLayouts[simd.Active].Load(cols)
		if !ok {
			l, _ = bundleLayouts[simd.Active].LoadOrStore(cols, newBundleLayout(cols))
		}
		return l.(*layout)
	}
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
	l := &layout{cols: cols, lanes: 1, width: cols, set: simd.For(cols)}
	vector := l.set.Len()
	l.across = simd.Parts(cols, vector)
	l.stride = l.across * vector
	if l.stride >= 64 && l.stride%32 == 0 {
		// Such rows would map to only a few sets of the cache.
		l.stride += vector
	}
	l.whole = l.cover(nil, 0, rows, 0, l.across)
	if rows == cols {
		l.oneVector = l.set != simd.Generic && l.across == 1
		for row := 0; row < rows; row += vector {
			l.triangle = l.cover(l.triangle, row, min(row+vector, rows), 0, row/vector+1)
		}
		l.step = stepMasks(l.stride)
	}
	return l
}

func newBundleLayout(cols int) *layout {
	width := cols * BundleSize
	l := &layout{cols: cols, lanes: BundleSize, width: width, across: cols, stride: width, set: simd.Active, step: stepMasks(width)}
	for rows := range tallestBand + 1 {
		l.bands = append(l.bands, l.cover(nil, 0, rows, 0, cols))
	}
	simd.Split(0, cols, widestTile, func(col, width int) { l.triangle = l.cover(l.triangle, 0, col+width, col, col+width) })
	return l
}

func stepMasks(stride int) []uint64 {
	step := make([]uint64, 2*stride)
	for i := range stride {
		step[stride+i] = math.MaxUint64
	}
	return step
}

// capacity returns how many values to allocate. The transposing kernels move four rows at a time.
func (l *layout) capacity(rows int) int {
	if l.lanes == 1 {
		rows = simd.Parts(rows, simd.NarrowLen) * simd.NarrowLen
	}
	return rows * l.stride
}

const widestTile = len(kernel.TileKinds{}) - 1

func (l *layout) tileKinds() *kernel.TileKinds {
	if l.set == simd.Wide {
		return &kernel.WideTiles
	}
	return &kernel.NarrowTiles
}

// cover tiles some rows from one vector to another, a column of tiles at a time so
// that its part of b stays in the cache.
func (l *layout) cover(tiles []kernel.Tile, top, bottom, left, right int) []kernel.Tile {
	pitch := max(l.set.Len(), l.lanes)
	simd.Split(left, right, widestTile, func(vector, vectors int) {
		kinds := l.tileKinds()[vectors]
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
