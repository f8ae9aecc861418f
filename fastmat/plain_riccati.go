package fastmat

import "github.com/mflq/mflq/internal/trace"

// This file is also traced into kernels, so it may use only what _gen/fastmat has too.

// plainDoublings is as far as plain doubling goes. It follows a pole 1e-6 inside the unit circle.
const plainDoublings = 24

// fastSpan is a number of steps in which only a loop with poles under 0.87 ends.
const fastSpan = 128

// An equation is the data of a Riccati equation. s may be nil.
type equation struct{ a, b, q, r, s *Matrix }

// A plainRiccati solves the equations for which doubling from X = 0 is enough.
type plainRiccati struct {
	doubling *doubling
	inputs   *Solver
	powers   *plainLyapunov
	// closed is A − BK and curvature is R + BᵀX B, for the last X that was checked.
	closed, curvature      *Matrix
	residual, xf, xb       *Matrix
	bT, sT, slope, weighed *Matrix
}

func newPlainRiccati(n, m int) *plainRiccati {
	r := &plainRiccati{doubling: newDoubling(n), inputs: NewSolver(m, n), powers: newPlainLyapunov(n)}
	allocate(
		shape{&r.closed, n, n}, shape{&r.curvature, m, m}, shape{&r.residual, n, n}, shape{&r.xf, n, n}, shape{&r.xb, n, m},
		shape{&r.bT, m, n}, shape{&r.sT, m, n}, shape{&r.slope, m, n}, shape{&r.weighed, m, n})
	return r
}

// conclude finds the gain of an x that has converged in some span, and whose loop may be proved stable if it is accurate.
// It reports whether that loop is stable, so that x is near the solution, and whether x and k are accurate.
func (r *plainRiccati) conclude(x, k *Matrix, e equation, span trace.Scalar, proved trace.Truth) (near, accurate trace.Truth) {
	regular := r.closeLoop(k, x, e)
	if trace.Surely(trace.Not(regular)) {
		return regular, regular
	}
	accurate = trace.Both(regular, r.accurate(x, k, e, span))
	// The refiner checks a slow loop, so that need not be done twice.
	slow := trace.Not(trace.AtMost(span, quickSpan))
	return r.powers.stableGiven(trace.Either(trace.Both(proved, accurate), trace.Both(slow, regular)), r.closed), accurate
}

// accurate judges x and its gain k by their residual, once the loop is closed.
// That bounds their error only if the loop is stable, and dies away within a short span.
func (r *plainRiccati) accurate(x, k *Matrix, e equation, span trace.Scalar) (accurate trace.Truth) {
	// Q − X + Kᵀ(RK − 2Sᵀ) + FᵀX F is second order in the error of K, and its symmetric part is the residual.
	r.weighed.Mul(e.r, k)
	if e.s != nil {
		r.weighed.AddScaled(r.weighed, -2, r.sT)
	}
	r.residual.Sub(e.q, x)
	r.residual.TMulAdd(r.residual, 1, k, r.weighed)
	if e.s != nil {
		r.residual.Symmetrize()
	}
	tolerance, quick := residualTolerance(span), trace.AtMost(span, quickSpan)
	trace.Share(x.rows >= smallestShared, func() {
		r.xf.Mul(x, r.closed)
		r.residual.symmetricProduct(r.residual, 1, r.closed, r.xf, transposed)
		accurate = r.residual.smallBeside(x, tolerance)
	}, r.residual, x, r.closed, &tolerance)
	return trace.Both(quick, accurate)
}

// reduce starts the doubling at G = B R⁻¹Bᵀ, A − B R⁻¹Sᵀ and Q − S R⁻¹Sᵀ.
func (r *plainRiccati) reduce(e equation) (regular trace.Truth) {
	d, inverse := r.doubling, r.inputs.inverse
	regular = r.inputs.factor(e.r)
	r.bT.Transpose(e.b)
	r.weighed.Mul(inverse, r.bT)
	d.g.symmetricProduct(nil, 1, e.b, r.weighed, 0)
	if e.s == nil {
		d.a.Copy(e.a)
		d.h.Copy(e.q)
		return regular
	}
	r.sT.Transpose(e.s)
	r.weighed.Mul(inverse, r.sT)
	d.a.MulAdd(e.a, -1, e.b, r.weighed)
	d.h.symmetricProduct(e.q, -1, e.s, r.weighed, 0)
	return regular
}

// closeLoop finds the gain that is stationary for x, with its curvature and closed loop.
func (r *plainRiccati) closeLoop(k, x *Matrix, e equation) (regular trace.Truth) {
	r.xb.Mul(x, e.b)
	r.curvature.TMulAdd(e.r, 1, e.b, r.xb)
	if e.s == nil {
		r.slope.TMul(r.xb, e.a)
	} else {
		r.sT.Transpose(e.s)
		r.slope.TMulAdd(r.sT, 1, r.xb, e.a)
	}
	regular = r.inputs.solve(k, r.curvature, r.slope)
	r.closed.MulAdd(e.a, -1, e.b, k)
	return regular
}

// doubling is the structure-preserving doubling algorithm (Anderson, 1978; Chu,
// Fan, Lin and Wang, 2004) for X = H + AᵀX(I + GX)⁻¹A. Step k holds in H the
// optimal cost of 2ᵏ stages.
type doubling struct {
	a, g, h  *Matrix
	identity *Matrix
	// ga, ha and wa are G Aᵀ, H A and W A, or else scratch space.
	w, ga, ha, wa, t1 *Matrix
	inverter
	// span is the number of stages that the last run covered.
	span trace.Scalar
	// reach is the squared norm of its last G.
	reach trace.Scalar
}

