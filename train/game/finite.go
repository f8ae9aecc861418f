package game

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// MaxHorizon is the longest horizon. Past 18 states and inputs together, the limit is 2²⁵ over their number squared.
const MaxHorizon = check.MaxDeadline

var sensingKeys, planningKeys = document.TableOf[control.Sensing](), document.TableOf[control.Planning]()

// buildFinite is [build] for a game whose given spec is valid, and has a horizon. Each step is checked and split as a stationary game is.
func buildFinite(g *Game) (*Game, error) {
	given := &g.given
	if err := given.checkFinite(); err != nil {
		return nil, err
	}
	keys.Unshare(given)
	axes, step, count := keys.Axes(given), *given, 1
	if axes != nil {
		count = given.Horizon
	}
	step.Horizon, step.QFinal, step.QFinalBar, step.QFinalLin = 0, nil, nil, nil
	g.discrete, g.meanField = new(*given), check.Largest(given.QFinalBar) > 0
	finite := &block.Finite{Horizon: given.Horizon}
	for t := range count {
		for _, axis := range axes {
			axis.Select(&step, given, t)
		}
		stationary, err := build(&step)
		if err != nil && axes != nil {
			err = fault.AtStep(t, err)
		}
		if err != nil {
			return nil, err
		}
		if t == 0 {
			g.blocks = stationary.blocks
		}
		if given.Continuous {
			g.discrete.holdStep(stationary.discrete, t, count)
		}
		g.meanField = g.meanField || stationary.meanField
		finite.Append(block.Of(stationary).Blocks)
	}
	g.discrete.Continuous = false
	finite.MeanField, block.Of(g).Finite = g.meanField, finite
	block.Of(g).Terms = given.terms()
	return g, given.addFinalCost(finite)
}

// checkFinite refuses a horizon past the limit, and the keys that need a stationary game.
func (s *Spec) checkFinite() error {
	const stationary = "needs a stationary game, but this one has a horizon; leave one of them out"
	for k := range sensingKeys.Given(&s.Sensing) {
		return fault.Key(k.Name, stationary)
	}
	for k := range planningKeys.Given(&s.Planning) {
		return fault.Key(k.Name, stationary)
	}
	size := s.A.RawMatrix().Cols + s.B1.RawMatrix().Cols
	if s.B2 != nil {
		size += s.B2.RawMatrix().Cols
	}
	return check.Deadline(s.Horizon, size)
}

// holdStep takes the discrete dynamics of step t, of count.
func (s *Spec) holdStep(held *Spec, t, count int) {
	dynamics := func(s *Spec) []**mat.Dense { return []**mat.Dense{&s.A, &s.B1, &s.B2, &s.ABar, &s.B1Bar, &s.B2Bar} }
	from := dynamics(held)
	for i, all := range dynamics(s) {
		// A barred matrix may be absent at one step and not at the next, so its partner gives the shape.
		if partner := *from[i%3]; partner != nil && t == 0 {
			rows, cols := partner.Dims()
			*all = mat.NewDense(count*rows, cols, nil)
		}
		if own := *from[i]; own != nil {
			document.StepOf(*all, own.RawMatrix().Rows, t).Copy(own)
		}
	}
	if t == 0 {
		s.Drift = nil
	}
	s.Drift = append(s.Drift, held.Drift...)
}

// addFinalCost checks the last state's weights, and gives them to the blocks.
func (s *Spec) addFinalCost(finite *block.Finite) error {
	n := s.A.RawMatrix().Cols
	var weights [2]*fastmat.Matrix
	for i, terms := range [2][]*mat.Dense{{s.QFinal}, {s.QFinal, s.QFinalBar}} {
		weights[i] = symmetricSum(n, terms...)
		if s.Indefinite {
			continue
		}
		if _, err := requireSemidefinite([2]string{"Q_final", "Q_final_bar + Q_final"}[i], weights[i], terms...); err != nil {
			return fault.At([2]string{"Q_final", "Q_final_bar"}[i], offerIndefinite(err))
		}
	}
	finite.End(weights, sum(n, 1, column(s.QFinalLin)))
	return nil
}

func (g *Game) solveFinite() (*Solution, error) {
	finite := block.Of(g).Finite
	laws, values, err := finite.Solve()
	if err != nil {
		return nil, g.reword(err)
	}
	solution := &Solution{game: g, Policy: g.finitePolicy(laws, g.given.Setpoint), Cost: block.TotalCost(values, 0)}
	solution.Py, solution.Pz, solution.PzLin = finiteValues(values, laws)
	return solution, nil
}

func finiteValues(values [2]block.Total, laws [2]block.Laws) (py, pz *mat.Dense, pzLin []float64) {
	if laws[block.Mean].Offsets[block.Player1] != nil {
		pzLin = mat.Col(nil, 0, values[block.Mean].Lin)
	}
	return values[block.Deviation].P.Dense(), values[block.Mean].P.Dense(), pzLin
}

// finitePolicy returns a policy that takes over the laws' storage.
func (g *Game) finitePolicy(laws [2]block.Laws, setpoint control.Setpoint) *control.Policy {
	y, z := laws[block.Deviation], laws[block.Mean]
	return &control.Policy{
		Horizon: g.Horizon(), Dt: g.given.Dt, Names: g.Names(),
		K1: y.Gains[block.Player1], L1: z.Gains[block.Player1], K2: y.Gains[block.Player2], L2: z.Gains[block.Player2],
		Offset1: z.Offsets[block.Player1], Offset2: z.Offsets[block.Player2],
		Setpoint: control.Setpoint{XRef: slices.Clone(setpoint.XRef), URef: slices.Clone(setpoint.URef), UMin: slices.Clone(setpoint.UMin), UMax: slices.Clone(setpoint.UMax)},
	}
}

func (g *Game) finiteResponse(policy *control.Policy, p block.Player) (*control.Policy, error) {
	laws, err := block.Of(g).Laws(policy)
	for i := 0; i < len(laws) && err == nil; i++ {
		laws[i], _, err = block.Of(g).Finite.Respond(i, p, laws[i])
	}
	if err != nil {
		return nil, g.reword(err)
	}
	return g.finitePolicy(laws, policy.Setpoint), nil
}
