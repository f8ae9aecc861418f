package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// Lyapunov solves discrete Lyapunov equations of one size by doubling
// (Smith, 1968): the sum over 2t steps is the sum over t, plus the same carried by Aᵗ.
// Powers that vanish prove stability, so no eigenvalue is needed.
type Lyapunov struct {
	*plainLyapunov
	// kernel and kernelT are nil unless the size has them.
	kernel, kernelT kernel.LyapunovFunc
	scratch         []float64
}

// NewLyapunov returns a solver for n×n equations.
func NewLyapunov(n int) *Lyapunov {
	l := &Lyapunov{plainLyapunov: newPlainLyapunov(n)}
	var words, wordsT int
	l.kernel, words = kernel.Lyapunov.For(n)
	l.kernelT, wordsT = kernel.LyapunovT.For(n)
	l.scratch = simd.Floats(max(words, wordsT))
	return l
}

// Solve finds X = Q + A X Aᵀ for a symmetric Q. It reports whether ρ(A) < 1 and X is finite.
func (l *Lyapunov) Solve(x, a, q *Matrix) bool {
	if x.rows == 2 && l.solveTwoStates(x, a, q, 0) {
		return true
	}
	if l.kernel != nil {
		return l.solveBy(l.kernel, x, a, q)
	}
	l.power.Transpose(a)
	return l.solveFromPower(x, q)
}

// SolveT finds X = Q + AᵀX A, as Solve does.
func (l *Lyapunov) SolveT(x, a, q *Matrix) bool {
	if x.rows == 2 && l.solveTwoStates(x, a, q, transposed) {
		return true
	}
	if l.kernelT != nil {
		return l.solveBy(l.kernelT, x, a, q)
	}
	l.power.Copy(a)
	return l.solveFromPower(x, q)
}

func (l *Lyapunov) solveBy(sum kernel.LyapunovFunc, x, a, q *Matrix) bool {
	l.power.mustMatch(x)
	l.power.mustMatch(a)
	l.power.mustMatch(q)
	failures := sum(a.first(), q.first(), x.first(), l.power.first(), &l.scratch[0])
	l.span = l.scratch[0]
	return failures == 0 || failures.Passed(0) && l.goOn(x)
}

func (l *Lyapunov) solveFromPower(x, q *Matrix) bool {
	x.Copy(q)
	ended, complete := l.sum(x, rootRoundOff)
	return ended && (complete || l.goOn(x))
}

// goOn doubles a sum whose small entries still lack terms.
func (l *Lyapunov) goOn(x *Matrix) bool {
	span := l.span
	l.next.Mul(l.power, l.power)
	solved := l.SolveT(x, l.next, x)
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
		if size := Dot(l.power, l.power); !check.IsFinite(size) || size*size <= roundOff && x.negligible(size*size) {
			return check.IsFinite(size + x.MaxAbs())
		}
		l.square()
	}
	return false
}

// provesUnstable looks at a power's trace once its squared norm is large. The trace
// sums the poles, so one of them is outside the circle if it exceeds their number.
func (m *Matrix) provesUnstable(size float64) bool {
	const large = 1e3
	return size > large && math.Abs(m.Trace()) > 2*float64(m.cols)
}

// Stable reports whether ρ(A) < 1.
func (l *Lyapunov) Stable(a *Matrix) bool { return l.stable(a) }
