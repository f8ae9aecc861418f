package block

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// A Valuation is an evaluation of gains, with what offsets, a drift and linear costs add to it.
// Without offsets it is that evaluation alone, and allocates nothing. In a [Stage]'s terms:
//
//	d = √γc + Bo                                        what pushes the loop F
//	p = q + So + Kᵀ(Ro + r) + Fᵀ(Pd + √γp)              the value is xᵀPx + 2pᵀx + τρ
//	ρ = oᵀRo + 2rᵀo + dᵀPd + 2√γpᵀd                     τ = 1/(1 − γ)
//	e = Ro + r + Bᵀ(Pd + √γp)                           as E is to the gains, so e is to the offsets
//	m = E[x₀] + √γ(Fm + τd)                             the discounted first moment
//
// An average per step has τ = 1 and E[x₀] = 0. Where a matrix has a row or column
// more than there are states, that is for a state which is always 1.
type Valuation struct {
	*Evaluator
	Offsets Offsets

	push, lin *fastmat.Matrix // d and p
	rate      float64         // ρ
	slopes    Offsets         // e
}

// With adds offsets, which may be absent, to the admissible gains last evaluated.
func (e *Evaluator) With(o Offsets) Valuation {
	v := Valuation{Evaluator: e, Offsets: o}
	if !o.Given() {
		return v
	}
	n, _, _ := e.block.Sizes()
	s := e.stage
	v.push = fastmat.New(n, 1)
	source := fastmat.New(n, 1)
	if s.affine != nil {
		v.push.Scale(s.root, s.affine.Drift)
		source.Copy(s.affine.QLin)
	}
	for p := range o {
		in := &s.Players[p]
		in.Close(v.push, v.push, o[p])
		v.slopes[p] = times(in.R, o[p])
		if in.r != nil {
			v.slopes[p].Add(v.slopes[p], in.r)
			v.rate += fastmat.Dot(in.r, o[p])
		}
		v.rate += fastmat.Dot(v.slopes[p], o[p])
		source.TMulAdd(source, 1, e.sides[p].k, v.slopes[p])
		if in.s != nil {
			source.MulAdd(source, 1, in.s, o[p])
		}
	}
	ahead := times(e.P, v.push)
	source.TMulAdd(source, 1, e.f, ahead)
	v.lin = v.accumulate(e.f.T(), source)
	ahead.AddScaled(ahead, s.root, v.lin)
	v.rate += fastmat.Dot(v.push, ahead) + s.root*fastmat.Dot(v.push, v.lin)
	for p, slope := range v.slopes {
		slope.TMulAdd(slope, 1, s.Players[p].B, ahead)
	}
	return v
}

// accumulate solves x = source + √γ·fx, which an admissible loop makes regular.
func (v *Valuation) accumulate(f mat.Matrix, source *fastmat.Matrix) *fastmat.Matrix {
	n, _ := source.Dims()
	system, x := fastmat.From(f), fastmat.New(n, 1)
	system.Scale(-v.stage.root, system)
	system.AddDiagonal(1)
	if !fastmat.NewSolver(n, 1).Solve(x, system, source) {
		x.Scale(math.NaN(), source)
	}
	return x
}

// Linear returns p, or nil without offsets.
func (v *Valuation) Linear() []float64 {
	if v.lin == nil {
		return nil
	}
	return mat.Col(nil, 0, v.lin)
}

// endless reports whether every step adds to a total that has no discount.
func (v *Valuation) endless() bool { return v.rate != 0 && v.block.Gamma == 1 && !v.block.PerStep }

// duration is τ.
func (v *Valuation) duration() float64 {
	if v.block.Gamma == 1 {
		return 1
	}
	return 1 / (1 - v.block.Gamma)
}

// start is E[x₀].
func (v *Valuation) start() *fastmat.Matrix {
	if v.block.PerStep || v.block.InitMean == nil {
		return fastmat.New(v.push.Dims())
	}
	return v.block.InitMean
}

// Cost returns the block's cost, which is +Inf if offsets make a total endless.
func (v *Valuation) Cost() float64 { return v.Evaluator.Cost(v.block.W) + v.AffineCost() }

// AffineCost returns what the cost has besides tr(PW).
func (v *Valuation) AffineCost() float64 {
	switch {
	case !v.Offsets.Given():
		return 0
	case v.endless():
		return math.Inf(1)
	}
	return 2*fastmat.Dot(v.lin, v.start()) + v.duration()*v.rate
}

