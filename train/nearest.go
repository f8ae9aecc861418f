package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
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
	basis := fastmat.New(m, m)
	basis.AddDiagonal(1)
	at := problem.at(basis, slices.Repeat([]float64{weights[len(weights)-1]}, m))
	for range 200 {
		if fastmat.NewCholesky(m).Factor(at.slack) {
			break
		}
		floats.Scale(8, at.lambda)
		at = problem.at(basis, at.lambda)
	}
	barrier := at.lambda[0] * at.slack.Trace() / float64(m)
	for range 300 {
		next, centred := problem.newtonStep(at, barrier)
		if next == nil {
			break
		}
		if at = next; centred {
			if problem.solved(at, barrier) {
				break
			}
			barrier /= 16
		}
	}
	return product(at.basis.Dense(), at.y.Dense())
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
	const tolerance = 1e-14
	for a, multiplier := range p.lambda {
		if multiplier > tolerance*d.weights[0] && barrier > tolerance*multiplier*p.limit.At(a, a) {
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
	turned, half := fastmat.New(m, m), fastmat.New(m, m)
	for length := 1.0; length > 1e-12; length /= 2 {
		rotation, lambda := p.moved(direction, length)
		if rotation == nil {
			continue
		}
		basis := fastmat.New(m, m)
		basis.Mul(p.basis, rotation)
		next = d.at(basis, lambda)
		// The slope at the far end tells an overshoot; the dual's values would lose it in round-off.
		half.Mul(direction, rotation)
		turned.TMul(rotation, half)
		if negligible := 0.1 * barrier; fastmat.Dot(next.ascent(barrier), turned) >= -0.5*rise-negligible {
			return next, length == 1 && next.offCentre(barrier) <= 0.5
		}
	}
	return nil, false
}

// offCentre is how far Λ·slack is from barrier·I, on the diagonal and beyond round-off.
func (p *dualPoint) offCentre(barrier float64) (worst float64) {
	for a, multiplier := range p.lambda {
		excess := math.Abs(p.slack.At(a, a)-barrier/multiplier) - 1e-14*p.limit.At(a, a)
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
	cholesky, positive := factor(sum)
	var svd mat.SVD
	if !positive || !(sum.MaxAbs() <= math.MaxFloat64) || !svd.Factorize(cholesky.RawU(), mat.SVDFullV) {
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
	stiffness, damping, squares := square(), fastmat.New(m, n), fastmat.New(n, m)
	for a, multiplier := range p.lambda {
		for b, other := range p.lambda {
			stiffness.Set(a, b, max(p.slack.At(a, a), barrier/multiplier)/other)
		}
		for j, weight := range d.weights {
			damping.Set(a, j, 2/(weight+multiplier))
		}
	}
	stiffness.Symmetrize()
	// −∇²(Δ) = sym((damping ∘ ΔY)Yᵀ) + stiffness ∘ Δ
	pushed := fastmat.New(m, n)
	curve := func(dst, delta *fastmat.Matrix) {
		pushed.Mul(delta, p.y)
		entrywise(floats.MulTo, pushed, pushed, damping)
		entrywise(floats.MulTo, dst, delta, stiffness)
		dst.MulAdd(dst, 1, pushed, p.yT)
		dst.Symmetrize()
	}
	diagonal := square()
	entrywise(floats.MulTo, squares, p.yT, p.yT)
	diagonal.MulAdd(stiffness, 1, damping, squares)
	diagonal.Symmetrize()

	step, residual, scaled, search, curved := square(), fastmat.From(gradient), square(), square(), square()
	first, last := 0.0, 1.0
	for i := range 20 + 2*m*m {
		entrywise(floats.DivTo, scaled, residual, diagonal)
		size := fastmat.Dot(residual, scaled)
		if i == 0 {
			first = size
		}
		if !(size > 1e-20*first) {
			break
		}
		search.AddScaled(scaled, size/last, search)
		curve(curved, search)
		length := size / fastmat.Dot(search, curved)
		step.AddScaled(step, length, search)
		residual.AddScaled(residual, -length, curved)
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
