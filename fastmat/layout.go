package fastmat

import "sync/atomic"

// A layout is what matrices of one shape share: their padding, and the order
// in which a product fills them.
type layout struct {
	rows, cols int
	// problems is 1, or 4 where each entry is a vector with one problem a lane.
	problems int
	width    int // values in a row, without padding
	stride   int // values from one row to the next
	vectors  int // vectors in all the rows
	capacity int // values to allocate
	// whole covers the matrix with tiles, and upper its blocks on and above the diagonal.
	whole, upper []tile
}

// A tile is a block of a product that stays in registers. The assembly reads these fields.
type tile struct {
	kind           int
	row            int
	bytesIntoB     int
	bytesIntoTotal int
}

// tallestTile gives the most rows of a tile that is 1, 2 or 3 vectors wide.
var tallestTile = [...]int{1: 6, 2: 6, 3: 4}

// tileKind is the place of a shape in the generator's tileShapes.
func tileKind(rows, vectors int) int {
	kind := rows - 1
	for _, tallest := range tallestTile[:vectors] {
		kind += tallest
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
	shared := &sharedLayouts[problems/vectorLen][rows][cols]
	if shared.Load() == nil {
		shared.CompareAndSwap(nil, newLayout(rows, cols, problems))
	}
	return shared.Load()
}

func vectorsFor(values int) int { return (values + vectorLen - 1) / vectorLen }

func newLayout(rows, cols, problems int) *layout {
	l := &layout{rows: rows, cols: cols, problems: problems, width: cols * problems}
	across := vectorsFor(l.width)
	l.stride = across * vectorLen
	if l.stride >= 64 && l.stride%32 == 0 {
		// Such rows would crowd into a few sets of the cache.
		l.stride += vectorLen
	}
	l.vectors = rows * l.stride / vectorLen
	l.capacity = vectorsFor(rows) * vectorLen * l.stride

	l.whole = l.cover(nil, 0, rows, 0, across)
	if rows == cols {
		for row := 0; row < rows; row += vectorLen {
			l.upper = l.cover(l.upper, row, min(row+vectorLen, rows), row*problems/vectorLen, across)
		}
	}
	return l
}

// cover tiles the given rows and vectors, a column of tiles at a time so that
// its part of b stays in the cache.
func (l *layout) cover(tiles []tile, top, bottom, left, right int) []tile {
	split(left, right, len(tallestTile)-1, func(vector, vectors int) {
		split(top, bottom, tallestTile[vectors], func(row, rows int) {
			offset := vector * vectorBytes
			tiles = append(tiles, tile{tileKind(rows, vectors), row, offset, row*l.stride*entryBytes + offset})
		})
	})
	return tiles
}

// split cuts [from, to) into the fewest parts of at most the given length. It
// keeps them even, since a small tile waits on the latency of its sums.
func split(from, to, longest int, visit func(start, length int)) {
	for parts := (to - from + longest - 1) / longest; parts > 0; parts-- {
		length := (to - from + parts - 1) / parts
		visit(from, length)
		from += length
	}
}
