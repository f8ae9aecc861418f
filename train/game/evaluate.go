package game

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// An Evaluation is what a policy is worth in a game. If the policy is not
// admissible, its cost is +Inf and the matrices are nil. With a horizon, the values are
// those of step 0, and the gradient is laid out as a policy with that horizon is.
type Evaluation struct {
	Cost     float64
	Gradient Gradient
	// Exploitability is the most that player 2 can raise the cost to, less the
	// least that player 1 can lower it to. It is zero at the equilibrium, and
	// +Inf if either has no bound.
	Exploitability float64
	Reason         string     // why Cost or Exploitability is +Inf
	Py, Pz         *mat.Dense // the blocks' value matrices
	PzLin          []float64  // as in a [Solution]; nil unless the game is affine or the policy has offsets
	Sy, Sz         *mat.Dense // the blocks' discounted second moments; with no discount, less the free modes
}

// A Gradient holds the cost's derivatives in each gain. K2 and L2 are nil
// without a player 2.
type Gradient struct {
	K1, L1, K2, L2 *mat.Dense
	// Those in the offsets are nil unless the policy has offsets, or the game a drift or a linear cost.
	Offset1, Offset2 []float64
}

// Evaluate works out policy's cost, gradient and exploitability.
// The policy's setpoint and limits play no part.
func Evaluate(g *Game, policy *control.Policy) (*Evaluation, error) {
	if g.Horizon() > 0 {
		return g.evaluateFinite(policy)
	}
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	result, offsets := new(Evaluation), block.Of(g).Offsets(policy)
	evaluators, inadmissible := g.evaluate(gains, offsets)
	exploitability, unbounded := g.exploitability(gains, offsets, inadmissible == nil)
	result.Exploitability = exploitability
	if reason := cmp.Or(inadmissible, unbounded); reason != nil {
		result.Reason = g.termsWith(policy).Phrase(reason.Error())
	}
	if inadmissible != nil {
		result.Cost = math.Inf(1)
		return result, nil
	}
	slopes := block.Of(g).NewGains()
	var moments [2]*fastmat.Matrix
	var offsetSlopes [2]block.Offsets
	for i, e := range evaluators {
		result.Cost += e.Cost()
		moments[i], offsetSlopes[i] = e.Gradient(slopes[i])
	}
	result.Gradient, result.PzLin = gradientOf(block.Of(g), slopes, offsetSlopes[block.Mean]), evaluators[block.Mean].Linear()
	result.Py, result.Pz = evaluators[block.Deviation].P.Dense(), evaluators[block.Mean].P.Dense()
	result.Sy, result.Sz = moments[block.Deviation].Dense(), moments[block.Mean].Dense()
	return result, nil
}

// gradientOf lays derivatives out as a policy's gains and offsets are.
func gradientOf(pair *block.Pair, slopes [2]block.Gains, offsets block.Offsets) Gradient {
	p := pair.PolicyWith(slopes, offsets)
	return Gradient{p.K1, p.L1, p.K2, p.L2, p.Offset1, p.Offset2}
}

// evaluate evaluates both blocks, or says which has no finite cost.
func (g *Game) evaluate(gains [2]block.Gains, offsets [2]block.Offsets) (values [2]block.Valuation, err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = block.Of(g).Value(i, gains[i], offsets[i])
	}
	return values, err
}

// Cost returns policy's cost in the mean-field limit, or +Inf if it is not admissible.
func Cost(g *Game, policy *control.Policy) (float64, error) {
	return g.cost(policy, 0)
}

// PopulationCost is [Cost] for each of a finite number of like agents, whose
// own noise then reaches their mean:
//
//	(1 − 1/N)·tr(P_y W_y) + tr(P_z (W_z + W_y/N))
func PopulationCost(g *Game, policy *control.Policy, agents int) (float64, error) {
	if agents < 1 {
		return 0, fault.Input("agents is %d, but must be at least 1", agents)
	}
	return g.cost(policy, 1/float64(agents))
}

// cost takes each agent's share of the mean.
func (g *Game) cost(policy *control.Policy, share float64) (float64, error) {
	if g.Horizon() > 0 {
		return g.finiteCost(policy, share)
	}
	s := block.BorrowSolver(block.Of(g).Blocks[block.Deviation])
	defer s.Release()
	gains := s.Gains
	if err := block.Of(g).LoadGains(gains, policy); err != nil {
		return 0, err
	}
	y, z := block.Of(g).Priced(block.Deviation, gains[block.Deviation]), block.Of(g).Priced(block.Mean, gains[block.Mean])
	e := s.Evaluator(z)
	if !e.Evaluate(gains[block.Mean]) {
		return math.Inf(1), nil
	}
	mean := e.With(block.Of(g).Offsets(policy)[block.Mean])
	cost := mean.Cost() + share*e.Cost(y.W)
	if share == 1 {
		return cost, nil // a lone agent is its own mean
	}
	e.Use(y)
	if !e.Evaluate(gains[block.Deviation]) {
		return math.Inf(1), nil
	}
	return cost + (1-share)*e.Cost(y.W), nil
}

func (g *Game) exploitability(gains [2]block.Gains, offsets [2]block.Offsets, admissible bool) (float64, error) {
	total := 0.0
	for i, b := range block.Of(g).Blocks {
		if b.W.MaxAbs() == 0 && !offsets[i].Given() {
			continue // nothing moves this block, so no gain changes its cost
		}
		for p := range block.Player(2) {
			_, best, err := block.Of(g).Respond(i, p, gains[i], offsets[i])
			// A negative value means that player 2 pays to stabilise what player 1
			// does not. Left as it is, the loop costs without bound.
			if err == nil && p == block.Player2 && !admissible && !best.Nonnegative() {
				err = b.NoResponse(p)
			}
			if err != nil {
				return math.Inf(1), err
			}
			total += p.Sign() * best.Cost()
		}
	}
	return max(total, 0), nil
}

var setpointKeys = document.TableOf[control.Setpoint]()

// BestResponse returns policy with the gains and offset of player 1 or 2 replaced by its
// best admissible response to the other's. If there is none, the error matches
// [ErrNoSolution].
func BestResponse(g *Game, policy *control.Policy, player int) (*control.Policy, error) {
	if _, _, m2 := g.Sizes(); player != 1 && (player != 2 || m2 == 0) {
		return nil, fault.Input("the game has no player %d", player)
	}
	if g.Horizon() > 0 {
		return g.finiteResponse(policy, block.Player(player-1))
	}
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	var best [2]block.Valuation
	for i, offsets := range block.Of(g).Offsets(policy) {
		gains[i], best[i], err = block.Of(g).Respond(i, block.Player(player-1), gains[i], offsets)
		if err != nil {
			return nil, g.reword(err)
		}
	}
	response := block.Of(g).PolicyWith(gains, best[block.Mean].Offsets)
	response.Setpoint = policy.Setpoint
	setpointKeys.Unshare(&response.Setpoint)
	return response, nil
}
