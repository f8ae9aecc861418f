package fastmat

import "github.com/mflq/mflq/internal/trace"

// This file is also traced into kernels, so it may use only what _gen/fastmat has too.

const (
	// maxDoublings follows 2⁴⁶ steps, which tells a pole 5e-13 inside the unit
	// circle from one on it. Much past that, rounding alone moves a pole inside.
	maxDoublings = 46
	// roundOff is the relative size of a remainder that cannot change a sum.
	roundOff     = 0x1p-53
	rootRoundOff = 0x1.6ap-27
	// contracting is a squared norm of a power that proves ρ < 1. Any under 1 does; the margin is for rounding.
	contracting = 0.5
	// quickSpan is the longest span of doubling that a residual in working precision can vouch for. A slower loop magnifies rounding too much.
	quickSpan = 1 << 14
	// livesPerSpan is about how many times a doubling's span exceeds the life of its loop, 1/(1 − ρ²).
	livesPerSpan = 16
)

// A plainLyapunov sums X = Q + FᵀX F by doubling, where F is its power at the start.
type plainLyapunov struct {
	power, next, carried *Matrix
	// span is the number of terms in the last sum, or twice the exponent of the last power that stable took.
	span trace.Scalar
}

func newPlainLyapunov(n int) *plainLyapunov {
	l := &plainLyapunov{}
	allocate(shape{&l.power, n, n}, shape{&l.next, n, n}, shape{&l.carried, n, n})
	return l
}

// sum grows x from its first term, until the last power's squared norm is under the tolerance.
// It reports whether that happened with a finite x, and whether the terms that x lacks are within the accuracy in every entry.
func (l *plainLyapunov) sum(x *Matrix, tolerance, accuracy trace.Scalar) (ended, complete trace.Truth) {
	var size trace.Scalar
	loop := trace.Repeat(maxDoublings, x, l.power)
	for loop.Next() {
		l.carried.mulFresh(x, l.power)
		size = Dot(l.power, l.power)
		if l.endsByTripling(x, size, tolerance, accuracy) {
			l.span = trace.Times(loop.Span(), 1.5)
			return trace.Finite(x.Trace()), trace.Finite(size)
		}
		x.symmetricProduct(x, 1, l.power, l.carried, transposed)
		if loop.Leave(decided(size, tolerance)) || trace.Surely(l.power.provesUnstable(size)) {
			break
		}
		l.square()
	}
	l.span = loop.Span()
	x.Symmetrize()
	// A step spreads any entry that is not finite to the diagonal.
	ended = trace.Both(trace.AtMost(size, tolerance), trace.Finite(x.Trace()))
	// What is left is carried by the square of this power, whose norm is at most size.
	return ended, x.negligible(trace.Times(size, size), accuracy)
}

// endsByTripling completes x if doubling its terms is too little but tripling is enough, which takes no further power.
func (l *plainLyapunov) endsByTripling(x *Matrix, size, tolerance, accuracy trace.Scalar) bool {
	remainder := trace.Times(size, trace.Times(size, size))
	enough := trace.Both(trace.AtMost(tolerance, size), trace.AtMost(remainder, trace.Times(tolerance, tolerance)))
	if !trace.Surely(enough) || !trace.Surely(x.negligible(remainder, accuracy)) {
		return false
	}
	l.next.symmetricProduct(x, 1, l.power, l.carried, transposed)
	l.carried.Mul(l.next, l.power)
	x.symmetricProduct(x, 1, l.power, l.carried, transposed)
	x.Symmetrize()
	return true
}

func (l *plainLyapunov) square() {
	l.next.Mul(l.power, l.power)
	l.power.swap(l.next)
}

// decided reports whether a squared norm has fallen under the tolerance, or has overflowed.
// A kernel saves the second test, since an infinity soon gives a NaN.
func decided(size, tolerance trace.Scalar) trace.Truth {
	if trace.Surely(trace.Not(trace.Finite(size))) {
		return trace.Not(trace.Finite(size))
	}
	return trace.Not(trace.AtMost(tolerance, size))
}

// negligible reports whether a remainder of the given size, relative to the
// largest entry on m's diagonal, is within an accuracy even beside the smallest.
func (m *Matrix) negligible(remainder, accuracy trace.Scalar) trace.Truth {
	// A mild spread is no sign of bad scaling. The floor ends the sum for a state that carries no cost at all.
	const mildSpread, floor = 64, 1e-76
	least, greatest := m.diagonalRange()
	return trace.Either(
		trace.AtMost(remainder, floor),
		trace.Not(trace.AtMost(trace.Times(least, trace.Times(accuracy, mildSpread)), trace.Times(remainder, greatest))))
}

// provesUnstable looks at a power's trace, if its squared norm allows a large one. The trace
// sums the poles, so one of them is outside the circle if it exceeds their number.
func (m *Matrix) provesUnstable(size trace.Scalar) trace.Truth {
	const margin = 2
	if small := trace.AtMost(size, margin*margin*float64(m.cols)); trace.Surely(small) {
		return trace.Not(small)
	}
	return trace.AtMost(margin*float64(m.cols), trace.Abs(m.Trace()))
}

// stable reports whether ρ(A) < 1.
func (l *plainLyapunov) stable(a *Matrix) trace.Truth {
	return l.decays(a, l.power.provesUnstable)
}

// stableGiven is stable for an A that is likely to be. It takes no power if that is proved already.
func (l *plainLyapunov) stableGiven(proved trace.Truth, a *Matrix) trace.Truth {
	if trace.Surely(proved) {
		return proved
	}
	return trace.Either(proved, l.decays(a, func(trace.Scalar) trace.Truth { return proved }))
}

// decays squares A until its powers contract or overflow, or until a test of their squared norm says that is enough.
func (l *plainLyapunov) decays(a *Matrix, enough func(size trace.Scalar) trace.Truth) trace.Truth {
	var size trace.Scalar
	l.power.Copy(a)
	loop := trace.Repeat(maxDoublings, l.power)
	for loop.Next() {
		size = Dot(l.power, l.power)
		if loop.Leave(trace.Either(enough(size), decided(size, trace.Number(contracting)))) {
			break
		}
		l.square()
	}
	l.span = loop.Span()
	return trace.AtMost(size, contracting)
}

// findResidual leaves Q + FᵀX F − X in next. It reports whether the last sum was short
// enough for a residual in working precision to bound its error.
func (l *plainLyapunov) findResidual(x, f, q *Matrix) trace.Truth {
	l.carried.Mul(x, f)
	l.next.Sub(q, x)
	l.next.TMulAdd(l.next, 1, f, l.carried)
	return trace.AtMost(l.span, quickSpan)
}

// accurate judges the x of the last sum by its residual.
func (l *plainLyapunov) accurate(x, f, q *Matrix) trace.Truth {
	short := l.findResidual(x, f, q)
	l.next.Symmetrize()
	return trace.Both(short, l.next.smallBeside(x, residualTolerance(l.span)))
}

// residualTolerance aims at an error of 1e-12 in X. That error is the residual
// summed over the closed loop's life, which is a small part of the doubling's span.
func residualTolerance(span trace.Scalar) trace.Scalar {
	return trace.Over(1e-12*livesPerSpan, trace.Max(span, 64))
}
