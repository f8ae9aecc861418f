package facade

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// agentWeights reads each agent's own Q, if they are given.
func agentWeights(v *bridge.Value, g *game.Game, agents int) (weights []*mat.Dense) {
	if !v.Given() {
		return nil
	}
	if agents == 0 {
		v.Refuse("needs a number of agents")
	}
	n, _, _ := g.Sizes()
	for q := range slices.Chunk(slices.Clone(v.Shaped(agents, n, n)), n*n) {
		weights = append(weights, mat.NewDense(n, n, q))
	}
	return weights
}

type run struct {
	*sim.Run
	game       *game.Game
	divergence error
}

func (r run) Part(name string) any {
	n, m1, m2 := r.game.Sizes()
	switch name {
	case "x":
		return shaped(r.X, r.Steps+1, r.Agents, n)
	case "xbar":
		return shaped(r.Mean, r.Steps+1, n)
	case "u1":
		return shaped(r.U1, r.Steps, r.Agents, m1)
	case "u2":
		return shaped(r.U2, r.Steps, r.Agents, m2)
	case "y":
		return r.table(r.Y, r.Steps+1)
	case "bias":
		return r.table(r.Bias, r.Steps)
	case "x_hat":
		return r.table(r.XHat, r.Steps)
	case "bias_hat":
		return r.table(r.BiasHat, r.Steps)
	case "status":
		codes := make([]float64, len(r.Status))
		for i, status := range r.Status {
			codes[i] = float64(status)
		}
		return shaped(codes, r.Steps, r.Agents)
	case "states", "inputs":
		return heldGame{r.game}.Part(name)
	case "divergence":
		return r.divergence
	}
	return bridge.Field(r.Run, name)
}

// table returns entries as (step, agent, entry).
func (r run) table(entries []float64, steps int) any {
	return shaped(entries, steps, r.Agents, len(entries)/(steps*r.Agents))
}

// shaped returns entries as an array, or None if there are none.
func shaped(entries []float64, shape ...int) any {
	if len(entries) == 0 {
		return nil
	}
	return bridge.Array{Shape: shape, Data: entries}
}

// Simulate runs a policy on a game's dynamics.
func Simulate(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p := gameOf(a.Get("game")), policyOf(a.Get("policy"))
		s := *bridge.Decode[sim.Scenario](scenarioKeys, a.Get("options").Members())
		s.Steps = cmp.Or(s.Steps, g.Horizon(), sim.DefaultSteps)
		s.AgentQ = agentWeights(a.Get("agent_Q"), g, s.Agents)
		n, _, _ := g.Sizes()
		s.Start = slices.Clone(reference(a.Get("start"), n, "states"))
		if columns := g.Spec().Bias; columns != nil {
			s.Bias = slices.Clone(reference(a.Get("bias"), columns.RawMatrix().Cols, "loads"))
		} else if a.Get("bias").Given() {
			s.Bias = []float64{0} // for Simulate to refuse
		}
		switch adversary := a.Get("adversary"); {
		case adversary.Rank() < 0:
			s.Adversary = sim.Adversary(adversary.Text())
		default:
			_, _, m2 := g.Sizes()
			s.Signal = slices.Clone(series(adversary, s.Steps, max(s.Agents, 1), m2))
		}
		return bridge.Run(false, a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			s.Progress = func(done, total int) { c.Report(int64(done), int64(total)) }
			r, err := sim.Simulate(c, g, p, s)
			if r == nil {
				return nil, err
			}
			return run{r, g, err}, nil
		})
	})
}

// series views an array of (step, agent, entry), or of (step, entry) for all agents alike.
func series(v *bridge.Value, steps, agents, width int) []float64 {
	shape := []int{steps, agents, width}
	switch {
	case v.Rank() == 2:
		shape = []int{steps, width}
	case v.Rank() == 1 && width == 1:
		shape = []int{steps}
	}
	return v.Shaped(shape...)
}

type simulator struct {
	*sim.Linear
	game *game.Game
}

// NewSimulator makes the batched simulator of a game.
func NewSimulator(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g := gameOf(a.Get("game"))
		options := *bridge.Decode[sim.Options](simulatorKeys, a.Get("options").Members())
		options.AgentQ = agentWeights(a.Get("agent_Q"), g, options.Agents)
		return bridge.Finish(brief(g), func() (any, error) {
			s, err := sim.New(g, options)
			return simulator{s, g}, err
		})
	})
}

// Rollouts runs a batch, and returns its costs and second moments.
func Rollouts(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		s := bridge.As[simulator](a.Get("simulator").Handle())
		n, m1, m2 := s.game.Sizes()
		b := &sim.Batch{Gamma: a.Get("gamma").Positive(), Horizon: a.Get("horizon").Count(), Moments: a.Get("moments").Flag()}
		count := a.Get("seeds").Size()
		if err := check.Batch(count, n, m1+m2, b.Moments); err != nil {
			return nil, err
		}
		b.Seeds = a.Get("seeds").Seeds()
		gains := func(name string, inputs int) []float64 {
			if v := a.Get(name); v.Given() || name == "K1" || name == "L1" {
				return slices.Clone(v.Shaped(count, inputs, n))
			}
			return make([]float64, count*inputs*n)
		}
		b.K1, b.L1, b.K2, b.L2 = gains("K1", m1), gains("L1", m1), gains("K2", m2), gains("L2", m2)
		offsets := func(name string, inputs int) []float64 {
			if v := a.Get(name); v.Given() {
				return slices.Clone(v.Shaped(count, inputs))
			}
			return nil
		}
		b.Offset1, b.Offset2 = offsets("offset1", m1), offsets("offset2", m2)
		return bridge.Run(false, nil, func(c *bridge.Call) (any, error) {
			out, err := s.Rollouts(c, b)
			if err != nil {
				return nil, err
			}
			return []any{out.Cost, shaped(out.Sy, count, n, n), shaped(out.Sz, count, n, n)}, nil
		})
	})
}
