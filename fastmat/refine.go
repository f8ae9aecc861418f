package fastmat

import (
	"math"

	"github.com/mflq/mflq/internal/check"
)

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
	lyapunov                      *Lyapunov
	estimate, correction          *Matrix
	scales                        []float64
}

func newRefiner(r *Riccati, n, m int) *refiner {
	return &refiner{
		riccati: r, balancer: newBalancer(n, m), scales: make([]float64, n),
		lyapunov: NewLyapunov(n), estimate: New(n, n), correction: New(n, n),
		closed: newPrecise(n, n), xf: newPrecise(n, n), weighed: newPrecise(m, n), residual: newPrecise(n, n),
	}
}

// An attempt is one way to start. An indefinite equation can break down at a
// shift by chance, so the shifts keep clear of the round numbers in typed data.
type attempt struct {
	shift float64
	// rotated poses each correction in the eigenvectors of X. That is slow, but
	// serves an X whose range of sizes no change of units can even out.
	rotated bool
}

var attempts = [...]attempt{{0.8317, false}, {1.9e3, false}, {3.7e-4, true}, {4.3e8, true}}

func (f *refiner) solve(x, k *Matrix, given equation, near bool) error {
	if near {
		f.estimate.Copy(x)
		solved := f.newton(x, k, given) && f.lyapunov.Stable(f.riccati.closed)
		if solved {
			return nil
		}
		x.Copy(f.estimate)
	}
	e := f.balancer.balance(given)
	solved := near && f.polish(x, k, e)
	for i := 0; !solved && i < len(attempts); i++ {
		x.Zero()
		x.AddDiagonal(attempts[i].shift)
		solved = f.converge(x, k, e, attempts[i].rotated)
	}
	solved = solved || f.solveInOwnUnits(x, k, given)
	if !solved {
		e = f.balancer.balance(given)
		return diagnose(e, f.marginalLoop(x, k, e))
	}
	f.balancer.restore(x, k)
	if !check.IsFinite(x.MaxAbs()) || !check.IsFinite(k.MaxAbs()) {
		return errOverflow
	}
	return nil
}

// newton corrects an x that is already close, at a small part of the cost of converge.
// A step is a Lyapunov equation, which needs no balancing. The caller must test that the last closed loop is stable.
func (f *refiner) newton(x, k *Matrix, e equation) bool {
	// A step leaves its own size times its relative error. That is at most worstSolve from rounding,
	// and from the term that it drops, about its size times the loop's span.
	// So its own sum can end at an error of tolerance², which is far less.
	const steps, worstSolve, tolerance = 3, 1e-4, 1e-4
	for range steps {
		regular := f.riccati.closeLoop(k, x, e)
		if !regular {
			return false
		}
		f.findResidual(x, k, e)
		stable := f.lyapunov.EstimateT(f.correction, f.closed.high, f.residual.high, tolerance)
		if !stable {
			return false
		}
		x.Add(x, f.correction)
		if change := relativeChange(f.correction, x, 0, f.scales); change*max(worstSolve, change*f.lyapunov.span) <= exactChange {
			return f.closeSoundly(x, k, e) && check.IsFinite(x.MaxAbs()+k.MaxAbs())
		}
	}
	return false
}

// solveInOwnUnits takes the units from a first estimate of X, made in the given
// ones. Along a long, finely sampled chain the data alone say little of X's sizes.
func (f *refiner) solveInOwnUnits(x, k *Matrix, given equation) bool {
	reach := given.b.MaxAbs()
	for _, shift := range [...]float64{0, attempts[0].shift * max(given.q.MaxAbs(), given.r.MaxAbs()/reach/reach)} {
		solved := f.doubleFrom(shift, x, k, given, roundOff, maxDoublings) && f.polish(x, k, f.balancer.balanceBy(x, given))
		if solved {
			return true
		}
	}
	return false
}

// doubleFrom leaves in x where doubling from a multiple of the identity ends, and reports whether it converged.
func (f *refiner) doubleFrom(shift float64, x, k *Matrix, e equation, tolerance float64, limit int) bool {
	x.Zero()
	x.AddDiagonal(shift)
	posed := f.poseDefect(x, k, e)
	if !posed {
		return false
	}
	converged := f.riccati.doubling.run(tolerance, limit)
	x.Add(x, f.riccati.doubling.h)
	x.Symmetrize()
	return converged
}

// polish is converge from an x in the given units.
func (f *refiner) polish(x, k *Matrix, e equation) bool {
	x.rescale(x, f.balancer.states, 1, f.balancer.states, 1)
	return f.converge(x, k, e, false)
}

