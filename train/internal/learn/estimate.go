package learn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/identify"
	"github.com/mflq/mflq/train/sim"
)

const (
	// A bound is the error of the gains that this share of the plants drawn from the fit stay within. It is more than
	// the 95% that is promised, as the draws are few, and learning stops at the first bound that is low enough.
	coverage = 0.98
	// A verdict rests on closeDraws plants; roughDraws show how learning goes.
	roughDraws, closeDraws = 25, 200
	// leastBound allows for what no fit shows, such as an action's rounding to float32.
	leastBound = 1e-6
)

// An Estimate is a fit, its game's equilibrium, and the evidence for that.
type Estimate struct {
	Samples  int64
	Fit      *identify.Fit  // nil if the data gave none
	Solution *game.Solution // nil if there is no fit, or its game has no saddle point
	// Bound is on the relative error of every gain. It is +Inf if a drawn plant has no saddle point, or the fit was refused.
	Bound float64

	worst    string  // the gain that sets the bound
	unsolved float64 // the share of the drawn plants without a saddle point
	sound    bool    // its policy is likely to hold the plant
	curved   bool    // its own data shows that the plant is not linear
	bias     float64 // what the bound includes for a plant that is not linear
	problem  error   // why the fit was refused, or else why it has no solution
}

// estimate fits a game to episodes and solves it. Data that gives no answer is no error.
func estimate(ctx context.Context, g *game.Game, episodes []*sim.Trajectory) (*Estimate, error) {
	e := &Estimate{Bound: math.Inf(1)}
	if len(episodes) == 0 {
		e.problem = errors.New("no step led to a finite state")
		return e, nil
	}
	e.Fit, e.problem = identify.Episodes(ctx, g, episodes)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if e.Fit != nil {
		var err error
		e.Solution, err = game.Solve(e.Fit.Game)
		e.problem = cmp.Or(e.problem, err)
	}
	// A key that a fit cannot honour is the caller's mistake, which no more data mends.
	if e.Fit == nil && errors.Is(e.problem, fault.ErrInput) && fault.KeyOf(e.problem) != "" {
		return nil, e.problem
	}
	return e, nil
}

func (e *Estimate) accepted() bool { return e.Fit != nil && e.Fit.Refusal == nil }

// measure sets the bound from the equilibria of plants drawn from the fit's uncertainty. There must be a fit.
func (e *Estimate) measure(ctx context.Context, draws int) error {
	type miss struct {
		size float64
		gain string
	}
	var misses []miss
	random, unsolved := rand.New(rand.NewPCG(1, 1)), 0
	for range draws {
		if err := ctx.Err(); err != nil {
			return err
		}
		drawn, err := e.draw(random)
		if err != nil {
			unsolved++
		} else if e.Solution != nil {
			size, gain := GainError(e.Solution.Policy, drawn.Policy)
			misses = append(misses, miss{size, gain})
		}
	}
	e.Bound, e.unsolved = math.Inf(1), float64(unsolved)/float64(draws)
	if len(misses) == draws {
		slices.SortFunc(misses, func(a, b miss) int { return cmp.Compare(a.size, b.size) })
		chosen := misses[int(coverage*float64(draws))]
		e.Bound, e.worst = max(chosen.size, leastBound), chosen.gain
	}
	return nil
}

// draw returns the equilibrium of a plant from the fit's uncertainty. Its delay keeps the
// fit's whole steps, for the gains act on the state that is predicted over those.
func (e *Estimate) draw(random *rand.Rand) (*game.Solution, error) {
	g, err := e.Fit.Draw(random)
	if err == nil && e.Fit.Delay > 0 {
		s, whole := g.Spec(), math.Floor(e.Fit.Delay)
		if math.Floor(s.Delay) != whole {
			s.Delay = e.Fit.Delay
			g, err = game.New(s)
		}
	}
	if err != nil {
		return nil, err
	}
	return game.Solve(g)
}

// GainError returns the largest ‖got − want‖/‖want‖ over the gains, and that gain's name.
func GainError(got, want *control.Policy) (size float64, name string) {
	for i, pair := range [...][2]*mat.Dense{{got.K1, want.K1}, {got.L1, want.L1}, {got.K2, want.K2}, {got.L2, want.L2}} {
		if pair[1] == nil {
			continue
		}
		if own := dense.RelativeError(pair[0], pair[1]); own > size {
			size, name = own, [...]string{"K1", "L1", "K2", "L2"}[i]
		}
	}
	return size, name
}
