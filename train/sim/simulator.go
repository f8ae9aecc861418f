package sim

import (
	"context"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// ErrInput marks a malformed argument, and ErrNoSolution a run that has no
// finite cost.
var (
	ErrInput      = fault.ErrInput
	ErrNoSolution = fault.ErrNoSolution
)

// Simulator runs rollouts under the laws
//
//	u1 = −K1(x − xbar) − L1·xbar
//	u2 = +K2(x − xbar) + L2·xbar
//
// Equal seeds must give equal noise. Training calls it from one goroutine at a
// time, and passes its error on. It must not keep or change the batch.
type Simulator interface {
	Rollouts(ctx context.Context, batch *Batch) (*Outcome, error)
}

// Batch asks for one rollout for each seed.
type Batch struct {
	// The gains, stacked as (rollout, input, state). K2 and L2 are empty in a
	// game of one player.
	K1, L1, K2, L2 []float64
	// The offsets add to each player's input, and are stacked as (rollout, input). Nil is zero.
	// Training never passes any to a simulator of the caller's.
	Offset1, Offset2 []float64
	Seeds            []uint64
	// Gamma is the discount, which may be lower than the game's.
	Gamma float64
	// Horizon is how many stage costs are summed, from step 0.
	Horizon int
	// Moments is false when Sy and Sz will not be read.
	Moments bool
}

// Outcome holds the results of a Batch, in its order.
type Outcome struct {
	// Cost is Σ γᵗcₜ, averaged over the agents. It is NaN or infinite for a
	// rollout that diverged.
	Cost []float64
	// Sy is Σ γᵗ(x − xbar)(x − xbar)ᵀ, averaged over the agents, and Sz is
	// Σ γᵗ xbar·xbarᵀ, both stacked as (rollout, state, state). A simulator
	// that leaves them nil serves the gradient rule only.
	Sy, Sz []float64
}

// Limits on the size of a request.
const (
	MaxAgents = 10_000_000
	// MaxPath bounds a rollout's steps times its states, to 2²³.
	MaxPath = check.MaxPath
)

func (b *Batch) check(n, m1, m2 int) error {
	for _, gain := range []struct {
		name   string
		stack  []float64
		inputs int
	}{{"K1", b.K1, m1}, {"L1", b.L1, m1}, {"K2", b.K2, m2}, {"L2", b.L2, m2}} {
		if want := len(b.Seeds) * gain.inputs * n; len(gain.stack) != want {
			return fault.Input("%s has %d entries, but %d rollouts of a %d x %d gain need %d", gain.name, len(gain.stack), len(b.Seeds), gain.inputs, n, want)
		}
	}
	for p, offsets := range [2][]float64{b.Offset1, b.Offset2} {
		if inputs := [2]int{m1, m2}[p]; offsets != nil && len(offsets) != len(b.Seeds)*inputs {
			return fault.Input("offset%d has %d entries, but %d rollouts of %d inputs need %d", p+1, len(offsets), len(b.Seeds), inputs, len(b.Seeds)*inputs)
		}
	}
	if !(b.Gamma > 0 && b.Gamma <= 1) {
		return fault.Input("gamma is %v, but must be above 0 and at most 1", b.Gamma)
	}
	return check.Horizon("horizon", b.Horizon, n)
}
