package fastmat

import (
	"slices"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/trace"
)

// Riccati solves discrete algebraic Riccati equations of one size:
//
//	X = Q + AᵀX A − (AᵀX B + S) K,   K = (R + BᵀX B)⁻¹(BᵀX A + Sᵀ),   ρ(A − BK) < 1
//
// Q and R are symmetric, and may be singular or indefinite.
type Riccati struct {
	*plainRiccati
	// whole has the kernels for solvePlain, to try in turn. A shape without any may have some for its parts.
	whole []kernel.RiccatiFunc
	// regulates is tried before them, on a fast regulator.
	regulates kernel.RegulatorFunc
	reaches   kernel.ReachFunc
	doubles   kernel.DoublingFunc
	concludes kernel.ConcludeFunc
	// unpivoted and lowRank speed up the general loop, and cyclic takes its place where it can. Each may be nil.
	unpivoted func(m *Matrix)
	lowRank   []*lowRankStep
	cyclic    *cyclicSolver
	definite  *Cholesky // for R and R + BᵀX B
	scratch   []float64
	noCross   *Matrix
	// refiner is made when a problem first needs it.
	refiner *refiner
}

// A stages is the map P ↦ H + AᵀP(I + GP)⁻¹A, by which some steps take a value matrix back.
type stages struct{ a, g, h *Matrix }

// NewRiccati returns a solver for n states and m inputs.
func NewRiccati(n, m int) *Riccati {
	r := &Riccati{plainRiccati: newPlainRiccati(n, m), noCross: New(n, m)}
	var words [4]int
	for i, kernels := range []simd.Traced[kernel.RiccatiFunc]{kernel.RiccatiClosedForm, kernel.Riccati} {
		if solve, needed := kernels.For(n, m); solve != nil {
			r.whole, words[i] = append(r.whole, solve), needed
		}
	}
	r.regulates, words[3] = kernel.Regulator.For(n, m)
	if r.whole == nil {
		r.unpivoted, r.lowRank, r.cyclic, r.definite = newUnpivoted(n), newLowRankSteps(n, m), newCyclicSolver(n), NewCholesky(m)
		r.doubles, words[0] = kernel.Doubling.For(n)
		if r.closed.paddedNarrowly() {
			r.reaches, words[1] = kernel.Reach.For(n, m)
			r.concludes, words[2] = kernel.Conclude.For(n, m)
		}
	}
	r.scratch = simd.Floats(slices.Max(words[:]))
	return r
}

// Solve finds the stabilising solution x and its gain k; s may be nil.
//
// No answer is returned without a residual at round-off and a stable closed
// loop. An error matches [ErrNoSolution] and names the cause; where that is a
// mode of A, it holds a [*ModeError]. So unlike [DARE], it refuses a [FreeMode].
// Solve allocates only to word an error, the first time that a problem is too
// hard for plain doubling, and for a change of basis.
func (r *Riccati) Solve(x, k, a, b, q, weight, s *Matrix) error {
	return r.solve(x, k, equation{a, b, q, weight, s})
}

func (r *Riccati) solve(x, k *Matrix, e equation) error {
	near, accurate := r.solvePlain(x, k, e)
	if near && accurate {
		return nil
	}
	return r.refine(x, k, e, near)
}

// Estimate is Solve by doubling from X = 0 alone, for a search that meets many
// equations without a solution. It gives up at a small part of Solve's cost, but
// checks only stability, and false proves nothing.
func (r *Riccati) Estimate(x, k, a, b, q, weight *Matrix) bool {
	e := equation{a, b, q, weight, nil}
	if !r.reduce(e) || !r.doubling.run(roundOff, plainDoublings) {
		return false
	}
	x.Copy(r.doubling.h)
	return r.closeLoop(k, x, e) && r.powers.stable(r.closed)
}

// refine takes over from plain doubling, and from its x if that was near.
func (r *Riccati) refine(x, k *Matrix, e equation, near bool) error {
	return r.refinerFor(e).solve(x, k, e, near)
}

func (r *Riccati) refinerFor(e equation) *refiner {
	if r.refiner == nil {
		r.refiner = newRefiner(r, e.b.rows, e.b.cols)
	}
	return r.refiner
}

// quick reports whether the last doubling ended too soon for an error in the data to have made its loop stable.
func (r *Riccati) quick() bool { return r.doubling.span <= quickSpan }

