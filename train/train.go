package train

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/exact"
	"github.com/mflq/mflq/train/internal/sampled"
	"github.com/mflq/mflq/train/internal/step"
)

// A Result is what training reached.
type Result struct {
	Policy *control.Policy
	// Converged, on the model, means that Policy is a certified saddle point.
	Converged bool
	// Reason says why training stopped, and what Converged rests on.
	Reason string
	// ErrorBound bounds the relative error of every gain that was learned from samples, with 95% confidence.
	// It is +Inf if the samples give no bound, and NaN on the model, where the certificate takes its place.
	ErrorBound float64
	Cost       float64 // +Inf if a fixed step left the admissible set
	Iterations int
	Samples    int64
	Method     Method
	Scheme     Scheme

	game      *game.Game
	history   history
	measured  sync.Once // the history's gradient norms
	sampled   bool
	offsets   block.Offsets // those learned from samples
	modelFree bool          // the game's dynamics are not those that were learned on
}

// policy lays gains out. A caller's simulator may be nothing like the game's
// dynamics, which then must not pass for the policy's plant.
func (r *Result) policy(gains [2]block.Gains) *control.Policy {
	pair := block.Of(r.game)
	if r.modelFree {
		policy := pair.Policy(gains)
		policy.Plant, policy.FreeModes = nil, control.FreeModes{}
		return policy
	}
	pair.DropFree(gains)
	if r.sampled {
		return pair.PolicyWith(gains, r.offsets)
	}
	return pair.Policy(gains)
}

// Warnings lists what the policy's maker should hear, as [control.Policy.Warnings] does.
func (r *Result) Warnings() []error { return block.Of(r.game).Warnings(r.Policy) }

// Certificate tests the policy against the game's model. It is nil if the
// game did not supply the dynamics.
func (r *Result) Certificate() *game.Certificate {
	if r.modelFree {
		return nil
	}
	certificate, err := game.Certify(r.game, r.Policy)
	if err != nil {
		certificate.Reason = err.Error()
	}
	return &certificate
}

// Train learns g's equilibrium.
//
// If it stops short, the error matches [ErrNotConverged], or [ErrNoSolution] if the
// model shows that there is no saddle point to reach. Given a budget of iterations or samples,
// it returns what it reached instead, with Converged false. With
// ErrNotConverged, and when ctx ends, the Result holds the history so far.
func Train(ctx context.Context, g *game.Game, opts Options) (*Result, error) {
	c := calls.Get().(*call)
	c.opts = opts
	result, err := runToVerdict(ctx, g, &c.opts, &c.run)
	*c = call{}
	calls.Put(c)
	terms := block.Of(g).Terms
	if result != nil {
		result.Reason = terms.Phrase(result.Reason)
	}
	return result, terms.Reword(err)
}

// A call is the state of Train while it runs. Allocating it would add a twentieth to a small game's training.
type call struct {
	opts Options
	run  step.Run
}

var calls = sync.Pool{New: func() any { return new(call) }}

func runToVerdict(ctx context.Context, g *game.Game, opts *Options, run *step.Run) (*Result, error) {
	if err := cmp.Or(opts.resolve(), checkKeys(g, opts)); err != nil {
		return nil, err
	}
	if err := run.Reset(ctx, g, opts.stepping()); err != nil {
		return nil, err
	}
	learner, err := newLearner(run, opts)
	if err != nil {
		return nil, err
	}
	defer learner.Release()
	result := &Result{Method: opts.Method, Scheme: opts.Scheme, ErrorBound: math.NaN(), Cost: math.NaN(), game: g, sampled: opts.sampled(), modelFree: opts.Simulator != nil}
	if result.sampled {
		result.ErrorBound = math.Inf(1)
	}
	observe := func(seen step.Observation, final bool) {
		record := result.record(run, seen, final)
		if opts.Progress != nil {
			opts.Progress(*record)
		}
	}
	var verdict step.Verdict
	for err = run.Iterate(learner, observe); err == nil; err = run.Resume(learner, observe) {
		verdict, err = learner.Finish()
		if err != nil || !verdict.Undecided {
			break
		}
	}
	if err == nil && result.sampled && run.Pair.Affine() {
		result.offsets, err = sampled.LearnOffsets(run, opts.sampling(), &verdict)
	}
	if err != nil && !errors.Is(err, ErrNotConverged) && !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	result.Policy, result.Iterations = result.policy(run.Gains), run.Iteration
	if err != nil {
		result.Reason = err.Error()
		return result, err
	}
	result.Converged, result.Reason, result.Cost = verdict.Converged, verdict.Reason, verdict.Cost
	if result.sampled {
		result.ErrorBound, result.Samples = verdict.ErrorBound, verdict.Samples
	}
	if !result.Converged && !opts.budgeted() {
		err = fault.NotConverged("training did not converge: %s", result.Reason)
	}
	return result, err
}

// checkKeys refuses a key of the game that the chosen oracle cannot honour.
func checkKeys(g *game.Game, o *Options) error {
	if o.Simulator != nil {
		if s := g.Spec(); s.HasMemory() || s.Lookahead != 0 {
			return fault.Key(block.Of(g).FleetKey(), "needs a model to predict with, which a simulator of your own does not give; train without it, or identify the plant")
		}
	}
	if o.sampled() && block.Of(g).Widened() {
		return fault.Key("delay", "is fractional, which only training on the model takes")
	}
	if o.Simulator != nil && block.Of(g).Affine() {
		return fault.Input("drift, Q_lin and R1_lin call for offsets, which a simulator of your own cannot be given; train on a built-in oracle, or write them with a state that stays at 1")
	}
	return block.Of(g).Runnable()
}

// newLearner hands the resolved options to the package that reads them.
func newLearner(run *step.Run, o *Options) (step.Learner, error) {
	if !o.sampled() {
		return exact.New(run, o.Tolerance)
	}
	sampling := o.sampling()
	if run.Pair.Affine() {
		sampling.Samples -= sampling.Samples / sampled.OffsetParts
	}
	return sampled.New(run, sampling)
}

func (o *Options) stepping() step.Options {
	return step.Options{
		Method: string(o.Method), Scheme: string(o.Scheme), Leader: block.Player(o.Leader - 1), Project: o.Project, Zeta: o.Zeta,
		Step: o.Step, Start: o.Start, Iterations: o.Iterations, InnerSteps: o.InnerSteps, Budgeted: o.budgeted(),
	}
}

func (o *Options) sampling() sampled.Options {
	return sampled.Options{
		Simulator: o.Simulator, Population: o.Oracle == Population, OnePoint: o.Estimator == OnePoint, Seed: o.Seed,
		Samples: cmp.Or(o.Samples, DefaultSamples), Radius: o.Radius, Horizon: o.Horizon, Batch: o.Batch, Agents: o.Agents, Workers: o.Workers,
	}
}
