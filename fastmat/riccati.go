package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// Riccati solves discrete algebraic Riccati equations of one size:
//
//	X = Q + AᵀX A − (AᵀX B + S) K,   K = (R + BᵀX B)⁻¹(BᵀX A + Sᵀ),   ρ(A − BK) < 1
//
// Q and R are symmetric, and may be singular or indefinite.
type Riccati struct {
	*plainRiccati
	// whole has the kernels for solvePlain, to try in turn, and doubles is its loop, for the shapes that have none. Either may be nil.
	whole   []kernel.RiccatiFunc
	doubles kernel.DoublingFunc
	// unpivoted and lowRank speed up the general loop. Either may be nil.
	unpivoted func(m *Matrix)
	lowRank   []*lowRankStep
	scratch   []float64
	noCross   *Matrix
	// refiner is made when a problem first needs it.
	refiner *refiner
}

// NewRiccati returns a solver for n states and m inputs.
func NewRiccati(n, m int) *Riccati {
	r := &Riccati{plainRiccati: newPlainRiccati(n, m), unpivoted: newUnpivoted(n), lowRank: newLowRankSteps(n, m)}
	var words int
	// whole is narrow. Where a row fills a wide vector, the wide loop saves more.
	for _, kernels := range []simd.Traced[kernel.RiccatiFunc]{kernel.RiccatiClosedForm, kernel.Riccati} {
		if solve, needed := kernels.For(n, m); solve != nil && simd.For(n) != simd.Wide {
			r.whole, words = append(r.whole, solve), max(words, needed)
		}
	}
	if r.whole != nil {
		r.noCross = New(n, m)
	} else {
		r.doubles, words = kernel.Doubling.For(n)
	}
	r.scratch = simd.Floats(words)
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
	return r.reduce(e) && r.doubling.run(roundOff, plainDoublings) && r.takeDoubled(x, k, e) && r.powers.stable(r.closed)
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
	if r.whole == nil {
		converged := r.double(e)
		if !converged || !r.quick() {
			// The refiner checks a slow loop, so that need not be done twice.
			x.Copy(r.doubling.h)
			return converged, false
		}
		return r.conclude(x, k, e)
	}
	if e.s == nil {
		e.s = r.noCross
	}
	r.closed.mustMatch(e.a)
	r.closed.mustMatch(e.q)
	r.closed.mustMatch(x)
	r.noCross.mustMatch(e.b)
	r.noCross.mustMatch(e.s)
	r.curvature.mustMatch(e.r)
	r.slope.mustMatch(k)
	var failures simd.Failures
	for _, solve := range r.whole {
		failures = solve(e.a.first(), e.b.first(), e.q.first(), e.r.first(), e.s.first(),
			x.first(), k.first(), r.curvature.first(), r.closed.first(), &r.scratch[0])
		if failures == 0 {
			break
		}
	}
	r.doubling.span = r.scratch[0]
	return failures.Passed(0), failures.Passed(1)
}

// double reports whether plain doubling converged.
func (r *Riccati) double(e equation) bool {
	d, regular := r.doubling, r.reduce(e)
	d.span = 0
	if !regular || r.doubles == nil {
		return regular && r.doubleInGeneral()
	}
	failures := r.doubles(d.a.first(), d.g.first(), d.h.first(), d.h.first(), &r.scratch[0])
	d.span, d.reach = r.scratch[0], r.scratch[1]
	return failures == 0
}
