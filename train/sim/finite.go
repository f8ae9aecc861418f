package sim

import (
	"cmp"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// A timeline is what changes from step to step in a run of a finite game.
type timeline struct {
	laws   [2]block.Laws
	stages []timedStage // one if the game does not vary
	final  timedStage
}

type timedStage struct {
	blocks [2]laneBlock
	scales [2][]float64 // of the noise
}

// prepareFinite is [Scenario.prepare] for a game with a horizon.
func (sc *Scenario) prepareFinite(g *game.Game, policy *control.Policy) (*setup, error) {
	pair := block.Of(g)
	n, m1, m2 := g.Sizes()
	sc.Steps, sc.finite = cmp.Or(sc.Steps, g.Horizon()), true
	switch size := n + m1 + m2; {
	case sc.Steps != g.Horizon():
		return nil, fault.Input("steps is %d, but the game's horizon is %d; leave steps out", sc.Steps, g.Horizon())
	case sc.AgentQ != nil || sc.Bias != nil:
		return nil, fault.Input("agent_Q and bias need a stationary game, but this one has a horizon")
	case m2 == 0 && (sc.Signal != nil || sc.Adversary == WorstCase):
		return nil, errNoAdversary
	case 4*fastmat.BundleSize*size*size*len(pair.Finite.Steps) > MaxRecorded: // two blocks' dynamics and costs, in every lane
		return nil, fault.Key("horizon", "is %d, but a game of this size that varies in time is simulated for at most %d steps", sc.Steps, MaxRecorded/(4*fastmat.BundleSize*size*size))
	}
	s, err := newLinear(g, sc.Options)
	if err == nil && sc.Adversary == WorstCase {
		policy, err = game.BestResponse(g, policy, 2)
	}
	if err != nil {
		return nil, err
	}
	line := new(timeline)
	line.laws, err = pair.Laws(policy)
	if err != nil {
		return nil, err
	}
	for _, laws := range line.laws {
		if m2 > 0 && (sc.Adversary == Silent || sc.Signal != nil) {
			laws.Gains[block.Player2].Zero()
			clear(laws.Offsets[block.Player2])
		}
	}
	limited := slices.ContainsFunc(slices.Concat(policy.UMin, policy.UMax), check.IsFinite)
	if err := sc.complete(s, limited, nil); err != nil {
		return nil, err
	}
	shared := newSetup(s, g, pair.NewGains(), policy.Setpoint, *sc, limited)
	stage := func(blocks [2]*block.Block) (own timedStage) {
		for i, b := range blocks {
			own.blocks[i] = laneBlock{LaneStage: block.NewLaneStage(b), init: s.blocks[i].init, noise: newSource(b.Noise, sc.Noise)}
			own.scales[i] = own.blocks[i].noise.scales(shared.batch(i), 1)
		}
		return own
	}
	for _, blocks := range pair.Finite.Steps {
		line.stages = append(line.stages, stage(blocks))
	}
	line.final, shared.timeline = stage(pair.Finite.Final), line
	return shared, nil
}

// enter takes the dynamics, costs and laws of step t.
func (p *population) enter(t int) {
	stage := &p.timeline.stages[min(t, len(p.timeline.stages)-1)]
	p.blocks, p.scales = &stage.blocks, stage.scales
	for b := range p.kt {
		kt := p.kt[b].Entries()
		p.timeline.laws[b].EachInput(t, p.steps, func(input int, gain []float64, offset *float64, sign float64) {
			for j, v := range gain {
				kt[j*len(p.u)+input] = everyLane(v)
			}
			if offset != nil {
				p.offsets[input] = sign * *offset
			}
		})
	}
}

// finalCost is the agents' mean cost of the last state.
func (p *population) finalCost() float64 {
	p.blocks = &p.timeline.final.blocks
	for _, v := range p.v {
		v.Zero()
	}
	return p.stageCost()
}
