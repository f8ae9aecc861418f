package game

import (
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A Game is a checked [Spec]. It never changes, so goroutines may share it.
type Game struct {
	blocks
	given     Spec
	discrete  *Spec         // in discrete time, and otherwise as given; often given itself
	plant     control.Plant // of the discrete spec
	gamma     float64
	meanField bool
	perStep   bool
}

// blocks lets the module's own packages call block.Of on a game.
type blocks = block.Holder

// New checks spec and copies it into a game. Its errors match [ErrInput].
func New(spec Spec) (*Game, error) {
	g, err := build(&spec)
	if err == nil {
		err = spec.CheckLimits()
	}
	if err != nil {
		return nil, spec.terms().Reword(err)
	}
	return g, nil
}

// build is New for a stored game, which must open whatever its setpoint.
func build(spec *Spec) (*Game, error) {
	g := &Game{given: *spec, gamma: spec.discount()}
	if err := g.given.validate(); err != nil {
		return nil, err
	}
	if spec.Horizon > 0 {
		return buildFinite(g)
	}
	keys.Unshare(&g.given)
	g.discrete = &g.given
	if spec.Continuous {
		g.discrete = new(g.given)
		if err := g.discrete.discretise(); err != nil {
			return nil, err
		}
	}
	s := g.discrete
	g.meanField = check.Largest(s.ABar, s.B1Bar, s.B2Bar, s.QBar, s.R1Bar, s.R2Bar, s.S1Bar, s.S2Bar) > 0
	g.perStep = g.gamma == 1 && (check.Largest(s.NoiseCov, s.NoiseCovCommon) > 0 || s.affine())
	if err := g.split(); err != nil {
		return nil, err
	}
	return g, nil
}

// Spec returns a copy of what the game was made from.
func (g *Game) Spec() Spec { return g.given.clone() }

// Discrete returns a copy of the game in discrete time, with every default
// filled in. Only player 2's matrices, if it is absent, the cross and affine terms, the setpoint, the sensing and the states' limits may be nil.
func (g *Game) Discrete() Spec {
	s := g.discrete.clone()
	s.Gamma, s.DiscountRate = g.gamma, 0
	keys.Fill(&s)
	return s
}

// Sizes returns the number of states, and of each player's inputs.
func (g *Game) Sizes() (n, m1, m2 int) { return block.Of(g).Sizes() }

// Gamma returns the discount.
func (g *Game) Gamma() float64 { return g.gamma }

// Horizon returns the number of steps after which the game ends, or zero if it never does.
func (g *Game) Horizon() int { return g.given.Horizon }

// MeanField reports whether any barred term is nonzero. If none is, the blocks
// differ only in their covariances, and have the same equilibrium.
func (g *Game) MeanField() bool { return g.meanField }

// PerStep reports whether the game's cost is an average per step, as it is
// without a discount or a horizon if there is noise, a drift or a linear cost. Otherwise the cost is a total.
func (g *Game) PerStep() bool { return g.perStep }

// CheckLimits is [control.Setpoint.CheckLimits] for the game's setpoint. Only a game from a file's keys can fail it.
func (g *Game) CheckLimits() error { return g.reword(g.given.CheckLimits()) }

// Names returns a copy of the names of the states and of player 1's inputs.
func (g *Game) Names() control.Names {
	return control.Names{StateNames: slices.Clone(g.given.StateNames), InputNames: slices.Clone(g.given.InputNames)}
}

// reword puts err in the game's own terms.
func (g *Game) reword(err error) error {
	return block.Of(g).Terms.Reword(err)
}

// termsWith returns the words for messages about a valid policy in the game. Two gains make two blocks of any game.
func (g *Game) termsWith(policy *control.Policy) fault.Terms {
	terms := block.Of(g).Terms
	terms.Plain = terms.Plain && policy.Plain()
	return terms
}