func newDoubling(n int) *doubling {
	d := &doubling{inverter: newInverter(n)}
	allocate(
		shape{&d.a, n, n}, shape{&d.g, n, n}, shape{&d.h, n, n}, shape{&d.identity, n, n},
		shape{&d.w, n, n}, shape{&d.ga, n, n}, shape{&d.ha, n, n}, shape{&d.wa, n, n}, shape{&d.t1, n, n})
	d.identity.AddDiagonal(1)
	return d
}

// run doubles until the terms that H still lacks are under the tolerance, relative to H.
func (d *doubling) run(tolerance float64, limit int) (converged trace.Truth) {
	var ended trace.Truth
	early := d.latencyBound()
	loop := trace.Repeat(limit, d.a, d.g, d.h)
	for loop.Next() {
		// W = (I + GH)⁻¹
		if early {
			d.w.MulAdd(d.identity, 1, d.g, d.h)
			d.ha.Transpose(d.a)
			d.ga.Mul(d.g, d.ha)
			d.ha.Mul(d.h, d.a)
		} else {
			d.w.Mul(d.g, d.h)
			d.w.AddDiagonal(1)
		}
		regular := d.invert(d.w)
		if trace.Surely(trace.Not(regular)) {
			return regular
		}
		if !early {
			d.ha.Mul(d.h, d.a)
		}
		d.wa.Mul(d.w, d.a)
		// W A is nearly a power of the closed loop. What finish adds is of the second order in the
		// squared norms of it and of A, and what finish omits is of the third.
		power := Dot(d.wa, d.wa)
		square, size := trace.Times(power, power), power
		if !trace.Surely(trace.Not(trace.AtMost(trace.Times(square, power), tolerance))) {
			size = trace.Max(Dot(d.a, d.a), power)
		}
		second, third := trace.Times(size, power), trace.Times(size, square)
		ended, converged = trace.AtMost(second, tolerance), trace.AtMost(third, tolerance)
		if loop.Leave(decided(third, trace.Number(tolerance))) {
			break
		}
		d.advance(early)
	}
	d.span, d.reach = trace.Times(loop.Span(), trace.Choose(ended, 1, 2)), Dot(d.g, d.g)
	trace.Share(d.a.rows >= smallestShared, func() { d.finish(trace.Surely(ended) || trace.Surely(trace.Not(converged))) }, d.h, d.ha, d.wa)
	return converged
}

// advance sets G += A W G Aᵀ, H += AᵀH W A and A = A W A. If early, G Aᵀ was taken while W was awaited.
// Otherwise there is less arithmetic, on few enough matrices to stay in the cache.
func (d *doubling) advance(early bool) {
	if early {
		d.t1.Mul(d.w, d.ga)
		d.g.symmetricProduct(d.g, 1, d.a, d.t1, 0)
	}
	d.h.symmetricProduct(d.h, 1, d.ha, d.wa, transposed)
	if !early {
		d.ha.symmetricProduct(nil, 1, d.w, d.g, 0)
		d.w.Mul(d.a, d.ha)
		d.ha.Transpose(d.a)
		d.g.symmetricProduct(d.g, 1, d.w, d.ha, 0)
	}
	d.w.Mul(d.a, d.wa)
	d.a.swap(d.w)
}

// finish adds to H the last step's cost D = AᵀH W A and, unless that is all, the next term (W A)ᵀD W A.
func (d *doubling) finish(all bool) {
	d.w.symmetricProduct(nil, 1, d.ha, d.wa, transposed)
	if !all {
		d.ha.Mul(d.w, d.wa)
		d.w.symmetricProduct(d.w, 1, d.wa, d.ha, transposed)
	}
	d.h.AddScaled(d.h, 1, d.w)
	d.h.Symmetrize()
}

// provesStable reports whether a run that converged shows by itself that the closed loop of an accurate H is stable.
// The last W A is a power of that loop, and has vanished. Only rounding could fake that: an error in H
// that G magnifies until it seems to control a mode, or that many steps add up.
func (d *doubling) provesStable() trace.Truth {
	const mostMagnified = 1e6
	return trace.Both(trace.AtMost(d.span, fastSpan), trace.AtMost(trace.Times(d.reach, Dot(d.h, d.h)), mostMagnified*mostMagnified))
}

// smallestShared is the size from which kernels share a part, since copying its operands then costs little beside it.
const smallestShared = 5

// Solver solves square systems by elimination with pivoting.
type Solver struct {
	inverter
	inverse, residual *Matrix
}

// NewSolver returns a solver for n equations and cols right-hand sides.
func NewSolver(n, cols int) *Solver {
	s := &Solver{inverter: newInverter(n)}
	allocate(shape{&s.inverse, n, n}, shape{&s.residual, n, cols})
	return s
}

func (s *Solver) solve(dst, a, b *Matrix) (regular trace.Truth) {
	regular = s.factor(a)
	dst.Mul(s.inverse, b)
	// One step of refinement gives the small residual that an inverse alone does not.
	if a.rows > 1 {
		s.residual.MulAdd(b, -1, a, dst)
		dst.MulAdd(dst, 1, s.inverse, s.residual)
	}
	return regular
}

func (s *Solver) factor(a *Matrix) (regular trace.Truth) {
	s.inverse.Copy(a)
	return s.invert(s.inverse)
}
