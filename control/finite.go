package control

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

var finiteKeys = []string{"horizon", "K1", "L1", "K2", "L2", "offset1", "offset2", "dt", "x_ref", "u_ref", "u_min", "u_max", "states", "inputs"}

// validateFinite refuses the keys that only a stationary policy can honour.
func (p *Policy) validateFinite() error {
	if p.Horizon == 0 {
		return nil
	}
	for k := range policyKeys.Given(p) {
		if !slices.Contains(finiteKeys, k.Name) {
			return fault.Key(k.Name, "needs a stationary policy, but this one has a horizon; leave one of them out")
		}
	}
	return nil
}

// At returns a valid policy's law at step t, which counts from 0 and must be below its horizon.
// The result has no horizon, and shares p's storage. A stationary policy is its own law at every step.
func (p *Policy) At(t int) *Policy {
	if p.Horizon == 0 {
		return p
	}
	step := *p
	step.Horizon = 0
	for _, gain := range [...]**mat.Dense{&step.K1, &step.L1, &step.K2, &step.L2} {
		if rows, _ := dims(*gain); rows > 0 {
			*gain = document.StepOf(*gain, rows/p.Horizon, t)
		}
	}
	for _, offset := range [...]*[]float64{&step.Offset1, &step.Offset2} {
		inputs := len(*offset) / p.Horizon
		*offset = (*offset)[t*inputs:][:inputs]
	}
	return &step
}
