package control

import (
	"math"

	"github.com/mflq/mflq/internal/fault"
)

// A Setpoint is player 1's operating point and input limits. A nil reference is
// zero and a nil limit is none; a single entry of a limit may be infinite.
type Setpoint struct {
	XRef       []float64 // where the population's mean should be
	URef       []float64 // the input that holds it there
	UMin, UMax []float64
}

// Validate checks s against the number of states and of player 1's inputs.
func (s Setpoint) Validate(states, inputs int) error {
	for _, part := range []struct {
		name      string
		values    []float64
		size      int
		of        string
		unbounded float64
	}{
		{"x_ref", s.XRef, states, "states", 0},
		{"u_ref", s.URef, inputs, "inputs", 0},
		{"u_min", s.UMin, inputs, "inputs", math.Inf(-1)},
		{"u_max", s.UMax, inputs, "inputs", math.Inf(1)},
	} {
		if part.values != nil && len(part.values) != part.size {
			return fault.Input("%s has %d entries, but there are %d %s", part.name, len(part.values), part.size, part.of)
		}
		for i, v := range part.values {
			if !finite(v) && v != part.unbounded {
				return fault.Input("%s is not finite: entry %d is %v", part.name, i+1, v)
			}
		}
	}
	for i := range min(len(s.UMin), len(s.UMax)) {
		if s.UMin[i] > s.UMax[i] {
			return fault.Input("u_min is above u_max: entry %d is %v against %v", i+1, s.UMin[i], s.UMax[i])
		}
	}
	return nil
}

// CheckLimits refuses a valid setpoint whose u_ref is outside its limits, as the
// law could then never hold x_ref. A file with that fault opens, so that it can be mended.
func (s Setpoint) CheckLimits() error {
	for i, u := range s.URef {
		if s.UMin != nil && u < s.UMin[i] {
			return fault.Input("u_ref is below u_min: entry %d is %v against %v, so the input could never hold x_ref", i+1, u, s.UMin[i])
		}
		if s.UMax != nil && u > s.UMax[i] {
			return fault.Input("u_ref is above u_max: entry %d is %v against %v, so the input could never hold x_ref", i+1, u, s.UMax[i])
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

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
