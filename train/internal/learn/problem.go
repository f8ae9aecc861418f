package learn

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// A problem is a game without its dynamics.
type problem struct {
	blank    game.Spec // with zeros for them
	n, m1, m int       // states, player 1's inputs, and both players'
	// actions has the rest point and the limits of both players' inputs, with nothing nil.
	actions control.Setpoint
}

var gameKeys = document.TableOf[game.Spec]()

// fittedKeys are those of a game that the environment's steps determine.
var fittedKeys = []string{"A", "B1", "B2", "A_bar", "B1_bar", "B2_bar", "noise_cov", "noise_cov_common", "continuous"}

// WithoutDynamics is train.WithoutDynamics.
func WithoutDynamics(g *game.Game) game.Spec {
	s, discrete := g.Spec(), g.Discrete()
	s.Bias, s.BiasBar = discrete.Bias, discrete.BiasBar
	for _, name := range fittedKeys {
		gameKeys.Lookup(name).Field(&s).SetZero()
	}
	return s
}

func newProblem(spec game.Spec, o *Options) (*problem, error) {
	if spec.Horizon != 0 {
		return nil, fault.Finite("game")
	}
	for key := range gameKeys.Given(&spec) {
		switch {
		case slices.Contains(fittedKeys, key.Name):
			return nil, fault.Key(key.Name, "belongs to the dynamics, which learn takes from the environment; leave it out")
		case slices.Contains([]string{"drift", "Q_lin", "R1_lin", "horizon"}, key.Name):
			return nil, fault.Key(key.Name, "calls for more than the steady gains that learn finds and bounds; learn without it, add it to the fitted game, and solve that")
		case key.Name == "C":
			return nil, fault.Key("C", "needs a model of the states behind the readings; let the environment show its whole state, or use identify with a given A")
		}
	}
	if spec.Q == nil || spec.R1 == nil {
		return nil, fault.Input("learn needs Q and R1, which give the sizes")
	}
	p := &problem{n: spec.Q.RawMatrix().Rows, m1: spec.R1.RawMatrix().Rows}
	spec.A, spec.B1, p.m = mat.NewDense(p.n, p.n, nil), mat.NewDense(p.n, p.m1, nil), p.m1
	if spec.R2 != nil {
		p.m += spec.R2.RawMatrix().Rows
		spec.B2 = mat.NewDense(p.n, p.m-p.m1, nil)
	}
	_, err := game.New(spec)
	err = cmp.Or(err,
		check.Vector("dither", o.Dither, p.m, "inputs of both players", 0),
		check.Vector("the action's lower bound", o.ActionMin, p.m, "inputs of both players", math.Inf(-1)),
		check.Vector("the action's upper bound", o.ActionMax, p.m, "inputs of both players", math.Inf(1)))
	if err != nil {
		return nil, err
	}
	if o.Dither != nil && slices.Min(o.Dither) <= 0 {
		return nil, fault.Key("dither", "is %v, but must be positive: an input that never moves shows nothing", o.Dither)
	}

	a := &p.actions
	a.XRef, a.URef = padded(spec.XRef, p.n, 0), padded(spec.URef, p.m, 0)
	a.UMin, a.UMax = padded(spec.UMin, p.m, math.Inf(-1)), padded(spec.UMax, p.m, math.Inf(1))
	low, high := padded(o.ActionMin, p.m, math.Inf(-1)), padded(o.ActionMax, p.m, math.Inf(1))
	for j := range p.m {
		a.UMin[j], a.UMax[j] = max(a.UMin[j], low[j]), min(a.UMax[j], high[j])
		if a.UMin[j] >= a.UMax[j] {
			return nil, fault.Input("%v must be at least %v and at most %v, which leaves no room to explore; widen u_min and u_max, or the action's bounds", fault.Nth("input", j), a.UMin[j], a.UMax[j])
		}
	}
	if slices.ContainsFunc(slices.Concat(a.UMin[:p.m1], a.UMax[:p.m1]), check.IsFinite) {
		spec.UMin, spec.UMax = a.UMin[:p.m1], a.UMax[:p.m1]
	}
	// An input that cannot be zero rests, until a fit knows better, in the middle of its range.
	for j, u := range a.URef {
		if given := j < len(spec.URef); !given && (u < a.UMin[j] || u > a.UMax[j]) {
			a.URef[j] = min(max(u, a.UMin[j]), a.UMax[j])
			if middle := (a.UMin[j] + a.UMax[j]) / 2; check.IsFinite(middle) {
				a.URef[j] = middle
			}
		}
	}
	// A u_ref of zero says that the plant may rest at x_ref, which the fit then checks.
	if spec.XRef != nil || slices.ContainsFunc(a.URef[:p.m1], func(u float64) bool { return u != 0 }) {
		spec.URef = a.URef[:p.m1]
	}
	p.blank = spec
	return p, spec.CheckLimits()
}

// padded returns a copy of v, filled up to a length.
func padded(v []float64, length int, fill float64) []float64 {
	return slices.Concat(v, slices.Repeat([]float64{fill}, length-len(v)))
}

// placeholder returns the game to fit. For several agents it has barred dynamics, so that each block
// gets its own fit: a shared one would hide a coupling too weak to show yet, and the error that it brings.
func (p *problem) placeholder(agents int) (*game.Game, error) {
	spec := p.blank
	if agents > 1 {
		spec.ABar = dense.Identity(p.n)
	}
	return game.New(spec)
}

// stabiliser returns the policy to explore a fitted game under, or nil. Player 2 only dithers,
// and there is no discount, under which the best policy may let the plant drift away.
func stabiliser(fitted *game.Game) *control.Policy {
	s := fitted.Spec()
	s.Stray = math.Inf(1)
	if s.Indefinite {
		// Such a cost need have no minimum without player 2, and any stabilising law will do.
		states, inputs, _ := fitted.Sizes()
		s.Q, s.QBar, s.R1, s.R1Bar = dense.Identity(states), nil, dense.Identity(inputs), nil
	}
	alone, err := game.New(game.Spec{
		A: s.A, ABar: s.ABar, B1: s.B1, B1Bar: s.B1Bar, Q: s.Q, QBar: s.QBar, R1: s.R1, R1Bar: s.R1Bar,
		NoiseCov: s.NoiseCov, NoiseCovCommon: s.NoiseCovCommon, Dt: s.Dt, Names: s.Names, Setpoint: s.Setpoint, Sensing: s.Sensing,
	})
	if err != nil {
		return nil
	}
	solution, err := game.Solve(alone)
	if err != nil {
		return nil
	}
	return solution.Policy
}
