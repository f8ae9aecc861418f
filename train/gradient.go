package train

import (
	"cmp"
	"context"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/sampled"
	"github.com/mflq/mflq/train/internal/step"
	"github.com/mflq/mflq/train/sim"
)

// GradientOptions says how to sample a gradient. Each field means what it does in [Options].
// Without a Radius or a Horizon, further rollouts find the one that training would use.
type GradientOptions struct {
	Oracle    Oracle `key:"oracle" choices:"mkv,population" help:"the simulator (default mkv)"`
	Simulator sim.Simulator
	Estimator Estimator `key:"estimator" choices:"two-point,one-point" help:"the sampled gradient (default two-point)"`
	Seed      uint64    `key:"seed" help:"the seed of the samples"`
	Samples   int64     `key:"samples" help:"the most simulated steps to allow (default 2e7)"`
	Radius    float64   `key:"radius" help:"the radius of the perturbations (default: as in training)"`
	Horizon   int       `key:"horizon" help:"the steps of a rollout (default: as in training)"`
	Batch     int       `key:"batch" help:"the perturbations for each player (default 1000)"`
	Agents    int       `key:"agents" help:"the number of agents, for the population oracle (default 10)"`
	Workers   int       `key:"workers" help:"the threads that sample (default all cores)"`
}

// defaultGradientBatch brings a small game's two-point estimate within about a tenth.
const defaultGradientBatch = 1000

var gradientKeys = document.TableOf[GradientOptions]()

// Validate reports an option that is out of range, or a combination that has no meaning.
func (o GradientOptions) Validate() error {
	_, err := o.training(nil)
	return err
}

// training returns the options of a run that would take this estimate as its first.
func (o GradientOptions) training(start *control.Policy) (*Options, error) {
	opts := &Options{
		Method: Gradient, Start: start, Oracle: o.Oracle, Simulator: o.Simulator, Estimator: o.Estimator, Seed: o.Seed, Samples: o.Samples,
		Radius: o.Radius, Horizon: o.Horizon, Batch: cmp.Or(o.Batch, defaultGradientBatch), Agents: o.Agents, Workers: o.Workers,
	}
	if o.Simulator == nil {
		opts.Oracle = cmp.Or(o.Oracle, MKV)
	}
	return opts, cmp.Or(gradientKeys.Validate(&o, 0), opts.resolve())
}

// A GradientSample is one estimate of what [game.Evaluate] works out exactly.
type GradientSample struct {
	Gradient game.Gradient
	Cost     float64 // the mean over the perturbed rollouts
	Diverged float64 // the share of the perturbations that were left out, as their rollouts diverged
	Horizon  int
	Samples  int64
}

// SampledGradient estimates the gradient of policy's cost from rollouts, as each step of training does.
// Estimates with different seeds are independent.
func SampledGradient(ctx context.Context, g *game.Game, policy *control.Policy, opts GradientOptions) (*GradientSample, error) {
	if policy == nil {
		return nil, fault.Input("a gradient needs a policy to be taken at")
	}
	if policy.Offset1 != nil || policy.Offset2 != nil || block.Of(g).Affine() {
		return nil, fault.Input("the policy has offset1 or offset2, or the game drift, Q_lin or R1_lin, but a gradient is sampled in the gains alone; leave them out, or evaluate the policy on the model")
	}
	o, err := opts.training(policy)
	if err := cmp.Or(err, checkKeys(g, o)); err != nil {
		return nil, err
	}
	if _, err := block.Of(g).Gains(policy); err != nil {
		return nil, err
	}
	run, err := step.NewRun(ctx, g, o.stepping())
	if err != nil {
		return nil, err
	}
	s, err := sampled.Estimate(run, o.sampling())
	if err != nil {
		return nil, err
	}
	slopes := run.Pair.PolicyWith(s.Gradient, block.Offsets{})
	return &GradientSample{game.Gradient{K1: slopes.K1, L1: slopes.L1, K2: slopes.K2, L2: slopes.L2}, s.Cost, s.Diverged, s.Horizon, s.Samples}, nil
}
