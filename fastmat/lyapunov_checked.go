package fastmat

import (
	"math"
	"math/cmplx"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// A checkedLyapunov solves X = Q + A X Aᵀ, and checks the result by its residual.
type checkedLyapunov struct {
	*Lyapunov
	aT     *Matrix
	scales []float64
}

func newCheckedLyapunov(n int) *checkedLyapunov {
	return &checkedLyapunov{NewLyapunov(n), New(n, n), make([]float64, n)}
}

// solvePlain reports whether doubling alone gave an accurate x.
func (c *checkedLyapunov) solvePlain(x, a, q *Matrix) bool {
	c.aT.Transpose(a)
	return c.SolveT(x, c.aT, q) && c.accurate(x, c.aT, q)
}

// solveRefined solves what solvePlain cannot. It corrects X by residuals of
// twice the precision, until the correction is round-off.
func (c *checkedLyapunov) solveRefined(x, a, q *Matrix, symmetric bool) error {
	c.aT.Transpose(a)
	solve, symmetrize := c.SolveT, (*Matrix).Symmetrize
	// A smaller diagonal entry, beside the largest entry, is that of a state that Q does not reach.
	floor := 1e-30
	if !symmetric {
		// The diagonal of such an X says nothing of its other entries' sizes.
		solve, symmetrize, floor = c.solveGeneral, func(*Matrix) {}, 1
		solved := solve(x, c.aT, q) && c.findResidual(x, c.aT, q)
		if solved && c.next.MaxAbs() <= residualTolerance(c.span)*x.MaxAbs() {
			return nil
		}
	}
	n := x.rows
	residual, scratch, correction := newPrecise(n, n), newPrecise(n, n), New(n, n)
	converges := func(basis *schurBasis, f *Matrix) bool {
		x.Zero()
		return refined(func() (float64, bool) {
			residual.set(1, q)
			residual.addStageDefect(x, precise{high: c.aT}, scratch, 0)
			symmetrize(residual.high)
			basis.enter(residual.high)
			stable := solve(correction, f, residual.high)
			if !stable {
				return 0, false
			}
			basis.leave(correction)
			symmetrize(correction)
			x.Add(x, correction)
			return relativeChange(correction, x, floor*x.MaxAbs(), c.scales), true
		})
	}
	converged := converges(nil, c.aT)
	if converged {
		return nil
	}
	if mode, ok := dense.Slowest(a.Dense()); ok && cmplx.Abs(mode) >= 1-math.Ldexp(64, -maxDoublings) {
		return fault.NoSolution("A is not stable: its mode at %s has modulus %.6g, which must be under 1", formatMode(mode), cmplx.Abs(mode))
	}
	for _, newBasis := range []func(*Matrix) *schurBasis{newSchurBasis, newBalancedSchurBasis} {
		basis := newBasis(c.aT)
		converged = basis != nil && converges(basis, basis.triangle)
		if converged {
			return nil
		}
	}
	return fault.NoSolution("the solution is beyond float64: it overflows, or rounding A would change it entirely; try a better conditioned basis for the states")
}
