package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
)

const (
	// maxDoublings follows 2⁴⁶ steps, which tells a pole 5e-13 inside the unit
	// circle from one on it. Much past that, rounding alone moves a pole inside.
	maxDoublings = 46
	// roundOff is the relative size of a remainder that cannot change a sum.
	roundOff = 0x1p-53
	// contracting is a squared norm of a power that proves ρ < 1. Any under 1 does; the margin is for rounding.
	contracting = 0.5
	// growing is the squared norm of a power above which its trace is worth testing for an unstable pole.
	growing = 1e3
	// nearlyVanished is the squared norm above which the next power cannot be the last, and is not measured.
	nearlyVanished = 0.01
)

// Lyapunov solves discrete Lyapunov equations of one size by doubling
// (Smith, 1968): the sum over 2t steps is the sum over t, plus the same carried by Aᵗ.
// Powers that vanish prove stability, so no eigenvalue is needed.
type Lyapunov struct {
	power, next, carried *Matrix
	// doublings counts the squarings of the last solve.
	doublings int
}

// NewLyapunov returns a solver for n×n equations.
func NewLyapunov(n int) *Lyapunov { return newLyapunov(n, 1) }

func newLyapunov(n, lanes int) *Lyapunov {
	l := &Lyapunov{}
	allocate(lanes, shape{&l.power, n, n}, shape{&l.next, n, n}, shape{&l.carried, n, n})
	return l
}

// Solve finds X = Q + A X Aᵀ for a symmetric Q. It reports whether ρ(A) < 1 and X is finite.
func (l *Lyapunov) Solve(x, a, q *Matrix) bool {
	l.power.Transpose(a)
	x.Copy(q)
	return l.sum(x)
}

// SolveT finds X = Q + AᵀX A, as Solve does.
func (l *Lyapunov) SolveT(x, a, q *Matrix) bool {
	l.power.Copy(a)
	x.Copy(q)
	return l.sum(x)
}

// sum grows x from its first term.
func (l *Lyapunov) sum(x *Matrix) bool {
	x.mustMatch(l.power)
	size, measure := 0.0, false
	for l.doublings = 1; l.doublings <= maxDoublings; l.doublings++ {
		if x.oneVector {
			l.doublings += l.stepMany(x, maxDoublings+1-l.doublings) - 1
		} else {
			l.carried.Mul(x, l.power)
		}
		measure = !measure || size < nearlyVanished || x.oneVector
		if measure {
			size = Dot(l.power, l.power)
		}
		// What is left after this step is carried by the square of this power, whose norm is at most size.
		mayEnd := measure && size*size <= roundOff
		if !mayEnd {
			// Placed here, it overlaps the latency of two products that depend on each other.
			l.next.Mul(l.power, l.power)
		}
		if !x.oneVector {
			x.symmetricProduct(x, 1, l.power, l.carried, transposed)
		}
		if mayEnd {
			if x.negligible(size * size) {
				x.Symmetrize()
				// A step spreads any entry that is not finite to the diagonal.
				return check.IsFinite(x.Trace())
			}
			l.next.Mul(l.power, l.power)
		}
		// The trace sums the poles, so one of them is outside the circle if it exceeds their number.
		if !check.IsFinite(size) || size > growing && math.Abs(l.power.Trace()) > 2*float64(x.width) {
			break
		}
		l.power, l.next = l.next, l.power
	}
	return false
}

// solveGeneral is SolveT for a Q that need not be symmetric.
func (l *Lyapunov) solveGeneral(x, a, q *Matrix) bool {
	l.power.Copy(a)
	x.Copy(q)
	for l.doublings = 1; l.doublings <= maxDoublings; l.doublings++ {
		l.carried.Mul(x, l.power)
		x.TMulAdd(x, 1, l.power, l.carried)
		if size := Dot(l.power, l.power); !check.IsFinite(size) || size*size <= roundOff && x.negligible(size*size) {
			return check.IsFinite(size + x.MaxAbs())
		}
		l.next.Mul(l.power, l.power)
		l.power, l.next = l.next, l.power
	}
	return false
}

// stepMany takes steps of the sum in one kernel, until the sum may be complete.
func (l *Lyapunov) stepMany(x *Matrix, limit int) (steps int) {
	const rootRoundOff = 0x1.6ap-27
	return kernel.SumPowers(x.set, x.first(), l.power.first(), x.rows, limit, rootRoundOff)
}

// negligible reports whether a remainder of the given size, relative to the
// largest entry on m's diagonal, is round-off even beside the smallest.
func (m *Matrix) negligible(remainder float64) bool {
	// A mild spread is no sign of bad scaling. The floor ends the sum for a state that carries no cost at all.
	const mildSpread, floor = 64, 1e-76
	least, greatest := m.diagonalRange()
	return remainder <= floor || least > 0 && remainder*greatest <= mildSpread*roundOff*least
}

// Stable reports whether ρ(A) < 1.
func (l *Lyapunov) Stable(a *Matrix) bool {
	l.power.Copy(a)
	for range maxDoublings {
		if size := Dot(l.power, l.power); size < contracting || !check.IsFinite(size) {
			return size < contracting
		}
		l.next.Mul(l.power, l.power)
		l.power, l.next = l.next, l.power
	}
	return false
}
