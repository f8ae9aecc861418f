package facade

import (
	"fmt"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/bridge"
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
	case "warnings":
		return s.warnings
	case "certificate":
		return bridge.Aside(s.brief, func() (any, error) { return s.Certificate(), nil })
	}
	return bridge.Record{"Py": s.Py, "Pz": s.Pz, "cost": s.Cost, "free_states": s.FreeStates}[name]
}

// Solve finds a game's saddle point.
func Solve(g bridge.Handle) (bridge.Handle, error) {
	return onGame(g, func(g *game.Game) (any, error) {
		s, err := game.Solve(g)
		if err != nil {
			return nil, err
		}
		return solution{s, brief(g), worded(s.Warnings()...)}, nil
	})
}

// SolveAll returns a solution or an error for each of a list of games, and the first warning of each kind.
func SolveAll(args bridge.Address, progress bridge.Callable) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		handles, workers := a.Get("games").Vector(), a.Get("workers").Count()
		games, size := make([]*game.Game, len(handles)), 0
		for i, h := range handles {
			games[i] = gameOf(bridge.Handle(h))
			n, m1, m2 := games[i].Sizes()
			size = max(size, n, m1, m2)
		}
		return bridge.Run(false, progress, func(c *bridge.Call) (any, error) {
			answers := make([]any, len(games))
			var warnings []error
			err := c.InParts(len(games), 3*size, func(from, to int) error {
				solutions, errs := game.SolveAll(c, games[from:to], workers)
				for i, s := range solutions {
					if answers[from+i] = errs[i]; errs[i] == nil {
						answers[from+i] = bridge.Opaque{Value: solution{s, bridge.Brief(size), nil}}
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
	if name == "certificate" {
		return bridge.Aside(brief(e.game), func() (any, error) { return game.Certify(e.game, e.policy) })
	}
	parts := bridge.Record{
		"cost": e.Cost, "exploitability": e.Exploitability, "reason": e.Reason,
		"gradient": []any{e.Gradient.K1, e.Gradient.L1, e.Gradient.K2, e.Gradient.L2},
		"Py":       e.Py, "Pz": e.Pz, "Sy": e.Sy, "Sz": e.Sz,
	}
	return parts[name]
}

// Evaluate measures a policy in a game.
func Evaluate(g, p bridge.Handle) (bridge.Handle, error) {
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) {
		e, err := game.Evaluate(g, p)
		return evaluation{e, g, p}, err
	})
}

// Cost returns a policy's cost in the mean-field limit, or for a number of agents.
func Cost(g, p bridge.Handle, args bridge.Address) (_ bridge.Handle, err error) {
	defer bridge.Recover(&err)
	agents := bridge.ArgsAt(args).Get("agents").Count()
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) {
		if agents == 0 {
			return game.Cost(g, p)
		}
		return game.PopulationCost(g, p, agents)
	})
}

// onGame does dense algebra on a game.
func onGame(h bridge.Handle, work func(*game.Game) (any, error)) (bridge.Handle, error) {
	return bridge.Do(func() (any, error) {
		g := gameOf(h)
		return bridge.Finish(brief(g), func() (any, error) { return work(g) })
	})
}

// onPair does dense algebra on a game and a policy.
func onPair(g, h bridge.Handle, work func(*game.Game, *control.Policy) (any, error)) (bridge.Handle, error) {
	p := policyOf(h)
	return onGame(g, func(g *game.Game) (any, error) { return work(g, p) })
}
