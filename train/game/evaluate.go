package game

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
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
	gains, err := g.Gains(policy)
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
	var slopes [2]Gains
	var moments [2]*mat.Dense
	for i, e := range evaluators {
		b := g.blocks[i]
		result.Cost += e.Cost(b.W)
		sigma := e.Covariance(b.W)
		moments[i], slopes[i] = sigma.Dense(), b.NewGains()
		for p, slope := range slopes[i] {
			slope.MulAdd(slope, 2, e.E(Player(p)), sigma)
		}
	}
	laidOut := g.Policy(slopes)
	result.Gradient = Gradient{laidOut.K1, laidOut.L1, laidOut.K2, laidOut.L2}
	result.Py, result.Pz = evaluators[Deviation].P.Dense(), evaluators[Mean].P.Dense()
	result.Sy, result.Sz = moments[Deviation], moments[Mean]
	return result, nil
}

// evaluate evaluates both blocks, or says which is not admissible.
func (g *Game) evaluate(gains [2]Gains) (evaluators [2]*Evaluator, err error) {
	for i := range g.blocks {
		b := g.priced(i, gains[i])
		evaluators[i] = newCarefulEvaluator(b)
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
	gains, err := g.Gains(policy)
	if err != nil {
		return 0, err
	}
	y, z := g.priced(Deviation, gains[Deviation]), g.priced(Mean, gains[Mean])
	e := newCarefulEvaluator(z)
	if !e.Evaluate(gains[Mean]) {
		return math.Inf(1), nil
	}
	cost := e.Cost(z.W) + share*e.Cost(y.W)
	if share == 1 {
		return cost, nil // a lone agent is its own mean
	}
	if e.Use(y); !e.Evaluate(gains[Deviation]) {
		return math.Inf(1), nil
	}
	return cost + (1-share)*e.Cost(y.W), nil
}

func (g *Game) exploitability(gains [2]Gains, admissible bool) (float64, error) {
	total := 0.0
	for i, b := range g.blocks {
		if b.W.MaxAbs() == 0 {
			continue // nothing moves this block, so no gain changes its cost
		}
		for p := range Player(2) {
			_, best, err := g.respond(i, p, gains[i])
			// A negative value means that player 2 pays to stabilise what player 1
			// does not. Left as it is, the loop costs without bound.
			if err == nil && p == Player2 && !admissible && !best.Nonnegative() {
				err = b.noResponse(p)
			}
			if err != nil {
				return math.Inf(1), err
			}
			total += p.Sign() * best.Cost(b.W)
		}
	}
	return max(total, 0), nil
}

// BestResponse returns policy with the gains of player 1 or 2 replaced by its
// best admissible response to the other's. If there is none, the error matches
// [ErrNoSolution].
func BestResponse(g *Game, policy *control.Policy, player int) (*control.Policy, error) {
	gains, err := g.Gains(policy)
	if err != nil {
		return nil, err
	}
	if _, _, m2 := g.Sizes(); player != 1 && (player != 2 || m2 == 0) {
		return nil, fault.Input("the game has no player %d", player)
	}
	for i := range g.blocks {
		if gains[i], _, err = g.respond(i, Player(player-1), gains[i]); err != nil {
			return nil, err
		}
	}
	response := g.Policy(gains)
	response.Setpoint = policy.CopySetpoint()
	return response, nil
}

// respond solves the regulator problem that p faces against its opponent's gain
// in k. It returns the pair of gains, and their evaluation.
func (g *Game) respond(block int, p Player, k Gains) (Gains, *Evaluator, error) {
	b := g.under(block, k[p.Other()])
	e := newCarefulEvaluator(b)
	response := b.NewGains()
	response[p.Other()].Copy(k[p.Other()])
	e.Hold(p.Other(), response[p.Other()])
	if n, m := b.B[p].Dims(); m > 0 {
		if fastmat.NewRiccati(n, m).Solve(e.P, response[p], e.fHeld, e.sides[p].b, e.stageHeld, b.signedR[p], nil) != nil {
			return Gains{}, nil, b.noResponse(p)
		}
		response[p].Scale(-p.Sign(), response[p])
	}
	if !e.Vary(p, response[p]) || !e.differentiate(p).definite {
		return Gains{}, nil, b.noResponse(p)
	}
	return response, e, nil
}

func (b *Block) noResponse(p Player) error {
	if p == Player1 {
		return fault.NoSolution("player 1 has no best response in the %s block: among admissible gains, its cost has no least value", b.Name)
	}
	return fault.NoSolution("player 2 has no best response in the %s block: it can make the cost unbounded", b.Name)
}
