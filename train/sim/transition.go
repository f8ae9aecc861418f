package sim

import (
	"slices"
	"unsafe"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/train/sim/internal/kernel"
)

// A transition is a square matrix F for each lane, packed to be applied many times.
type transition struct {
	// packed holds Fᵀ for one vector of lanes after another, and within that
	// tile by tile, so that the kernel reads straight through a tile.
	packed []float64
	// plan takes the tiles forwards in one step and backwards in the next. An F that
	// overflows the nearest cache is then read first where it was read last.
	plan []kernel.Tile
}

func newTransition(n int) *transition {
	t := &transition{packed: simd.Floats(n * n * fastmat.BundleSize)}
	simd.Split(0, n, kernel.TileWidth, func(first, width int) {
		t.plan = append(t.plan, kernel.Tile{
			Width: width, IntoF: first * n * simd.Active.Len() * simd.EntryBytes, IntoPath: (n + first) * fastmat.BundleSize * simd.EntryBytes,
		})
	})
	t.plan = append(t.plan, t.plan...)
	slices.Reverse(t.plan[len(t.plan)/2:])
	return t
}

// load sets F = alpha·ftᵀ.
func (t *transition) load(alpha float64, ft fastmat.Bundle) {
	type vector = [simd.NarrowLen]float64
	n, _ := ft.Dims()
	// An entry's two halves lie side by side in a wide vector, and otherwise a whole F apart.
	pitch, apart := 1, n*n
	if simd.Active == simd.Wide {
		pitch, apart = 2, 1
	}
	entries, packed, at := ft.Entries(), unsafe.Slice((*vector)(unsafe.Pointer(&t.packed[0])), 2*n*n), 0
	simd.Split(0, n, kernel.TileWidth, func(first, width int) {
		for k := range n {
			row := entries[k*n+first:][:width]
			for j := range row {
				e, low, high := &row[j], &packed[at], &packed[at+apart]
				low[0], low[1], low[2], low[3] = alpha*e[0], alpha*e[1], alpha*e[2], alpha*e[3]
				high[0], high[1], high[2], high[3] = alpha*e[4], alpha*e[5], alpha*e[6], alpha*e[7]
				at += pitch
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
		kernel.Propagate(set, &path.Entries()[0][lane], &t.packed[lane*n*n], &moments.Entries()[0][lane], &t.plan[0], n, rows-1, len(t.plan)/2)
	}
	if n > kernel.FusedStates[set] {
		states := path.Rows(1, rows)
		moments.AddUpperTMul(states, states)
	}
}
