package game

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// An AssumptionReport tests the assumptions under which nested gradient methods
// are proved to converge. They are sufficient, not necessary: a game may fail
// them and still have a saddle point that training reaches.
type AssumptionReport struct {
	A1        bool             `json:"A1"` // in both blocks
	A2        bool             `json:"A2"` // in both blocks
	Deviation BlockAssumptions `json:"deviation"`
	Mean      BlockAssumptions `json:"mean"`
}

// BlockAssumptions holds least eigenvalues at the stabilising root of one
// block's Riccati equation. An assumption holds if all of its margins are
// positive. A margin is NaN if there is no root, or no such matrix.
type BlockAssumptions struct {
	A1 bool `json:"A1"`
	P  Real `json:"P"`
	// NetQ is the margin of Q − K₂ᵀR₂K₂.
	NetQ Real `json:"net_Q"`

	A2 bool `json:"A2"`
	W  Real `json:"W"`
	H1 Real `json:"H1"`
	H2 Real `json:"H2"`
	O1 Real `json:"O1"`
	O2 Real `json:"O2"`

	Reason string `json:"reason,omitempty"` // why there is no root
}

// Assumptions reports on A1, that the Riccati equation has a root P ≻ 0 with
// Q − K₂ᵀR₂K₂ ≻ 0, and on A2, that W, H₁, H₂, O₁ and O₂ are positive definite there.
func Assumptions(g *Game) (*AssumptionReport, error) {
	if g.Horizon() > 0 {
		return nil, fault.Finite("game")
	}
	y, z := assumptions(block.Of(g).Reduced()[block.Deviation]), assumptions(block.Of(g).Reduced()[block.Mean])
	return &AssumptionReport{y.A1 && z.A1, y.A2 && z.A2, y, z}, nil
}

func assumptions(b *block.Block) BlockAssumptions {
	unknown := Real(math.NaN())
	report := BlockAssumptions{P: unknown, NetQ: unknown, W: Real(dense.LeastEigenvalue(b.W)), H1: unknown, H2: unknown, O1: unknown, O2: unknown}
	s := block.BorrowSolver(b)
	defer s.Release()
	if err := s.Root(b); err != nil {
		report.Reason = s.Explain(b, err).Error()
		return report
	}
	k := b.NewGains()
	s.Unstack(k)
	e := block.NewCarefulEvaluator(b)
	if !e.Evaluate(k) {
		report.Reason = b.NotAdmissible(k).Error()
		return report
	}
	report.P, report.NetQ = Real(dense.LeastEigenvalue(e.P)), Real(dense.LeastEigenvalue(e.HeldCost()))
	report.A1 = block.Definite(e.P) && block.Definite(e.HeldCost())
	// Each O is at least its H once both are positive definite.
	report.A2 = block.Definite(b.W)
	for p, margins := range [2][2]*Real{{&report.H1, &report.O1}, {&report.H2, &report.O2}} {
		h, positive := e.H(block.Player(p))
		report.A2 = report.A2 && positive
		*margins[0] = Real(dense.LeastEigenvalue(h))
		if o, _, ok := e.O(block.Player(p)); ok {
			*margins[1] = Real(dense.LeastEigenvalue(o))
		}
	}
	return report
}

// Advantage returns how much more it costs to follow other for one step and
// policy thereafter, than policy throughout, for an agent at x when the
// population's mean is xbar. Noise does not enter.
func Advantage(g *Game, policy, other *control.Policy, x, xbar []float64) (float64, error) {
	n, _, _ := g.Sizes()
	for i, state := range [][]float64{x, xbar} {
		name := []string{"x", "xbar"}[i]
		if len(state) != n {
			return 0, fault.Input("%s has %d entries, but there are %d states", name, len(state), n)
		}
		if err := check.Finite(name, mat.NewDense(n, 1, state)); err != nil {
			return 0, err
		}
	}
	forms, _, err := g.advantages(policy, other)
	if err != nil {
		return 0, err
	}
	// The last input, if it is a state, is at rest. Any entry past that is the constant 1.
	fed, _ := forms[block.Deviation].Dims()
	wide, _ := forms[block.Mean].Dims()
	y, z := mat.NewVecDense(fed, nil), mat.NewVecDense(wide, nil)
	floats.AddConst(1, z.RawVector().Data[fed:])
	floats.SubTo(y.RawVector().Data[:n], x, xbar)
	copy(z.RawVector().Data, xbar)
	return mat.Inner(y, forms[block.Deviation], y) + mat.Inner(z, forms[block.Mean], z), nil
}

