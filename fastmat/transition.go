package fastmat

import "github.com/mflq/mflq/internal/simd"

// transitionWidth is the most entries of the next state that are summed at once.
const transitionWidth = 12

// Transition is a square matrix F for each lane, packed to be applied many times.
type Transition struct {
	ft Bundle
	// packed holds Fᵀ for one vector of lanes after another, and within that
	// tile by tile, so that the kernel reads straight through it.
	packed []float64
	// The tiles are as even as can be: the narrow ones are one short of width.
	width, wideTiles, narrowTiles int
}

// NewTransition returns a Transition of n states, which must be at least 1.
func NewTransition(n int) *Transition {
	tiles := simd.Parts(n, transitionWidth)
	t := &Transition{ft: NewBundle(n, n), packed: simd.Floats(n * n * BundleSize), width: simd.Parts(n, tiles)}
	t.narrowTiles = tiles*t.width - n
	t.wideTiles = tiles - t.narrowTiles
	return t
}

// Load sets F = alpha·ftᵀ.
func (t *Transition) Load(alpha float64, ft Bundle) {
	t.ft.Zero()
	t.ft.AddScaled(alpha, ft)
	n, low, high := ft.cols, t.packed, t.packed[len(t.packed)/2:]
	simd.Split(0, n, transitionWidth, func(first, width int) {
		for k := range n {
			row := t.ft.data[k*n+first:][:width]
			if simd.Active == simd.Wide {
				low = low[copy(low, floatsOf(row)):]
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

// Propagate runs x' = Fx + e down the rows of path. The first row is the
// starting state; each later row holds its e beforehand, and its x afterwards.
// It adds their xxᵀ to the upper triangle of moments. It cannot be preempted,
// so pass a long run in stretches.
func (t *Transition) Propagate(path, moments Bundle) {
	n, steps := path.cols, path.rows-1
	t.ft.mustBe(n, n)
	moments.mustBe(n, n)
	fusedStates := 0 // up to which the kernel sums the moments itself
	switch {
	case simd.Active == simd.Generic || steps < 1:
		t.propagateGo(path)
	case simd.Active == simd.Wide:
		fusedStates = 5
		propagateWide(&path.data[0][0], &t.packed[0], &moments.data[0][0], n, steps, t.width, t.wideTiles, t.narrowTiles)
	default:
		fusedStates = 3
		for lane := 0; lane < BundleSize; lane += simd.NarrowLen {
			propagateAsm(&path.data[0][lane], &t.packed[lane*n*n], &moments.data[0][lane], n, steps, t.width, t.wideTiles, t.narrowTiles)
		}
	}
	if states := path.Rows(1, path.rows); n > fusedStates {
		moments.AddUpperTMul(states, states)
	}
}

func (t *Transition) propagateGo(path Bundle) {
	for i := 1; i < path.rows; i++ {
		path.Rows(i, i+1).addProductGo(path.Rows(i-1, i).data, 0, 1, t.ft, false)
	}
}
