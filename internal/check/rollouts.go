package check

import "github.com/mflq/mflq/internal/fault"

const (
	// MaxPath bounds a rollout's steps times its states, so that a worker's noise takes at most 512 MiB.
	MaxPath = 1 << 23
	// MaxRecorded bounds the numbers in a trajectory or a batch, to 2 GiB.
	MaxRecorded = 1 << 28
)

// Horizon refuses a number of steps that is not positive, or is past MaxPath.
func Horizon(name string, steps, states int) error {
	if steps < 1 || steps > MaxPath/states {
		return fault.Input("%s is %d, but must be from 1 to %d for a game of this size", name, steps, MaxPath/states)
	}
	return nil
}

// Batch refuses rollouts whose gains and results are more than MaxRecorded numbers. Inputs counts both players'.
func Batch(rollouts, states, inputs int, moments bool) error {
	each := 2 + 2*inputs*states // a seed, a cost, and the gains of both blocks
	if moments {
		each += 2 * states * states
	}
	if most := MaxRecorded / each; rollouts > most {
		return fault.Input("a batch of %d rollouts is too many for a game of this size, whose limit is %d; split it", rollouts, most)
	}
	return nil
}
