package sim

import (
	"unsafe"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/train/sim/internal/kernel"
)

// A transition is a square matrix F for each lane, packed to be applied many times.
type transition struct {
	ft fastmat.Bundle
	// packed holds Fᵀ for one vector of lanes after another, and within that
	// tile by tile, so that the kernel reads straight through it.
	packed []float64
	// The tiles are as even as can be: the narrow ones are one short of width.
	width, wideTiles, narrowTiles int
}

func newTransition(n int) *transition {
	tiles := simd.Parts(n, kernel.TileWidth)
	t := &transition{ft: fastmat.NewBundle(n, n), packed: simd.Floats(n * n * fastmat.BundleSize), width: simd.Parts(n, tiles)}
	t.narrowTiles = tiles*t.width - n
	t.wideTiles = tiles - t.narrowTiles
	return t
}

// load sets F = alpha·ftᵀ.
func (t *transition) load(alpha float64, ft fastmat.Bundle) {
	t.ft.Zero()
	t.ft.AddScaled(alpha, ft)
	n, _ := ft.Dims()
	entries, low, high := t.ft.Entries(), t.packed, t.packed[len(t.packed)/2:]
	simd.Split(0, n, kernel.TileWidth, func(first, width int) {
		for k := range n {
			row := entries[k*n+first:][:width]
			if simd.Active == simd.Wide {
				low = low[copy(low, unsafe.Slice(&row[0][0], width*fastmat.BundleSize)):]
				continue
			}
			for j := range row {
				e := &row[j]
				low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3] = e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7]
				low, high = low[simd.NarrowLen:], high[simd.NarrowLen:]
			}
		}
	})
}

// propagate runs x' = Fx + e down the rows of path. The first row is the
// starting state; each later row holds its e beforehand, and its x afterwards.
// It adds their xxᵀ to the upper triangle of moments. It cannot be preempted,
// so pass a long run in stretches.
func (t *transition) propagate(path, moments fastmat.Bundle) {
	rows, n := path.Dims()
	set := simd.Active
	for lane := 0; rows > 1 && lane < fastmat.BundleSize; lane += set.Len() {
		kernel.Propagate(set, &path.Entries()[0][lane], &t.packed[lane*n*n], &moments.Entries()[0][lane], n, rows-1, t.width, t.wideTiles, t.narrowTiles)
	}
	if n > kernel.FusedStates[set] {
		states := path.Rows(1, rows)
		moments.AddUpperTMul(states, states)
	}
}
