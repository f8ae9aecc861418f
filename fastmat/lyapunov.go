package fastmat

import (
	"slices"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// Lyapunov solves discrete Lyapunov equations of one size by doubling
// (Smith, 1968): the sum over 2t steps is the sum over t, plus the same carried by Aᵗ.
// Powers that vanish prove stability, so no eigenvalue is needed.
type Lyapunov struct {
	*plainLyapunov
	// kernels are for A and for its transpose.
	kernels, kernelsT lyapunovKernels
	stableKernel      kernel.StableFunc
	scratch           []float64
	tolerance         float64 // where a kernel can read it
}

// lyapunovKernels are each nil unless the size has one.
type lyapunovKernels struct {
	closedForm kernel.LyapunovClosedFormFunc
	sum        kernel.LyapunovFunc
}

// NewLyapunov returns a solver for n×n equations.
func NewLyapunov(n int) *Lyapunov {
	l := &Lyapunov{plainLyapunov: newPlainLyapunov(n)}
	var words [5]int
	l.kernels.sum, words[0] = kernel.Lyapunov.For(n)
	l.kernelsT.sum, words[1] = kernel.LyapunovT.For(n)
	l.kernels.closedForm, words[2] = kernel.LyapunovClosedForm.For(n)
	l.kernelsT.closedForm, words[3] = kernel.LyapunovClosedFormT.For(n)
	l.stableKernel, words[4] = kernel.Stable.For(n)
	l.scratch = simd.Floats(slices.Max(words[:]))
	return l
}

// Solve finds X = Q + A X Aᵀ for a symmetric Q. It reports whether ρ(A) < 1 and X is finite.
func (l *Lyapunov) Solve(x, a, q *Matrix) bool {
	l.tolerance = rootRoundOff
	if l.kernels.sum != nil {
		return l.solveBy(&l.kernels, x, a, q)
	}
	l.power.Transpose(a)
	return l.solveFromPower(x, q)
}

// SolveT finds X = Q + AᵀX A, as Solve does.
func (l *Lyapunov) SolveT(x, a, q *Matrix) bool { return l.EstimateT(x, a, q, 0) }

// EstimateT is SolveT, but may stop at a power of A whose squared norm is under the tolerance.
// X then has a relative error of about the tolerance squared. The tolerance must be under 1.
func (l *Lyapunov) EstimateT(x, a, q *Matrix, tolerance float64) bool {
	l.tolerance = max(tolerance, rootRoundOff)
	if l.kernelsT.sum != nil {
		return l.solveBy(&l.kernelsT, x, a, q)
	}
	l.power.Copy(a)
	return l.solveFromPower(x, q)
}

func (l *Lyapunov) solveBy(kernels *lyapunovKernels, x, a, q *Matrix) bool {
	l.power.mustMatch(x)
	l.power.mustMatch(a)
	l.power.mustMatch(q)
	var failures simd.Failures
	// A closed form that fails has overwritten x.
	if kernels.closedForm == nil || x == q || x == a || kernels.closedForm(a.first(), q.first(), x.first(), &l.scratch[0]) != 0 {
		failures = kernels.sum(a.first(), q.first(), &l.tolerance, x.first(), l.power.first(), &l.scratch[0])
	}
	l.span = l.scratch[0]
	return failures == 0 || failures.Passed(0) && l.goOn(x)
}

func (l *Lyapunov) solveFromPower(x, q *Matrix) bool {
	x.Copy(q)
	ended, complete := l.sum(x, l.tolerance, l.tolerance*l.tolerance)
	return ended && (complete || l.goOn(x))
}

// goOn doubles a sum whose small entries still lack terms.
func (l *Lyapunov) goOn(x *Matrix) bool {
	span := l.span
	l.next.Mul(l.power, l.power)
	solved := l.EstimateT(x, l.next, x, l.tolerance)
	l.span *= span
	return solved
}

// solveGeneral is SolveT for a Q that need not be symmetric.
func (l *Lyapunov) solveGeneral(x, a, q *Matrix) bool {
	l.power.Copy(a)
	x.Copy(q)
	for l.span = 2; l.span <= 1<<maxDoublings; l.span *= 2 {
		l.carried.Mul(x, l.power)
		x.TMulAdd(x, 1, l.power, l.carried)
		if size := Dot(l.power, l.power); !check.IsFinite(size) || size*size <= roundOff && x.negligible(size*size, roundOff) {
			return check.IsFinite(size + x.MaxAbs())
		}
		l.square()
	}
	return false
}

// Stable reports whether ρ(A) < 1.
func (l *Lyapunov) Stable(a *Matrix) bool {
	if l.stableKernel == nil {
		return l.stable(a)
	}
	l.power.mustMatch(a)
	return l.stableKernel(a.first(), &l.scratch[0]) == 0
}
