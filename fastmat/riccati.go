package fastmat

// Riccati solves discrete algebraic Riccati equations of one size:
//
//	X = Q + AᵀX A − (AᵀX B + S) K,   K = (R + BᵀX B)⁻¹(BᵀX A + Sᵀ),   ρ(A − BK) < 1
//
// Q and R are symmetric, and may be singular or indefinite.
type Riccati struct {
	doubling *doubling
	inputs   *Solver
	powers   *Lyapunov
	// closed is A − BK and curvature is R + BᵀX B, for the last X that was checked.
	closed, curvature      *Matrix
	residual, xf, xb       *Matrix
	bT, sT, slope, weighed *Matrix
	scales                 []float64
	// doubled says that the doubling of the last solvePlain ended within its limit.
	doubled bool
	// refiner is made when a problem first needs it.
	refiner *refiner
}

// An equation is the data of a Riccati equation. s may be nil.
type equation struct{ a, b, q, r, s *Matrix }

// NewRiccati returns a solver for n states and m inputs.
func NewRiccati(n, m int) *Riccati { return newRiccati(n, m, 1) }

func newRiccati(n, m, lanes int) *Riccati {
	r := &Riccati{
		doubling: newDoubling(n, lanes), inputs: newSolver(m, n, lanes), powers: newLyapunov(n, lanes),
		scales: make([]float64, n),
	}
	allocate(lanes,
		shape{&r.closed, n, n}, shape{&r.curvature, m, m}, shape{&r.residual, n, n}, shape{&r.xf, n, n}, shape{&r.xb, n, m},
		shape{&r.bT, m, n}, shape{&r.sT, m, n}, shape{&r.slope, m, n}, shape{&r.weighed, m, n})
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
	stable := r.solvePlain(x, k, e)
	if stable && r.inaccurate(x) == 0 {
		return nil
	}
	return r.refine(x, k, e, stable)
}

// Estimate is Solve by doubling from X = 0 alone, for a search that meets many
// equations without a solution. It gives up at a small part of Solve's cost, but
// checks only stability, and false proves nothing.
func (r *Riccati) Estimate(x, k, a, b, q, weight *Matrix) bool {
	const doublings = 24
	e := equation{a, b, q, weight, nil}
	return r.reduce(e) && r.doubling.run(roundOff, doublings) && r.takeDoubled(x, k, e) && r.powers.Stable(r.closed)
}

// takeDoubled copies the doubling's result into x, and closes the loop on it.
func (r *Riccati) takeDoubled(x, k *Matrix, e equation) bool {
	x.Copy(r.doubling.h)
	x.Symmetrize()
	return r.closeLoop(k, x, e)
}

// refine takes over from plain doubling, and from its x if that was near.
func (r *Riccati) refine(x, k *Matrix, e equation, near bool) error {
	if r.refiner == nil {
		r.refiner = newRefiner(r, e.b.rows, e.b.cols)
	}
	return r.refiner.solve(x, k, e, near)
}

// plainDoublings is as far as plain doubling goes. A slower closed loop
// magnifies rounding too much for a residual in working precision to bound the error of X.
const plainDoublings = 14

// solvePlain doubles from X = 0, and reports whether that gave a stable closed
// loop. It leaves the residual for inaccurate to judge.
func (r *Riccati) solvePlain(x, k *Matrix, e equation) bool {
	r.doubled = r.reduce(e) && r.doubling.runFused(roundOff, plainDoublings) && r.takeDoubled(x, k, e)
	if !r.doubled {
		return false
	}
	// Q − X + FᵀX F + Kᵀ(RK − 2Sᵀ) is second order in the error of K, and its symmetric part is the residual.
	r.xf.Mul(x, r.closed)
	r.weighed.Mul(e.r, k)
	if e.s != nil {
		r.weighed.AddScaled(r.weighed, -2, r.sT)
	}
	r.residual.Sub(e.q, x)
	r.residual.TMulAdd(r.residual, 1, k, r.weighed)
	r.residual.TMulAdd(r.residual, 1, r.closed, r.xf)
	return r.powers.Stable(r.closed)
}

// reduce starts the doubling at G = B R⁻¹Bᵀ, A − B R⁻¹Sᵀ and Q − S R⁻¹Sᵀ.
func (r *Riccati) reduce(e equation) bool {
	d, inverse := r.doubling, r.inputs.inverse
	regular := r.inputs.factor(e.r)
	if !regular {
		return false
	}
	r.bT.Transpose(e.b)
	r.weighed.Mul(inverse, r.bT)
	d.g.Mul(e.b, r.weighed)
	if e.s == nil {
		d.a.Copy(e.a)
		d.h.Copy(e.q)
	} else {
		r.sT.Transpose(e.s)
		r.weighed.Mul(inverse, r.sT)
		d.a.MulAdd(e.a, -1, e.b, r.weighed)
		d.h.MulAdd(e.q, -1, e.s, r.weighed)
	}
	return true
}

// closeLoop finds the gain that is stationary for x, with its curvature and closed loop.
func (r *Riccati) closeLoop(k, x *Matrix, e equation) bool {
	r.xb.Mul(x, e.b)
	r.curvature.TMulAdd(e.r, 1, e.b, r.xb)
	if e.s == nil {
		r.slope.TMul(r.xb, e.a)
	} else {
		r.sT.Transpose(e.s)
		r.slope.TMulAdd(r.sT, 1, r.xb, e.a)
	}
	regular := r.inputs.solve(k, r.curvature, r.slope)
	if !regular {
		return false
	}
	r.closed.MulAdd(e.a, -1, e.b, k)
	return true
}

// inaccurate judges the residual that solvePlain left.
func (r *Riccati) inaccurate(x *Matrix) laneSet {
	return r.residual.largeBeside(x, residualTolerance(r.doubling.steps), r.scales)
}
