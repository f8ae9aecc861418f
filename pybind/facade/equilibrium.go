package facade

import (
	"fmt"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
)

type solution struct {
	*game.Solution
	brief    bool
	warnings []any
}

func (s solution) Part(name string) any {
	switch name {
	case "policy":
		return bridge.Opaque{Value: heldPolicy{s.Policy}}
	case "Py": // a sweep reads these of every solution, which reflection would slow
		return s.Py
	case "Pz":
		return s.Pz
	case "cost":
		return s.Cost
	case "warnings":
		return s.warnings
	case "certificate":
		return bridge.Aside(s.brief, func() (any, error) { return s.Certificate(), nil })
	}
	return bridge.Field(s.Solution, name)
}

// Solve finds a game's saddle point.
func Solve(args bridge.Address) (bridge.Handle, error) {
	return onGame(args, func(g *game.Game) (any, error) {
		s, err := game.Solve(g)
		if err != nil {
			return nil, err
		}
		return solution{s, brief(g), worded(s.Warnings()...)}, nil
	})
}

// SolveAll returns a solution or an error for each of a list of games, and the first warning of each kind.
func SolveAll(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		games, workers, size := bridge.Each(a.Get("games"), gameOf), a.Get("workers").Count(), 0
		quick := true
		for i := range games {
			n, m1, m2 := games[i].Sizes()
			size = max(size, n, m1, m2)
			quick = quick && brief(games[i])
		}
		return bridge.Run(quick, a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			answers := make([]any, len(games))
			var warnings []error
			err := c.InParts(len(games), 3*size, func(from, to int) error {
				solutions, errs := game.SolveAll(c, games[from:to], workers)
				for i, s := range solutions {
					answers[from+i] = errs[i]
					if errs[i] == nil {
						answers[from+i] = bridge.Opaque{Value: solution{s, quick, nil}}
						for _, w := range s.Warnings() {
							if !slices.ContainsFunc(warnings, func(known error) bool { return warningClass(known) == warningClass(w) }) {
								warnings = append(warnings, fmt.Errorf("game %d, and perhaps later ones: %w", from+i, w))
							}
						}
					}
				}
				return nil
			})
			return []any{answers, worded(warnings...)}, err
		})
	})
}

type evaluation struct {
	*game.Evaluation
	game   *game.Game
	policy *control.Policy
}

func (e evaluation) Part(name string) any {
	switch name {
	case "certificate":
		return bridge.Aside(brief(e.game), func() (any, error) { return game.Certify(e.game, e.policy) })
	case "states", "inputs":
		return heldGame{e.game}.Part(name)
	case "gradient":
		return e.slopes("K1", "L1", "K2", "L2")
	case "offset_gradient":
		return e.slopes("offset1", "offset2")
	}
	return bridge.Field(e.Evaluation, name)
}

// slopes returns parts of the gradient, in the shapes of a policy's.
func (e evaluation) slopes(names ...string) (parts []any) {
	g := e.Gradient
	p := &control.Policy{Horizon: e.game.Horizon(), K1: g.K1, L1: g.L1, K2: g.K2, L2: g.L2, Offset1: g.Offset1, Offset2: g.Offset2}
	for _, name := range names {
		parts = append(parts, bridge.Timed(policyKeys, p, name))
	}
	return parts
}

// Evaluate measures a policy in a game.
func Evaluate(args bridge.Address) (bridge.Handle, error) {
	return onPair(args, func(g *game.Game, p *control.Policy) (any, error) {
		e, err := game.Evaluate(g, p)
		return evaluation{e, g, p}, err
	})
}

// Cost returns a policy's cost in the mean-field limit, or for a number of agents.
func Cost(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p, agents := gameOf(a.Get("game")), policyOf(a.Get("policy")), a.Get("agents").Count()
		return bridge.Finish(brief(g), func() (any, error) {
			if agents == 0 {
				return game.Cost(g, p)
			}
			return game.PopulationCost(g, p, agents)
		})
	})
}

// onGame does dense algebra on a game.
func onGame(args bridge.Address, work func(*game.Game) (any, error)) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g := gameOf(a.Get("game"))
		return bridge.Finish(brief(g), func() (any, error) { return work(g) })
	})
}

// onPair does dense algebra on a game and a policy.
func onPair(args bridge.Address, work func(*game.Game, *control.Policy) (any, error)) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p := gameOf(a.Get("game")), policyOf(a.Get("policy"))
		return bridge.Finish(brief(g), func() (any, error) { return work(g, p) })
	})
}
