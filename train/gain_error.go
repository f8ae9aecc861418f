package train

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
)

// GainErrors holds ‖K − K*‖/‖K*‖, over all four gains. It is NaN for gains that were not kept.
type GainErrors struct {
	Iterates []float64 // one for each record of the history
	// Policy is that of the result's policy, which on samples is an average of iterates.
	Policy float64
	// Exact says that K* is the game's equilibrium. If the game has none, or did
	// not supply the dynamics, K* is the result's policy.
	Exact bool
}

// GainErrors solves the game, and measures the course of training against that.
func (r *Result) GainErrors() (e GainErrors) {
	pair := block.Of(r.game)
	flatten := func(policy *control.Policy) []float64 {
		gains, err := pair.Gains(policy)
		if err != nil {
			return nil
		}
		return block.Flatten(nil, gains)
	}
	reached := flatten(r.Policy)
	target := reached
	if !r.modelFree {
		if solution, err := game.Solve(r.game); err == nil {
			target, e.Exact = flatten(solution.Policy), true
		}
	}
	size := cmp.Or(floats.Norm(target, 2), 1)
	relative := func(flat []float64) float64 {
		if flat == nil || target == nil {
			return math.NaN()
		}
		if !r.modelFree {
			gains := pair.Unflatten(flat)
			pair.DropFree(gains)
			flat = block.Flatten(nil, gains)
		}
		return floats.Distance(flat, target, 2) / size
	}
	for _, record := range r.history.records {
		e.Iterates = append(e.Iterates, relative(record.Gains))
	}
	e.Policy = relative(reached)
	return e
}