// solvePlain doubles from X = 0. It reports whether the closed loop is stable, so that x is near the solution,
// and whether x and k are accurate. A kernel does not pivot, which the residual then shows if it mattered.
func (r *Riccati) solvePlain(x, k *Matrix, e equation) (near, accurate bool) {
	cross := e.s
	if cross == nil {
		cross = r.noCross
	}
	r.closed.mustMatch(e.a)
	r.closed.mustMatch(e.q)
	r.closed.mustMatch(x)
	r.noCross.mustMatch(e.b)
	r.noCross.mustMatch(cross)
	r.curvature.mustMatch(e.r)
	r.slope.mustMatch(k)
	if r.whole == nil {
		return r.solveInParts(x, k, e, cross)
	}
	run := func(solve kernel.RiccatiFunc) simd.Failures {
		return solve(e.a.first(), e.b.first(), e.q.first(), e.r.first(), cross.first(), x.first(), k.first(), r.curvature.first(), r.closed.first(), &r.scratch[0])
	}
	failures, kernels := ^simd.Failures(0), r.whole
	if r.regulates != nil && e.isFastRegulator() {
		failures, kernels = run(r.regulates), kernels[max(0, len(kernels)-1):] // a closed form has had its try
	}
	for i := 0; i < len(kernels) && failures != 0; i++ {
		failures = run(kernels[i])
	}
	r.doubling.span = r.scratch[0]
	return failures.Passed(0), failures.Passed(1)
}

// solveInParts is solvePlain for a shape that no one kernel solves. cross is S, or else zero.
func (r *Riccati) solveInParts(x, k *Matrix, e equation, cross *Matrix) (near, accurate bool) {
	d := r.doubling
	if r.cyclic != nil && e.seemsFast() && r.solveCyclically(x, k, &e, cross) {
		return true, true
	}
	converged := r.double(&e)
	x.Copy(d.h)
	if !converged || !r.quick() {
		return converged, false // as conclude would
	}
	return r.concludeQuickly(x, k, e, cross, d.provesStable())
}

// solveCyclically reports whether cyclic reduction has found an accurate x and k, with a stable loop.
func (r *Riccati) solveCyclically(x, k *Matrix, e *equation, cross *Matrix) bool {
	r.inputs.definite = r.definite
	defer func() { r.inputs.definite = nil }()
	reduced, regular := r.reduced(e)
	if !regular || !r.cyclic.solve(x, reduced) {
		return false
	}
	r.doubling.span = r.cyclic.span
	// With R and H positive definite, and X not far above H, X is a Lyapunov function of its loop.
	near, accurate := r.concludeQuickly(x, k, *e, cross, r.definite.Factor(e.r))
	return near && accurate
}

// reduced is reduce, by a kernel if there is one. That leaves only G in the doubling, and no factors of it.
func (r *Riccati) reduced(e *equation) (step stages, regular bool) {
	d := r.doubling
	if e.s == nil && r.reaches != nil && r.reaches(e.b.first(), e.r.first(), d.g.first(), &r.scratch[0]) == 0 {
		return stages{e.a, d.g, e.q}, true
	}
	return stages{d.a, d.g, d.h}, r.reduce(*e)
}

// concludeQuickly is conclude, by a kernel if there is one, for the doubling's span.
func (r *Riccati) concludeQuickly(x, k *Matrix, e equation, cross *Matrix, proved bool) (near, accurate bool) {
	if r.concludes != nil {
		r.scratch[0], r.scratch[1] = r.doubling.span, trace.Choose(proved, 1, 0)
		if r.concludes(e.a.first(), e.b.first(), e.q.first(), e.r.first(), cross.first(), x.first(), k.first(), r.curvature.first(), r.closed.first(), &r.scratch[0]) == 0 {
			return true, true
		}
	}
	return r.conclude(x, k, e, r.doubling.span, proved)
}

// double reports whether plain doubling converged.
func (r *Riccati) double(e *equation) bool {
	d := r.doubling
	d.span = 0
	if r.doubles == nil {
		return r.reduce(*e) && r.doubleInGeneral()
	}
	step, regular := r.reduced(e)
	if !regular {
		return false
	}
	failures := r.doubles(step.a.first(), step.g.first(), step.h.first(), d.h.first(), &r.scratch[0])
	d.span, d.reach = r.scratch[0], r.scratch[1]
	return failures == 0
}