// Moments returns the discounted second moment of the state, which is [Σ m; mᵀ τ] with offsets.
func (v *Valuation) Moments() *fastmat.Matrix {
	if !v.Offsets.Given() {
		return v.Covariance(v.block.W)
	}
	n, _, _ := v.block.Sizes()
	tau, m := v.duration(), fastmat.New(n, 1)
	m.AddScaled(v.start(), v.stage.root*tau, v.push)
	m = v.accumulate(v.f, m)
	// Σ = W + FΣFᵀ + Fm·dᵀ + d·(Fm)ᵀ + τddᵀ
	moved, w := times(v.f, m), fastmat.New(n, n)
	moved.Scale(2, moved)
	moved.AddScaled(moved, tau, v.push)
	w.MulAdd(v.block.W, 1, moved, fastmat.From(v.push.T()))
	w.Symmetrize()
	first := fastmat.From(m.T())
	v.block.DropFree(first)
	corner := fastmat.New(1, 1)
	corner.Set(0, 0, tau)
	return stacked(beside(v.Covariance(w), fastmat.From(first.T())), beside(first, corner))
}

// Slope returns p's E, which is [E e] with offsets.
func (v *Valuation) Slope(p Player) *fastmat.Matrix { return beside(v.E(p), v.slopes[p]) }

// Gradient sets dst to the cost's derivatives in each gain. It returns Σ, and those in the offsets.
func (v *Valuation) Gradient(dst Gains) (sigma *fastmat.Matrix, offsets Offsets) {
	if !v.Offsets.Given() {
		return v.Evaluator.Gradient(dst, v.block.W), offsets
	}
	n, _, _ := v.block.Sizes()
	moments := v.Moments()
	moments.Scale(2, moments)
	for p := range Player(2) {
		both := times(v.Slope(p), moments)
		rows, _ := both.Dims()
		offsets[p] = fastmat.New(rows, 1)
		for i := range rows {
			copy(dst[p].Row(i), both.Row(i))
			offsets[p].Set(i, 0, both.At(i, n))
		}
	}
	return v.sigma, offsets
}

// Advantage returns the quadratic form of changing to the gains k and offsets o for a step:
// Σⱼ Dⱼᵀ(2Eⱼ ± RⱼDⱼ) + γΔFᵀPΔF, where Dⱼ is the change in Kⱼ, or in [Kⱼ oⱼ].
func (v *Valuation) Advantage(k Gains, o Offsets) *fastmat.Matrix {
	n, _, _ := v.block.Sizes()
	_, wide := v.Slope(Player1).Dims()
	form, shift := fastmat.New(wide, wide), fastmat.New(n, wide)
	for p := range Player(2) {
		in, slope := &v.stage.Players[p], v.Slope(p)
		change := fastmat.New(slope.Dims())
		change.Sub(beside(k[p], o[p]), beside(v.sides[p].k, v.Offsets[p]))
		form.TMulAdd(form, 2, change, slope)
		in.Cost(form, fastmat.New(slope.Dims()), form, change)
		in.Close(shift, shift, change)
	}
	form.TMulAdd(form, 1, shift, times(v.P, shift))
	return form
}

// newton returns H⁻¹e for p, whose H must be positive definite.
func (v *Valuation) newton(p Player) *fastmat.Matrix {
	s := v.differentiate(p)
	step := fastmat.New(s.inputs, 1)
	if s.inputs > 0 {
		s.cholesky.Solve(step, v.slopes[p])
	}
	return step
}

// OffsetResidual is [Evaluator.Residual] for both players' offsets: the larger √(eᵀH⁻¹e / scale). The
// scale is Σⱼ oⱼᵀHⱼoⱼ, and a little of what the push and the linear value are worth.
func (v *Valuation) OffsetResidual() float64 {
	if v.Evaluator == nil || !v.differentiate(Player1).Definite || !v.differentiate(Player2).Definite {
		return math.Inf(1)
	}
	var gap, scale float64
	for p := range Player(2) {
		gap = max(gap, fastmat.Dot(v.slopes[p], v.newton(p)))
		scale += fastmat.Dot(v.Offsets[p], times(v.sides[p].H, v.Offsets[p]))
	}
	if gap == 0 {
		return 0
	}
	for i, unit := range v.block.unitCost {
		worth, push, lin := math.Abs(v.P.At(i, i))+unit, v.push.At(i, 0), v.lin.At(i, 0)
		scale += valueShare * (worth*push*push + lin*lin/worth)
	}
	return math.Sqrt(gap / scale)
}

// OffsetFlaw says why the offsets are not those of a saddle point, or is nil if they are.
func (v *Valuation) OffsetFlaw() error {
	if residual := v.OffsetResidual(); !(residual <= CertifiedResidual) {
		return fmt.Errorf("in the mean block, a player could do better with another offset (residual %.2g, above %g)", residual, CertifiedResidual)
	}
	return nil
}

// times returns ab.
func times(a, b *fastmat.Matrix) *fastmat.Matrix {
	rows, _ := a.Dims()
	_, cols := b.Dims()
	product := fastmat.New(rows, cols)
	product.Mul(a, b)
	return product
}

// beside returns [m column], or m itself if column is nil.
func beside(m, column *fastmat.Matrix) *fastmat.Matrix {
	if column == nil {
		return m
	}
	rows, cols := m.Dims()
	both := fastmat.New(rows, cols+1)
	for i := range rows {
		both.Set(i, copy(both.Row(i), m.Row(i)), column.At(i, 0))
	}
	return both
}
