package check

import "github.com/mflq/mflq/internal/fault"

const (
	// MaxDeadline is the longest horizon of a game or policy.
	MaxDeadline = 100_000
	// maxStaged bounds the horizon times the squared size, so that one matrix for each step takes at most 256 MiB.
	maxStaged = 1 << 25
)

// Deadline refuses a horizon past the limit. Size is the states and both players' inputs together.
func Deadline(horizon, size int) error {
	if most := min(MaxDeadline, maxStaged/max(size*size, 1)); horizon > most {
		return fault.Key("horizon", "is %d, but the limit is %d at this size; take longer steps, or leave it out for a game without an end", horizon, most)
	}
	return nil
}
