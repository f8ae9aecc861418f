package fastmat

import "math"

// A refiner solves the Riccati equations that plain doubling cannot, by defect
// correction (Mehrmann and Tan, 1988) on the balanced equation. For any
// symmetric X with gain K, the error Δ solves a Riccati equation too:
//
//	A ← A − BK,   R ← R + BᵀX B,   Q ← the residual of X,   S ← 0
//
// From X = σI this is shifted doubling, which needs neither an invertible R nor
// a cost on each unstable mode. Near the answer it is Newton's method, and since
// the residual has twice the digits, it converges to the rounded exact solution.
type refiner struct {
	riccati                       *Riccati
	balancer                      *balancer
	closed, xf, weighed, residual precise
}

func newRefiner(r *Riccati, n, m int) *refiner {
	return &refiner{
		riccati: r, balancer: newBalancer(n, m),
		closed: newPrecise(n, n), xf: newPrecise(n, n), weighed: newPrecise(m, n), residual: newPrecise(n, n),
	}
}

// shifts are tried in turn. An indefinite equation can break down at one by
// chance, and irrational-looking values keep clear of hand-made data.
var shifts = [...]float64{0.8317, 1.9e3, 3.7e-4, 4.3e8}

func (f *refiner) solve(x, k *Matrix, given equation, near bool) error {
	e := f.balancer.balance(given)
	x.rescale(x, f.balancer.states, 1, f.balancer.states, 1)
	solved := near && f.converge(x, k, e)
	for i := 0; !solved; i++ {
		if i == len(shifts) {
			return diagnose(e, f.marginalLoop(x, k, e))
		}
		x.Zero()
		x.AddDiagonal(shifts[i])
		solved = f.converge(x, k, e)
	}
	f.balancer.restore(x, k)
	if !finite(x.MaxAbs()) || !finite(k.MaxAbs()) {
		return errOverflow
	}
	return nil
}

// converge corrects x until the correction is round-off, and reports whether it
// got there with a stable closed loop.
func (f *refiner) converge(x, k *Matrix, e equation) bool {
	r := f.riccati
	return refined(func() (float64, bool) {
		if !f.poseDefect(x, k, e) || !r.doubling.run(roundOff*roundOff, maxDoublings) {
			return 0, false
		}
		correction := r.doubling.h
		correction.Symmetrize()
		x.Add(x, correction)
		// In balanced units, a smaller entry is that of a state that carries no cost.
		const floor = 1e-8
		return relativeChange(correction, x, floor), true
	}) && r.closeLoop(k, x, e) && r.powers.Stable(r.closed)
}

// poseDefect starts the doubling on the equation for the error of x.
func (f *refiner) poseDefect(x, k *Matrix, e equation) bool {
	if !f.riccati.closeLoop(k, x, e) {
		return false
	}
	f.findResidual(x, k, e)
	return f.riccati.reduce(equation{a: f.closed.high, b: e.b, q: f.residual.high, r: f.riccati.curvature})
}

// marginalLoop returns the closed loop of a root that does not stabilise strictly, or nil.
// Doubling only halves its distance to such a root, so it is stopped before rounding takes over.
func (f *refiner) marginalLoop(x, k *Matrix, e equation) *Matrix {
	const doublings, solved = 24, 1e-9
	x.Zero()
	x.AddDiagonal(shifts[0])
	if !f.poseDefect(x, k, e) {
		return nil
	}
	f.riccati.doubling.run(0, doublings)
	x.Add(x, f.riccati.doubling.h)
	if !f.poseDefect(x, k, e) || !(f.residual.high.MaxAbs() <= solved) {
		return nil
	}
	return f.closed.high
}

// refined repeats a correction until its relative size is round-off, or is
// small and has stopped falling.
func refined(correct func() (change float64, ok bool)) bool {
	const rounds, exact, usable = 12, 4e-15, 1e-11
	previous := math.Inf(1)
	for range rounds {
		change, ok := correct()
		if !ok {
			return false
		}
		if change <= exact || change <= usable && change > previous/4 {
			return true
		}
		previous = change
	}
	return false
}

// findResidual computes Q − X + FᵀX F + Kᵀ(RK − 2Sᵀ), with F = A − BK, and keeps its symmetric part.
func (f *refiner) findResidual(x, k *Matrix, e equation) {
	gain := precise{high: k}
	f.closed.set(1, e.a)
	f.closed.addProduct(-1, precise{high: e.b}, gain, 0)
	if e.s == nil {
		f.weighed.zero()
	} else {
		f.weighed.set(-2, f.riccati.sT)
	}
	f.weighed.addProduct(1, precise{high: e.r}, gain, 0)
	f.residual.set(1, e.q)
	f.residual.addProduct(1, gain, f.weighed, transposed)
	if e.s != nil {
		f.residual.symmetrize()
	}
	f.residual.addStageDefect(x, f.closed, f.xf)
}

// relativeChange measures each entry of a correction against its own row and
// column of x, whose diagonal counts as at least floor.
func relativeChange(correction, x *Matrix, floor float64) float64 {
	change := 0.0
	for i := range x.rows {
		for j := range i + 1 {
			if correction.At(i, j) == 0 {
				continue
			}
			scale := math.Sqrt(math.Abs(x.At(i, i))+floor) * math.Sqrt(math.Abs(x.At(j, j))+floor)
			change = max(change, math.Abs(correction.At(i, j))/max(scale, math.Abs(x.At(i, j))))
		}
	}
	return change
}