// CostDifference returns other's cost less policy's, as the discounted sum of
// [Advantage] along other's trajectories. Unlike a subtraction of the two
// costs, it keeps its digits when they are close.
func CostDifference(g *Game, policy, other *control.Policy) (float64, error) {
	forms, gains, err := g.advantages(policy, other)
	if err != nil {
		return 0, err
	}
	evaluators, err := g.evaluate(gains, block.Of(g).Offsets(other, policy))
	if err != nil {
		return 0, err
	}
	difference := 0.0
	for i, e := range evaluators {
		difference += fastmat.Dot(forms[i], e.Moments())
	}
	return difference, nil
}

// advantages returns each block's advantage as a quadratic form, and other's gains.
func (g *Game) advantages(policy, other *control.Policy) (forms [2]*fastmat.Matrix, to [2]block.Gains, err error) {
	from, err := block.Of(g).Gains(policy)
	if err != nil {
		return forms, to, err
	}
	to, err = block.Of(g).Gains(other)
	if err != nil {
		return forms, to, err
	}
	evaluators, err := g.evaluate(from, block.Of(g).Offsets(policy, other))
	if err != nil {
		return forms, to, err
	}
	for i, offsets := range block.Of(g).Offsets(other, policy) {
		forms[i] = evaluators[i].Advantage(to[i], offsets)
	}
	return forms, to, nil
}

// A PLReport holds the two-sided Polyak-Łojasiewicz inequalities of both blocks.
type PLReport struct {
	Deviation PLBlock `json:"deviation"`
	Mean      PLBlock `json:"mean"`
}

// A PLBlock holds each player's inequality in one block.
type PLBlock struct {
	Player1 PLBound `json:"player1"`
	Player2 PLBound `json:"player2"`
}

// A PLBound is the inequality Gap ≤ Bound. Both are +Inf if the player has no
// best response, and zero if it has no inputs.
type PLBound struct {
	// Gap is what the player would gain by its best response.
	Gap Real `json:"gap"`
	// Bound is ¼‖Σ*‖‖Σ⁻¹‖²‖H⁻¹‖·tr(∇ᵀ∇), with Σ* the second moment under that
	// response. It is +Inf if Σ is singular.
	Bound Real `json:"bound"`
}

// PLBounds bounds each player's gain from a best response by its squared
// gradient. The policy must be admissible. Offsets count as gains on a further state that is always 1.
func PLBounds(g *Game, policy *control.Policy) (*PLReport, error) {
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	evaluators, err := g.evaluate(gains, block.Of(g).Offsets(policy))
	if err != nil {
		return nil, err
	}
	bounds := func(i int) PLBlock {
		return PLBlock{g.plBound(i, evaluators[i], block.Player1, gains[i]), g.plBound(i, evaluators[i], block.Player2, gains[i])}
	}
	return &PLReport{bounds(block.Deviation), bounds(block.Mean)}, nil
}

func (g *Game) plBound(i int, e block.Valuation, p block.Player, k block.Gains) PLBound {
	b, infinite := e.Block(), Real(math.Inf(1))
	if inputs, _ := k[p].Dims(); inputs == 0 || b.W.MaxAbs() == 0 && !e.Offsets.Given() {
		return PLBound{}
	}
	response, best, err := block.Of(g).Respond(i, p, k, e.Offsets)
	h, positive := e.H(p)
	if err != nil || !positive {
		return PLBound{infinite, infinite}
	}
	bestSigma := best.Moments()
	gap := Real(max(p.Sign()*fastmat.Dot(e.Advantage(response, best.Offsets), bestSigma), 0))
	sigma := e.Moments()
	if !block.Definite(sigma) {
		return PLBound{gap, infinite}
	}
	slope := e.Slope(p)
	half := fastmat.New(slope.Dims())
	half.Mul(slope, sigma)
	spread := slices.Max(dense.SymmetricEigenvalues(bestSigma))
	least := dense.LeastEigenvalue(sigma)
	return PLBound{gap, Real(spread * fastmat.Dot(half, half) / (least * least * dense.LeastEigenvalue(h)))}
}
