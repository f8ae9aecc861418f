package step

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// The interior-point method's settings.
const (
	enlargement        = 8     // of an infeasible first multiplier; the first Newton steps undo any excess
	maxEnlargements    = 200   // 8²⁰⁰ is past any ratio of a game's numbers
	maxNewtonSteps     = 300   // several times the few dozen that it takes
	barrierReduction   = 16    // at each centred point: a long-step method
	centralWidth       = 0.5   // how far Λ·slack may be from the barrier at such a point, relative
	roundOff           = 1e-14 // of a slack against its limit, and a multiplier against the weights
	shortestStep       = 1e-12 // of a Newton step; a shorter one moves Λ by round-off
	overshoot          = 0.5   // the share of the first slope by which a step's last may be negative
	negligibleSlope    = 0.1   // of the barrier, since the slopes near the centre are noise
	conjugateTolerance = 1e-20 // on the squared residual, so ten digits of the direction
	spareIterations    = 20    // of conjugate gradients, which round-off keeps from ending in m²
)

// nearestWithin returns the Y with YYᵀ ⪯ limit that minimises Σⱼ νⱼ‖yⱼ − y⁰ⱼ‖²,
// summed over columns, for ascending weights ν.
//
// Only for equal weights is that a clipping of singular values. In general
// yⱼ = νⱼ(νⱼI + Λ)⁻¹y⁰ⱼ, for the multiplier Λ ⪰ 0 that maximises a concave dual
// with the gradient YYᵀ − limit. An interior-point method finds it, in a few
// dozen Newton steps however the weights are spread.
func nearestWithin(y0 *mat.Dense, weights []float64, limit *mat.Dense) *mat.Dense {
	m, _ := y0.Dims()
	problem := dualProblem{fastmat.From(y0), fastmat.From(limit), weights}
	// Start from a multiple of the identity that is large enough to be feasible.
	basis := fastmat.From(dense.Identity(m))
	at := problem.at(basis, slices.Repeat([]float64{weights[len(weights)-1]}, m))
	for range maxEnlargements {
		if fastmat.NewCholesky(m).Factor(at.slack) {
			break
		}
		floats.Scale(enlargement, at.lambda)
		at = problem.at(basis, at.lambda)
	}
	barrier := at.lambda[0] * at.slack.Trace() / float64(m)
	for range maxNewtonSteps {
		next, centred := problem.newtonStep(at, barrier)
		if next == nil {
			break
		}
		at = next
		if centred {
			if problem.solved(at, barrier) {
				break
			}
			barrier /= barrierReduction
		}
	}
	return dense.Product(at.basis.Dense(), at.y.Dense())
}

type dualProblem struct {
	y0, limit *fastmat.Matrix
	weights   []float64
}

// A dualPoint is Λ = basis·diag(lambda)·basisᵀ, with the rest in that basis.
type dualPoint struct {
	basis           *fastmat.Matrix
	lambda          []float64
	y, limit, slack *fastmat.Matrix // slack = limit − YYᵀ
	yT              *fastmat.Matrix
}

func (d dualProblem) at(basis *fastmat.Matrix, lambda []float64) *dualPoint {
	m, n := d.y0.Dims()
	p := &dualPoint{basis, lambda, fastmat.New(m, n), fastmat.New(m, m), fastmat.New(m, m), fastmat.New(n, m)}
	p.y.TMul(basis, d.y0)
	for a, multiplier := range lambda {
		for j, weight := range d.weights {
			p.y.Row(a)[j] *= weight / (weight + multiplier)
		}
	}
	p.yT.Transpose(p.y)
	p.slack.Mul(d.limit, basis)
	p.limit.TMul(basis, p.slack)
	p.slack.SymMulAdd(p.limit, -1, p.y, p.yT)
	return p
}

// solved reports whether each multiplier, or else its slack, is down to round-off.
func (d dualProblem) solved(p *dualPoint, barrier float64) bool {
	for a, multiplier := range p.lambda {
		if multiplier > roundOff*d.weights[0] && barrier > roundOff*multiplier*p.limit.At(a, a) {
			return false
		}
	}
	return true
}

// ascent returns the gradient of the dual plus barrier·log det Λ.
func (p *dualPoint) ascent(barrier float64) *fastmat.Matrix {
	gradient := fastmat.New(p.slack.Dims())
	gradient.Scale(-1, p.slack)
	for a, multiplier := range p.lambda {
		gradient.Row(a)[a] += barrier / multiplier
	}
	return gradient
}

