// Package learn finds a game's equilibrium from an environment's steps.
//
// It works in rounds, each twice as long as the last. A round explores (explorer.go) under a policy that
// holds the last fit, with a dither that suits it (dither.go). The latest rounds are then fitted, and the
// equilibria of plants drawn from the fit's uncertainty bound the error (estimate.go, linearity.go, verdict.go).
package learn

import (
	"cmp"
	"context"
	"math"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

const (
	// DefaultSamples is the most that a run takes unless told.
	DefaultSamples = 1_000_000
	// Without a tolerance, a run aims for a bound of defaultAim, and has converged with one of defaultTolerance.
	defaultAim, defaultTolerance = 0.01, 0.05

	// The first round has so many steps for each unknown in a row of [A B c], which is enough to tell the noise.
	stepsPerUnknown = 8
	// A fit takes so many rounds. They hold seven eighths of the data, and none of the first, wildest steps.
	keptRounds = 3
	// A policy whose gains are known to within soundBound seldom loses its plant.
	soundBound = 0.2
	// After so many rounds without a fit, it is not for want of samples.
	mostFailures = 5
	// mostLength is the longest episode: several times the longest delay that a fit can find.
	mostLength = 256
)

// Options has the fields of train.LearnOptions, which documents them.
type Options struct {
	Samples              int64
	Tolerance            float64
	Seed                 uint64
	Dither               []float64
	ActionMin, ActionMax []float64
	Progress             func(samples int64)
}

// An Outcome is the estimates that had a solution, of which the last is the answer, and the verdict on that.
type Outcome struct {
	Estimates []*Estimate
	Converged bool
	Reason    string
}

type learner struct {
	*explorer
	Outcome
	placeholder    *game.Game
	dither         *dither
	plan           plan
	rounds         []*round // those to fit
	budget         int64
	budgeted       bool // the budget is the caller's, and so is to be spent
	aim, tolerance float64
	failures       int  // rounds that gave no fit
	sound          bool // the plan's policy is from a sound estimate
	curved         bool // some round has shown that the plant is not linear
}

// Run is train.Learn.
func Run(ctx context.Context, env Environment, spec game.Spec, o Options) (*Outcome, error) {
	l, err := newLearner(env, spec, &o)
	if err != nil {
		return nil, err
	}
	steps := (stepsPerUnknown*(l.n+l.m+1) + l.copies - 1) / l.copies
	for steps = max(steps, shortLength); ; steps *= 2 {
		// The last round takes what the next could not double.
		left := int((l.budget - l.samples) / int64(l.rows()))
		final := left < 2*steps
		if final {
			steps = left
		}
		e, err := l.round(ctx, steps, final)
		if err != nil {
			return nil, err
		}
		settled := e.Bound <= l.aim || e.curved && l.gentlest()
		if final || e.hopeless() || l.failures == mostFailures || settled && !l.budgeted {
			return l.verdict(e)
		}
		l.prepare(e)
	}
}

// gentlest reports whether exploration can keep no nearer to x_ref, so that more samples would not mend a bias.
func (l *learner) gentlest() bool { return l.sound && l.dither.lowest() }

func newLearner(env Environment, spec game.Spec, o *Options) (*learner, error) {
	p, err := newProblem(spec, o)
	if err != nil {
		return nil, err
	}
	l := &learner{
		budget: cmp.Or(o.Samples, DefaultSamples), budgeted: o.Samples > 0,
		aim: cmp.Or(o.Tolerance, defaultAim), tolerance: cmp.Or(o.Tolerance, defaultTolerance),
	}
	if most := int64(check.MaxRecorded / (p.n + p.m)); l.budget > most {
		return nil, fault.Key("samples", "is %d, but at most %d of this size can be kept; give fewer", l.budget, most)
	}
	l.explorer, err = newExplorer(env, p, o)
	if err != nil {
		return nil, err
	}
	// The mean of each copy gives one row a step, and a fit needs more rows than unknowns.
	if least := int64(l.rows() * ((2*(p.n+p.m+1) + l.copies - 1) / l.copies)); l.budget < least {
		return nil, fault.Key("samples", "is %d, but each step takes %d, and a fit of this size needs at least %d; give more samples, or use fewer agents", l.budget, l.rows(), least)
	}
	l.dither = newDither(p, o.Dither, l.x)
	l.plan = plan{dither: l.dither.deviations, length: shortLength}
	l.placeholder, err = p.placeholder(l.agents)
	return l, err
}

// round explores, and returns the estimate that follows. It takes a closer look at one that may be the last.
func (l *learner) round(ctx context.Context, steps int, final bool) (*Estimate, error) {
	r, err := l.explore(ctx, l.plan, steps)
	if err != nil {
		return nil, err
	}
	l.rounds = append(l.rounds[max(len(l.rounds)+1-keptRounds, 0):], r)
	e, err := estimate(ctx, l.placeholder, episodesOf(l.rounds, short, long, gentle))
	if err != nil {
		return nil, err
	}
	e.Samples = l.samples
	if e.Fit == nil {
		l.failures++
	}
	if e.Solution != nil {
		l.Estimates = append(l.Estimates, e)
	}
	if e.accepted() {
		err = e.measure(ctx, roughDraws)
	}
	closely := e.accepted() && (final || !l.budgeted && (e.Bound <= l.aim || l.gentlest()))
	if err == nil && closely {
		err = e.measure(ctx, closeDraws)
	}
	e.sound = e.Bound <= soundBound
	if err == nil && !math.IsInf(e.Bound, 1) {
		err = l.checkLinearity(ctx, e, closely)
	}
	return e, err
}

// prepare plans the next round.
func (l *learner) prepare(e *Estimate) {
	last := l.rounds[len(l.rounds)-1]
	if last.diverged {
		l.plan.length = max(l.plan.length/2, shortLength)
	} else {
		l.plan.length = min(2*l.plan.length, mostLength)
	}
	if e.Fit == nil {
		// A policy with huge gains, as for a mode that the inputs hardly reach, drowns the dither.
		if l.plan.policy != nil {
			l.plan.policy, l.sound, l.rounds = nil, false, nil
		}
		return
	}
	// Steps beyond the linear range would spoil the next fits too. Under a sound policy, the dither took them there.
	if noisier := l.dither.noisier(last, e.Fit.Game); e.Bound > l.aim && (noisier || e.curved) {
		l.rounds = nil
		if l.sound {
			l.dither.retreat()
			return
		}
	} else {
		l.dither.adapt(last, e.Fit.Game, e.Bound > l.aim)
	}
	if policy := stabiliser(e.Fit.Game); policy != nil {
		l.plan.policy, l.sound = policy, e.sound
	}
}
