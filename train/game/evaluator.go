package game

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
)

// An Evaluator finds the cost and gradient of one policy after another, as an
// optimiser of the caller's needs. It allocates only when it is made, unless the
// game has free modes and no discount, or there are offsets, a drift or a linear cost. Unlike [Evaluate] it does not refine its
// answers, so a closed loop with a large transient costs it digits.
type Evaluator struct {
	pair          *block.Pair
	blocks        [2]*block.Evaluator
	values        [2]block.Valuation
	gains, slopes [2]block.Gains
	gradient      Gradient
	admissible    bool
}

// NewEvaluator returns an evaluator of g's policies.
func NewEvaluator(g *Game) *Evaluator {
	pair := block.Of(g)
	e := &Evaluator{pair: pair, gains: pair.NewGains(), slopes: pair.NewGains()}
	for i, b := range pair.Blocks {
		e.blocks[i] = block.NewEvaluator(b)
	}
	e.gradient = gradientOf(pair, e.slopes, block.Offsets{})
	return e
}

// Cost returns policy's cost, or +Inf if it is not admissible.
func (e *Evaluator) Cost(policy *control.Policy) (float64, error) {
	e.admissible = false
	if err := e.pair.LoadGains(e.gains, policy); err != nil {
		return 0, err
	}
	cost, offsets := 0.0, e.pair.Offsets(policy)
	for i, evaluator := range e.blocks {
		evaluator.Use(e.pair.Priced(i, e.gains[i]))
		admissible := evaluator.Evaluate(e.gains[i])
		if !admissible {
			return math.Inf(1), nil
		}
		e.values[i] = evaluator.With(offsets[i])
		cost += e.values[i].Cost()
	}
	e.admissible = !math.IsInf(cost, 1)
	return cost, nil
}

// Gradient returns the gradient of the last cost, or nil matrices unless that was
// finite. They are the evaluator's own, and hold until the next call.
func (e *Evaluator) Gradient() Gradient {
	if !e.admissible {
		return Gradient{}
	}
	for i, gains := range [2][2]*mat.Dense{{e.gradient.K1, e.gradient.K2}, {e.gradient.L1, e.gradient.L2}} {
		_, offsets := e.values[i].Gradient(e.slopes[i])
		e.gradient.Offset1, e.gradient.Offset2 = offsets.Signed() // the mean's come last
		for p, gain := range gains {
			if gain != nil {
				gain.Copy(e.slopes[i][p])
			}
		}
	}
	return e.gradient
}