// converge corrects x until the correction is round-off, and reports whether it
// got there with a stable closed loop.
func (f *refiner) converge(x, k *Matrix, e equation, rotated bool) bool {
	r := f.riccati
	var basis *schurBasis
	converged := refined(func() (float64, bool) {
		if rotated {
			basis = newSchurBasis(x)
		}
		posed := f.poseDefect(x, k, e)
		if !posed {
			return 0, false
		}
		d := r.doubling
		basis.enter(d.a, d.g, d.h)
		ended := d.run(roundOff*roundOff, maxDoublings)
		if !ended {
			return 0, false
		}
		basis.leave(d.h)
		d.h.Symmetrize()
		x.Add(x, d.h)
		// In balanced units, a smaller entry is that of a state that carries no cost.
		const floor = 1e-8
		return relativeChange(d.h, x, floor, f.scales), true
	})
	if !converged || !f.closeSoundly(x, k, e) {
		return false
	}
	basis.enter(r.closed)
	return f.lyapunov.Stable(r.closed)
}

// closeSoundly finds the gain of x, and reports whether a test of its closed loop can be trusted.
func (f *refiner) closeSoundly(x, k *Matrix, e equation) bool {
	r := f.riccati
	regular := r.closeLoop(k, x, e)
	if !regular {
		return false
	}
	// A gain so large that rounding swamps the sum of the poles, or of their
	// squares, can seem to stabilise what no gain does.
	const roundingLimit = 0.01 / roundOff
	return traceOfMagnitudes(e.b, k) < roundingLimit && traceOfMagnitudes(r.closed, r.closed) < roundingLimit
}

// traceOfMagnitudes returns tr(|a||b|), which no change of units affects.
func traceOfMagnitudes(a, b *Matrix) (sum float64) {
	for i := range a.rows {
		column := b.data[i:]
		for j, v := range a.Row(i) {
			sum += math.Abs(v * column[j*b.stride])
		}
	}
	return sum
}

// poseDefect starts the doubling on the equation for the error of x.
func (f *refiner) poseDefect(x, k *Matrix, e equation) bool {
	regular := f.riccati.closeLoop(k, x, e)
	if !regular {
		return false
	}
	f.findResidual(x, k, e)
	return f.riccati.reduce(equation{a: f.closed.high, b: e.b, q: f.residual.high, r: f.riccati.curvature})
}

// marginalLoop returns the closed loop of a root that does not stabilise strictly, or nil.
// Doubling only halves its distance to such a root, so it is stopped before rounding takes over.
func (f *refiner) marginalLoop(x, k *Matrix, e equation) *Matrix {
	const doublings, solved = 24, 1e-9
	f.doubleFrom(attempts[0].shift, x, k, e, 0, doublings)
	posed := f.poseDefect(x, k, e)
	if !posed || !(f.residual.high.MaxAbs() <= solved) {
		return nil
	}
	return f.closed.high
}

// exactChange is the relative size of a correction that is round-off.
const exactChange = 4e-15

// refined repeats a correction until its relative size is round-off, or is
// small and has stopped falling.
func refined(correct func() (change float64, ok bool)) bool {
	const rounds, usable = 12, 1e-11
	previous := math.Inf(1)
	for range rounds {
		change, ok := correct()
		if !ok {
			return false
		}
		if change <= exactChange || change <= usable && change > previous/4 {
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
	if e.s == nil {
		f.residual.addProduct(1, gain, f.weighed, transposed|triangular)
	} else {
		f.residual.addProduct(1, gain, f.weighed, transposed)
		f.residual.symmetrize()
	}
	f.residual.addStageDefect(x, f.closed, f.xf, triangular)
	f.residual.high.mirror()
	f.residual.high.Symmetrize()
}

// relativeChange measures each entry of a correction against its own row and
// column of x, whose diagonal counts as at least floor. scales is scratch space.
func relativeChange(correction, x *Matrix, floor float64, scales []float64) float64 {
	for i := range scales {
		scales[i] = math.Sqrt(math.Abs(x.At(i, i)) + floor)
	}
	change := 0.0
	for i, scale := range scales {
		row := x.Row(i)
		for j, v := range correction.Row(i) {
			// Most entries are ruled out without a division.
			if size := math.Abs(v); !(size <= change*scale*scales[j]) && v != 0 {
				change = max(change, size/max(scale*scales[j], math.Abs(row[j])))
			}
		}
	}
	return change
}
