package fastmat

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/mflq/mflq/internal/simd"
)

// A RiccatiBundle solves a small equation of [Riccati] in each lane, without a cross term.
// It takes those that plain doubling can solve, and leaves the rest to a [Riccati].
type RiccatiBundle struct {
	// A, B, Q and R take the equations. X and K then hold the solutions and their gains.
	A, B, Q, R, X, K Bundle
	w                *workspace
}

// NewRiccatiBundle returns a solver for n states and m inputs, each from 1 to 8.
func NewRiccatiBundle(n, m int) *RiccatiBundle {
	if min(n, m) < 1 || max(n, m) > simd.LargestByLane {
		panic("fastmat: a RiccatiBundle takes from 1 to 8 states and inputs")
	}
	w := newWorkspace(n, m, BundleSize)
	a := &w.arguments
	return &RiccatiBundle{Bundle{*a[0]}, Bundle{*a[1]}, Bundle{*a[2]}, Bundle{*a[3]}, Bundle{*w.x}, Bundle{*w.k}, w}
}

// Solve reports which lanes passed the checks of [Riccati.Solve]. An equation that
// fails does not fail the others, but its own lane of A, B, Q and R may be overwritten.
func (r *RiccatiBundle) Solve() (solved [BundleSize]bool) {
	a := &r.w.arguments
	open := r.w.solveLanes(equation{a[0], a[1], a[2], a[3], nil}, 0)
	for lane := range solved {
		solved[lane] = !open.has(lane)
	}
	return solved
}

// A laneSet has a bit for each lane.
type laneSet uint8

const allLanes = ^laneSet(0)

func (s laneSet) has(lane int) bool { return s>>lane&1 == 1 }

// solveLanes solves by plain doubling, and adds to open the lanes for which that was not enough.
//
// The iterations test one norm over all lanes, which costs least when all converge. When
// they fail, the lanes that caused it are given a copy of another's problem, and they run again.
func (w *workspace) solveLanes(e equation, open laneSet) laneSet {
	for open != allLanes {
		if open != 0 {
			w.replaceLanes(open)
		}
		converged := w.solvePlain(e)
		if converged {
			return open | w.inaccurate()
		}
		failed := w.unconverged() &^ open
		if failed == 0 {
			break
		}
		open |= failed
	}
	return allLanes
}

// replaceLanes overwrites some lanes' problems with the first of the others.
func (w *workspace) replaceLanes(lanes laneSet) {
	kept := bits.TrailingZeros8(uint8(^lanes))
	for _, a := range w.arguments {
		entries := a.entries()
		for rest := uint8(lanes); rest != 0; rest &= rest - 1 {
			for e, lane := 0, bits.TrailingZeros8(rest); e < len(entries); e++ {
				entries[e][lane] = entries[e][kept]
			}
		}
	}
}

// unconverged returns the lanes that made solvePlain fail.
func (w *workspace) unconverged() laneSet {
	switch r := w.riccati; {
	case r == nil:
		if spoiled := lanesReaching(squaredNorms(w.x), math.Inf(1)); spoiled != 0 {
			return spoiled
		}
		return largeLanes(w.lyapunov.power, growing)
	case r.doubled:
		return largeLanes(r.powers.power, contracting)
	default:
		return largeLanes(r.doubling.a, roundOff)
	}
}

// largeLanes returns the lanes of m whose squared norm is not finite. If there
// are none, it returns those where it reaches the bound, or else the largest.
func largeLanes(m *Matrix, bound float64) laneSet {
	sizes := squaredNorms(m)
	return cmp.Or(lanesReaching(sizes, math.Inf(1)), lanesReaching(sizes, min(bound, slices.Max(sizes[:]))))
}

func squaredNorms(m *Matrix) Lanes { return Bundle{*m}.Dot(Bundle{*m}) }

// lanesReaching includes the lanes that are NaN.
func lanesReaching(sizes Lanes, bound float64) (large laneSet) {
	for lane, size := range sizes {
		if !(size < bound) {
			large |= 1 << lane
		}
	}
	return large
}