// newtonStep moves towards the barrier's maximum, and reports whether it is
// now near. It returns nil once round-off allows no progress.
func (d dualProblem) newtonStep(p *dualPoint, barrier float64) (next *dualPoint, centred bool) {
	gradient := p.ascent(barrier)
	direction := d.newtonDirection(p, barrier, gradient)
	rise := fastmat.Dot(gradient, direction)
	m := len(p.lambda)
	rotated, half := fastmat.New(m, m), fastmat.New(m, m)
	for length := 1.0; length > shortestStep; length /= 2 {
		rotation, lambda := p.moved(direction, length)
		if rotation == nil {
			continue
		}
		basis := fastmat.New(m, m)
		basis.Mul(p.basis, rotation)
		next = d.at(basis, lambda)
		// The slope at the far end tells an overshoot; the dual's values would lose it in round-off.
		half.Mul(direction, rotation)
		rotated.TMul(rotation, half)
		if fastmat.Dot(next.ascent(barrier), rotated) >= -overshoot*rise-negligibleSlope*barrier {
			return next, length == 1 && next.offCentre(barrier) <= centralWidth
		}
	}
	return nil, false
}

// offCentre is how far Λ·slack is from barrier·I, on the diagonal and beyond round-off.
func (p *dualPoint) offCentre(barrier float64) (worst float64) {
	for a, multiplier := range p.lambda {
		excess := math.Abs(p.slack.At(a, a)-barrier/multiplier) - roundOff*p.limit.At(a, a)
		worst = max(worst, excess*multiplier/barrier)
	}
	return worst
}

// moved diagonalises Λ + length·direction, or gives nil if that is not positive
// definite. Going through its factor keeps the small eigenvalues' digits.
func (p *dualPoint) moved(direction *fastmat.Matrix, length float64) (rotation *fastmat.Matrix, lambda []float64) {
	sum := fastmat.New(direction.Dims())
	sum.Scale(length, direction)
	for a, multiplier := range p.lambda {
		sum.Row(a)[a] += multiplier
	}
	cholesky, positive := dense.Cholesky(sum)
	var svd mat.SVD
	if !positive || !check.IsFinite(sum.MaxAbs()) || !svd.Factorize(cholesky.RawU(), mat.SVDFullV) {
		return nil, nil
	}
	var v mat.Dense
	svd.VTo(&v)
	lambda = svd.Values(nil)
	floats.Mul(lambda, lambda)
	return fastmat.From(&v), lambda
}

// newtonDirection solves for the Newton step by conjugate gradients, which need
// no Hessian of m²×m² entries. The barrier's curvature is taken in its primal-dual
// form, slack/Λ, which lets a multiplier fall all the way in one step.
func (d dualProblem) newtonDirection(p *dualPoint, barrier float64, gradient *fastmat.Matrix) *fastmat.Matrix {
	m, n := p.y.Dims()
	square := func() *fastmat.Matrix { return fastmat.New(m, m) }
	barrierHessian, resolvent, squares := square(), fastmat.New(m, n), fastmat.New(n, m)
	for a, multiplier := range p.lambda {
		for b, other := range p.lambda {
			barrierHessian.Set(a, b, max(p.slack.At(a, a), barrier/multiplier)/other)
		}
		for j, weight := range d.weights {
			resolvent.Set(a, j, 2/(weight+multiplier))
		}
	}
	barrierHessian.Symmetrize()
	// −∇²(Δ) = sym((resolvent ∘ ΔY)Yᵀ) + barrierHessian ∘ Δ
	deltaY := fastmat.New(m, n)
	applyHessian := func(dst, delta *fastmat.Matrix) {
		deltaY.Mul(delta, p.y)
		entrywise(floats.MulTo, deltaY, deltaY, resolvent)
		entrywise(floats.MulTo, dst, delta, barrierHessian)
		dst.MulAdd(dst, 1, deltaY, p.yT)
		dst.Symmetrize()
	}
	diagonal := square()
	entrywise(floats.MulTo, squares, p.yT, p.yT)
	diagonal.MulAdd(barrierHessian, 1, resolvent, squares)
	diagonal.Symmetrize()

	step, residual, scaled, search, applied := square(), fastmat.From(gradient), square(), square(), square()
	first, last := 0.0, 1.0
	for i := range spareIterations + 2*m*m {
		entrywise(floats.DivTo, scaled, residual, diagonal)
		size := fastmat.Dot(residual, scaled)
		if i == 0 {
			first = size
		}
		if !(size > conjugateTolerance*first) {
			break
		}
		search.AddScaled(scaled, size/last, search)
		applyHessian(applied, search)
		length := size / fastmat.Dot(search, applied)
		step.AddScaled(step, length, search)
		residual.AddScaled(residual, -length, applied)
		last = size
	}
	return step
}

// entrywise applies op to the like rows of a and b.
func entrywise(op func(dst, a, b []float64) []float64, dst, a, b *fastmat.Matrix) {
	rows, _ := dst.Dims()
	for i := range rows {
		op(dst.Row(i), a.Row(i), b.Row(i))
	}
}
