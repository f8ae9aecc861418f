package game

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// An Evaluation is what a policy is worth in a game. If the policy is not
// admissible, its cost is +Inf and the matrices are nil.
type Evaluation struct {
	Cost     float64
	Gradient Gradient
	// Exploitability is the most that player 2 can raise the cost to, less the
	// least that player 1 can lower it to. It is zero at the equilibrium, and
	// +Inf if either has no bound.
	Exploitability float64
	Reason         string     // why Cost or Exploitability is +Inf
	Py, Pz         *mat.Dense // the blocks' value matrices
	Sy, Sz         *mat.Dense // the blocks' discounted second moments; with no discount, less the free modes
}

// A Gradient holds the cost's derivatives in each gain. K2 and L2 are nil
// without a player 2.
type Gradient struct{ K1, L1, K2, L2 *mat.Dense }

// Evaluate works out policy's cost, gradient and exploitability.
// The policy's setpoint and limits play no part.
func Evaluate(g *Game, policy *control.Policy) (*Evaluation, error) {
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	result := new(Evaluation)
	evaluators, inadmissible := g.evaluate(gains)
	exploitability, unbounded := g.exploitability(gains, inadmissible == nil)
	result.Exploitability = exploitability
	if reason := cmp.Or(inadmissible, unbounded); reason != nil {
		result.Reason = reason.Error()
	}
	if inadmissible != nil {
		result.Cost = math.Inf(1)
		return result, nil
	}
	slopes := block.Of(g).NewGains()
	var moments [2]*mat.Dense
	for i, e := range evaluators {
		b := block.Of(g).Blocks[i]
		result.Cost += e.Cost(b.W)
		moments[i] = e.Gradient(slopes[i], b.W).Dense()
	}
	laidOut := block.Of(g).Policy(slopes)
	result.Gradient = Gradient{laidOut.K1, laidOut.L1, laidOut.K2, laidOut.L2}
	result.Py, result.Pz = evaluators[block.Deviation].P.Dense(), evaluators[block.Mean].P.Dense()
	result.Sy, result.Sz = moments[block.Deviation], moments[block.Mean]
	return result, nil
}

// evaluate evaluates both blocks, or says which is not admissible.
func (g *Game) evaluate(gains [2]block.Gains) (evaluators [2]*block.Evaluator, err error) {
	for i := range block.Of(g).Blocks {
		b := block.Of(g).Priced(i, gains[i])
		evaluators[i] = block.NewCarefulEvaluator(b)
		if !evaluators[i].Evaluate(gains[i]) {
			return evaluators, fault.NoSolution("%w", b.NotAdmissible(gains[i]))
		}
	}
	return evaluators, nil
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
	cost := e.Cost(z.W) + share*e.Cost(y.W)
	if share == 1 {
		return cost, nil // a lone agent is its own mean
	}
	e.Use(y)
	if !e.Evaluate(gains[block.Deviation]) {
		return math.Inf(1), nil
	}
	return cost + (1-share)*e.Cost(y.W), nil
}

func (g *Game) exploitability(gains [2]block.Gains, admissible bool) (float64, error) {
	total := 0.0
	for i, b := range block.Of(g).Blocks {
		if b.W.MaxAbs() == 0 {
			continue // nothing moves this block, so no gain changes its cost
		}
		for p := range block.Player(2) {
			_, best, err := g.respond(i, p, gains[i])
			// A negative value means that player 2 pays to stabilise what player 1
			// does not. Left as it is, the loop costs without bound.
			if err == nil && p == block.Player2 && !admissible && !best.Nonnegative() {
				err = b.NoResponse(p)
			}
			if err != nil {
				return math.Inf(1), err
			}
			total += p.Sign() * best.Cost(b.W)
		}
	}
	return max(total, 0), nil
}

var setpointKeys = document.TableOf[control.Setpoint]()

// BestResponse returns policy with the gains of player 1 or 2 replaced by its
// best admissible response to the other's. If there is none, the error matches
// [ErrNoSolution].
func BestResponse(g *Game, policy *control.Policy, player int) (*control.Policy, error) {
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	if _, _, m2 := g.Sizes(); player != 1 && (player != 2 || m2 == 0) {
		return nil, fault.Input("the game has no player %d", player)
	}
	for i := range block.Of(g).Blocks {
		gains[i], _, err = g.respond(i, block.Player(player-1), gains[i])
		if err != nil {
			return nil, err
		}
	}
	response := block.Of(g).Policy(gains)
	response.Setpoint = policy.Setpoint
	setpointKeys.Unshare(&response.Setpoint)
	return response, nil
}

// respond is p's best response in block i, without the free modes that its opponent ignores.
func (g *Game) respond(i int, p block.Player, k block.Gains) (block.Gains, *block.Evaluator, error) {
	return block.Of(g).Under(i, k[p.Other()]).Respond(p, k)
}
