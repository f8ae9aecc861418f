package loop

import (
	"cmp"
	"math"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
)

// An activeLaw is a policy that has been checked and made ready, off the loop.
type activeLaw struct {
	policy         control.Policy
	feedback       *law.Feedback // unlike a control.Controller, it allocates nothing to refuse a state
	states, inputs int
	xRef, safe     []float64 // safe is one agent's safe output
	swaps          uint32
	moved          bool // feedback holds a frame's reference, not the policy's
}

// newLaw takes a valid policy.
func newLaw(p control.Policy, config *Config) (*activeLaw, error) {
	if err := p.Check(control.Allow{Unstable: config.AllowUnstable, FreeModes: config.AllowFreeModes}); err != nil {
		return nil, err
	}
	// The caller may go on to edit its policy.
	p.Setpoint = p.CopySetpoint()
	states, inputs, _ := p.Dims()
	xRef, safe := make([]float64, states), make([]float64, inputs)
	copy(xRef, p.XRef)
	copy(safe, p.URef)
	copy(safe, config.SafeOutput)
	if p.Clamp(safe) && config.SafeOutput != nil {
		return nil, fault.Input("the safe output %v is outside the policy's limits", config.SafeOutput)
	}
	feedback := law.NewFeedback(p.K1, p.L1, p.XRef, p.URef, p.UMin, p.UMax)
	return &activeLaw{policy: p, feedback: feedback, states: states, inputs: inputs, xRef: xRef, safe: safe}, nil
}

// successor makes the law that replaces l, unless the change could surprise the machine.
func (l *activeLaw) successor(p control.Policy, config *Config) (*activeLaw, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	old := &l.policy
	states, inputs, _ := p.Dims()
	switch {
	case states != l.states || inputs != l.inputs:
		return nil, fault.Input("it has %d states and %d inputs, but the running policy has %d and %d", states, inputs, l.states, l.inputs)
	case math.Abs(p.Dt-old.Dt) > 1e-9*old.Dt:
		return nil, fault.Input("it changes dt from %v to %v", old.Dt, p.Dt)
	}
	err := cmp.Or(dropped("x_ref", old.XRef, p.XRef), dropped("u_ref", old.URef, p.URef), dropped("u_min", old.UMin, p.UMin), dropped("u_max", old.UMax, p.UMax))
	if err != nil {
		return nil, err
	}
	if p.Plant == nil {
		// The machine is still the same, so the last known plant judges the new gains.
		p.Plant, p.K2, p.L2 = old.Plant, nil, nil
		p.FreeModes = cmp.Or(p.FreeModes, old.FreeModes)
	}
	next, err := newLaw(p, config)
	if err == nil {
		next.swaps = l.swaps + 1
	}
	return next, err
}

func dropped(name string, old, next []float64) error {
	for i, v := range old {
		if !math.IsInf(v, 0) && (next == nil || math.IsInf(next[i], 0)) {
			return fault.Input("it drops %s, which the running policy sets", name)
		}
	}
	return nil
}

// apply computes the inputs for r.
func (l *activeLaw) apply(u []float64, r *wire.Request) law.Outcome {
	if r.Reference != nil {
		l.feedback.SetReference(r.Reference, nil)
	} else if l.moved {
		l.feedback.SetReference(l.xRef, nil)
	}
	l.moved = r.Reference != nil
	mean := r.Mean
	if mean == nil {
		mean = l.feedback.Mean(r.X)
	}
	return l.feedback.StepAround(u, r.X, mean)
}
