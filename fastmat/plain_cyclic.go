package fastmat

import "github.com/mflq/mflq/internal/trace"

// This file is also traced into kernels, so it may use only what _gen/fastmat has too.

// A plainCyclic solves the equation of [doubling] by cyclic reduction (Meini, 2002), with under half the arithmetic.
// It needs H positive definite. With C = A H⁻¹, the matrix Z = X⁻¹ + G + A H⁻¹Aᵀ solves Z + CᵀZ⁻¹C = H⁻¹ + G + A H⁻¹Aᵀ.
// From X⁻¹ = H⁻¹ and N = G + A H⁻¹Aᵀ, each step doubles the span:
//
//	M = X⁻¹ + N      X⁻¹ ← X⁻¹ − CᵀM⁻¹C      N ← N − C M⁻¹Cᵀ      C ← C M⁻¹C
//
// The subtractions lose as many digits as X exceeds H, so it suits only a fast loop.
type plainCyclic struct {
	cyclicFactor
	// Of inverse and n, only the blocks on and below the diagonal are kept.
	inverse, n, c, cT, next *Matrix
	// These are rows: the diagonal of X⁻¹ at the start, before a step and after it, and a spare.
	first, last, now, spare *Matrix
	span                    trace.Scalar
}

func newPlainCyclic(n int) *plainCyclic {
	c := &plainCyclic{cyclicFactor: newCyclicFactor(n)}
	allocate(shape{&c.inverse, n, n}, shape{&c.n, n, n}, shape{&c.c, n, n}, shape{&c.cT, n, n}, shape{&c.next, n, n},
		shape{&c.first, 1, n}, shape{&c.last, 1, n}, shape{&c.now, 1, n}, shape{&c.spare, 1, n})
	return c
}

const (
	cyclicSteps = 8 // for a span of 256, in which a loop with poles under 0.95 ends
	// slowest bounds a step's change times its span squared. A loop that passes it would not end in those steps.
	slowest = 400
	// mostGrowth bounds the diagonals of N and of X by those of H⁻¹ and of H, and so the digits that are lost.
	mostGrowth = 1e3
	// cyclicRoundOff is a relative change in X⁻¹ that its rounding hides.
	cyclicRoundOff = 2e-15
)

// solve reports whether it converged, to a positive definite x that is within mostGrowth of H. diagonal says that H is.
func (c *plainCyclic) solve(x, a, g, h *Matrix, diagonal bool) trace.Truth {
	c.begin(a, g, h, diagonal)
	c.first.setToDiagonal(c.inverse)
	c.last.Copy(c.first)
	c.spare.setToDiagonal(c.n)
	modest := trace.AtMost(greatestRatio(c.spare, c.first), mostGrowth)
	if trace.Surely(trace.Not(modest)) {
		return modest
	}
	var converged trace.Truth
	before := trace.Number(1)
	loop := trace.Repeat(cyclicSteps, c.inverse, c.n, c.c, c.last, &before)
	for loop.Next() {
		c.m.Add(c.inverse, c.n)
		c.cT.Transpose(c.c)
		c.factor(c.c, c.cT)
		c.inverse.lowerProduct(c.inverse, -1, c.left(c.c), c.c)
		c.now.setToDiagonal(c.inverse)
		c.spare.Sub(c.last, c.now)
		// Each change is the one before times a ratio, which each step squares. A slow mode of little weight
		// shows late, so the next ratio counts as no less than this change.
		change := greatestRatio(c.spare, c.now)
		ratio := trace.Over(change, before)
		ratio = trace.Max(trace.Times(ratio, ratio), change)
		coming := trace.Times(change, ratio)
		if trace.Surely(trace.AtMost(coming, cyclicRoundOff)) {
			c.span = loop.Span()
			return c.end(x, a, g, h, diagonal)
		}
		converged = trace.AtMost(trace.Times(coming, trace.Max(change, trace.Times(ratio, ratio))), cyclicRoundOff)
		if !trace.Surely(converged) {
			c.n.lowerProduct(c.n, -1, c.left(c.cT), c.cT)
		}
		// This comes last, to run while the next step waits for its first root.
		c.next.TMul(c.left(c.cT), c.c)
		tooSlow := trace.Not(trace.AtMost(trace.Times(change, trace.Times(loop.Span(), loop.Span())), slowest))
		if loop.Leave(trace.Either(converged, tooSlow)) {
			break
		}
		c.c.swap(c.next)
		c.last.Copy(c.now)
		before = trace.Max(change, rootRoundOff) // a lane that is done goes on with the others
	}
	if trace.Surely(trace.Not(converged)) {
		return converged
	}
	// The coming change is so small that the same M serves for it.
	c.span = loop.Span()
	c.cyclicFactor.solve(c.next)
	c.inverse.lowerProduct(c.inverse, -1, c.left(c.next), c.next)
	return trace.Both(trace.Both(modest, converged), c.end(x, a, g, h, diagonal))
}

// begin sets X⁻¹, N and C.
func (c *plainCyclic) begin(a, g, h *Matrix, diagonal bool) {
	c.cT.Transpose(a)
	if diagonal {
		c.inverse.invertDiagonal(h)
		c.spare.setToDiagonal(c.inverse)
		c.c.scaleColumns(a, c.spare)
		c.n.symmetricProduct(g, 1, c.c, c.cT, 0)
		return
	}
	c.m.Copy(h)
	c.next.Zero()
	c.next.AddDiagonal(1)
	c.factor(c.next, c.cT)
	c.inverse.lowerProduct(nil, 1, c.left(c.next), c.next)
	c.n.lowerProduct(g, 1, c.left(c.cT), c.cT)
	c.c.TMul(c.left(c.cT), c.next)
}

// end sets X = H + Aᵀ(X⁻¹ + G)⁻¹A, which is one more stage, and reports whether that is positive definite and within mostGrowth of H.
func (c *plainCyclic) end(x, a, g, h *Matrix, diagonal bool) trace.Truth {
	c.m.Add(c.inverse, g)
	c.c.Copy(a)
	c.factor(c.c)
	x.symmetricProduct(h, 1, c.left(c.c), c.c, transposed)
	if !diagonal || c.left(c.c) != c.c { // otherwise it is exactly symmetric
		x.Symmetrize()
	}
	c.spare.setToDiagonal(x)
	c.spare.scaleColumns(c.spare, c.first)
	return trace.Both(c.positive(), trace.AtMost(c.spare.MaxAbs(), mostGrowth))
}
