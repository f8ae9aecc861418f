package fastmat

import (
	"math"
	"sync/atomic"

	"github.com/mflq/mflq/internal/simd"
)

// A layout is what matrices of one shape share: their padding, their kernels,
// and the order in which a product fills them.
type layout struct {
	rows, cols int
	// problems is 1, or else each entry is a vector with one problem a lane.
	problems int
	width    int // values in a row, without padding
	vector   int // values in a vector
	across   int // vectors in a row
	stride   int // values from one row to the next
	length   int // values in all the rows
	capacity int // values to allocate
	kernels  kernelSet
	// oneVector marks a square whose rows are one vector each. It has unrolled kernels of its own.
	oneVector bool
	// whole covers the matrix with tiles, and lower its blocks on and below the diagonal.
	whole, lower []tile
	// step is a row's worth of zeros and then of ones, from which a sweep reads its masks.
	step []uint64
}

type kernelSet uint8

const (
	goKernels kernelSet = iota
	asmKernels
	wideKernels
	asmLaneKernels
	wideLaneKernels
)

func kernelsFor(width, problems int) kernelSet {
	if simd.Active == simd.Generic {
		return goKernels
	}
	set := asmKernels
	if problems > 1 {
		set = asmLaneKernels
	}
	if simd.For(width).Len() == simd.WideLen {
		set++
	}
	return set
}

// A tile is a block of a product that stays in registers. The assembly reads these fields.
type tile struct {
	kind           int
	row            int
	bytesIntoB     int
	bytesIntoTotal int
}

// tallestTiles gives the most rows of a tile that is 1, 2 or 3 vectors wide.
func (l *layout) tallestTiles() [4]int {
	if l.vector == simd.WideLen {
		return [4]int{1: 8, 2: 8, 3: 8}
	}
	return [4]int{1: 6, 2: 6, 3: 4}
}

// tileKind is the place of a shape in the generator's tileShapes.
func (l *layout) tileKind(rows, vectors int) int {
	kind, tallest := rows-1, l.tallestTiles()
	for _, count := range tallest[:vectors] {
		kind += count
	}
	return kind
}

// Where a row's last wide vector is half padding, the generator's pairedShapes
// share it between two rows. They are 2 or 3 vectors wide.
const shortestPaired = 4

var tallestPaired = [4]int{2: 12, 3: 8}

func (l *layout) pairs(vectors int) bool {
	return l.kernels == wideKernels && l.across*simd.WideLen-l.width >= simd.NarrowLen && vectors > 1
}

func (l *layout) pairedKind(rows, vectors int) int {
	kind := l.tileKind(l.tallestTiles()[3], 3) + 1 + rows - shortestPaired
	if vectors == 3 {
		kind += tallestPaired[2] - shortestPaired + 1
	}
	return kind
}

const largestShared = 32

// sharedLayouts spares the small shapes from being planned at each construction.
var sharedLayouts [2][largestShared + 1][largestShared + 1]atomic.Pointer[layout]

func layoutOf(rows, cols, problems int) *layout {
	if rows > largestShared || cols > largestShared {
		return newLayout(rows, cols, problems)
	}
	shared := &sharedLayouts[min(problems-1, 1)][rows][cols]
	if shared.Load() == nil {
		shared.CompareAndSwap(nil, newLayout(rows, cols, problems))
	}
	return shared.Load()
}

func newLayout(rows, cols, problems int) *layout {
	l := &layout{rows: rows, cols: cols, problems: problems, width: cols * problems}
	l.vector, l.kernels = simd.For(l.width).Len(), kernelsFor(l.width, problems)
	l.across = simd.Parts(l.width, l.vector)
	l.stride = l.across * l.vector
	if problems == 1 && l.stride >= 64 && l.stride%32 == 0 {
		// Such rows would crowd into a few sets of the cache.
		l.stride += l.vector
	}
	l.length = rows * l.stride
	l.capacity = simd.Parts(rows, simd.NarrowLen) * simd.NarrowLen * l.stride

	l.whole = l.cover(nil, 0, rows, l.across)
	if rows == cols {
		l.oneVector = simd.Active != simd.Generic && problems == 1 && l.across == 1
		for row := 0; row < rows && problems == 1; row += l.vector {
			l.lower = l.cover(l.lower, row, min(row+l.vector, rows), row/l.vector+1)
		}
		l.step = make([]uint64, 2*l.stride)
		for i := range l.stride {
			l.step[l.stride+i] = math.MaxUint64
		}
	}
	return l
}

// cover tiles the first vectors of the given rows, a column of tiles at a time so
// that its part of b stays in the cache.
func (l *layout) cover(tiles []tile, top, bottom, across int) []tile {
	tallest := l.tallestTiles()
	simd.Split(0, across, len(tallest)-1, func(vector, vectors int) {
		paired, height := vector+vectors == l.across && l.pairs(vectors), tallest[vectors]
		if paired {
			height = tallestPaired[vectors]
		}
		simd.Split(top, bottom, height, func(row, rows int) {
			offset, kind := vector*l.vector*simd.EntryBytes, l.tileKind(rows, vectors)
			if paired && rows >= shortestPaired {
				kind = l.pairedKind(rows, vectors)
			}
			tiles = append(tiles, tile{kind, row, offset, row*l.stride*simd.EntryBytes + offset})
		})
	})
	return tiles
}
