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
)

// A Result is what training reached.
type Result struct {
	Policy *control.Policy
	// Converged, on the model, means that Policy is a certified saddle point.
	Converged bool
	// Reason says why training stopped, and what Converged rests on.
	Reason     string
	Cost       float64 // +Inf if a fixed step left the admissible set
	Iterations int
	Samples    int64
	Method     Method
	Scheme     Scheme

	game      *game.Game
	history   history
	measured  sync.Once // the history's gradient norms
	sampled   bool
	modelFree bool // the game's dynamics are not those that were learned on
}

// policy lays gains out. A caller's simulator may be nothing like the game's
// dynamics, which then must not pass for the policy's plant.
func (r *Result) policy(gains [2]block.Gains) *control.Policy {
	if r.modelFree {
		policy := block.Of(r.game).Policy(gains)
		policy.Plant, policy.FreeModes = nil, control.FreeModes{}
		return policy
	}
	// A sampled gain on a free mode is noise, whose sign would decide whether the loop is stable.
	for i, b := range block.Of(r.game).Reduced() {
		b.DropFree(gains[i][block.Player1])
		b.DropFree(gains[i][block.Player2])
	}
	return block.Of(r.game).Policy(gains)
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
// If it stops short, the error matches [ErrNotConverged], or [ErrNoSolution] if
// there is no saddle point to reach. Given a budget of iterations or samples,
// it returns what it reached instead, with Converged false. With
// ErrNotConverged, and when ctx ends, the Result holds the history so far.
func Train(ctx context.Context, g *game.Game, opts Options) (*Result, error) {
	r, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	var source oracle
	if r.opts.sampled() {
		source, err = newSampledOracle(r)
	} else {
		model := newModelOracle(r)
		defer model.release()
		if source = model; opts.Start != nil {
			err = model.begin()
		}
	}
	if err != nil {
		return nil, err
	}
	result := &Result{Method: r.opts.Method, Scheme: r.opts.Scheme, Cost: math.NaN(), game: g, sampled: r.opts.sampled(), modelFree: opts.Simulator != nil}
	if err = r.iterate(source); err == nil {
		err = source.finish(result)
	}
	if err != nil && !errors.Is(err, ErrNotConverged) && !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	result.Policy, result.history = result.policy(r.gains), r.history
	if count := len(r.history.records); count > 0 {
		result.Iterations = count - 1
		if last := r.history.records[count-1]; err != nil {
			result.Cost, result.Samples = last.Cost, last.Samples
		}
	}
	switch {
	case err != nil:
		result.Reason = err.Error()
	case !result.Converged && !opts.budgeted():
		err = fault.NotConverged("training did not converge: %s", result.Reason)
	}
	return result, err
}

// A run is the state that a scheme and its oracle share.
type run struct {
	ctx        context.Context
	game       *game.Game
	opts       Options
	gains      [2]block.Gains // the iterate, by block; on the model its learners supply the storage
	leader     block.Player
	lone       bool          // there is no player 2
	projectors [2]*projector // by block; nil without projection
	history    history
	// exact and unsolvable are what refusal found, once it has been called.
	exact      *game.Solution
	unsolvable error
}

func newRun(ctx context.Context, g *game.Game, opts Options) (*run, error) {
	if err := cmp.Or(opts.resolve(), g.CheckLimits()); err != nil {
		return nil, err
	}
	_, _, m2 := g.Sizes()
	r := &run{ctx: ctx, game: g, opts: opts, leader: block.Player(opts.Leader - 1), lone: m2 == 0}
	if r.lone {
		r.leader = block.Player1
	}
	var err error
	for i, b := range block.Of(g).Blocks {
		if opts.Project {
			if r.projectors[i], err = newProjector(b, opts.Zeta); err != nil {
				return nil, err
			}
		}
		if opts.sampled() {
			r.gains[i] = b.NewGains()
		}
	}
	if opts.Start != nil {
		if r.gains, err = block.Of(g).Gains(opts.Start); err != nil {
			return nil, fault.Input("start: %w", err)
		}
	}
	return r, nil
}
