package control

import (
	"cmp"
	"math"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A Setpoint is player 1's operating point and input limits. A nil reference is
// zero and a nil limit is none; a single entry of a limit may be infinite.
type Setpoint struct {
	XRef []float64 `key:"x_ref" shape:"states"` // where the population's mean should be
	URef []float64 `key:"u_ref" shape:"inputs"` // the input that holds it there
	UMin []float64 `key:"u_min,lower" shape:"inputs"`
	UMax []float64 `key:"u_max,upper" shape:"inputs"`
}

// Validate checks s against the number of states and of player 1's inputs.
func (s Setpoint) Validate(states, inputs int) error {
	// A controller may call this on every tick, so it does not go through reflection.
	err := cmp.Or(
		check.Vector("x_ref", s.XRef, states, "states", 0),
		check.Vector("u_ref", s.URef, inputs, "inputs", 0),
		check.Vector("u_min", s.UMin, inputs, "inputs", math.Inf(-1)),
		check.Vector("u_max", s.UMax, inputs, "inputs", math.Inf(1)),
	)
	if err != nil {
		return err
	}
	for i := range min(len(s.UMin), len(s.UMax)) {
		if s.UMin[i] > s.UMax[i] {
			return fault.Key("u_min", "is above u_max: %v is %v against %v", fault.Entry("inputs", i), s.UMin[i], s.UMax[i])
		}
	}
	return nil
}

// CheckLimits refuses a valid setpoint whose u_ref is outside its limits, as the
// law could then never hold x_ref. A file with that fault opens, so that it can be mended.
func (s Setpoint) CheckLimits() error {
	for i, u := range s.URef {
		if s.UMin != nil && u < s.UMin[i] {
			return fault.Key("u_ref", "is below u_min: %v is %v against %v, so the input could never hold x_ref", fault.Entry("inputs", i), u, s.UMin[i])
		}
		if s.UMax != nil && u > s.UMax[i] {
			return fault.Key("u_ref", "is above u_max: %v is %v against %v, so the input could never hold x_ref", fault.Entry("inputs", i), u, s.UMax[i])
		}
	}
	return nil
}

// Clamp brings u, one agent's input, within the limits, and reports whether that changed it.
func (s Setpoint) Clamp(u []float64) (changed bool) {
	for i, low := range s.UMin {
		if u[i] < low {
			u[i], changed = low, true
		}
	}
	for i, high := range s.UMax {
		if u[i] > high {
			u[i], changed = high, true
		}
	}
	return changed
}
