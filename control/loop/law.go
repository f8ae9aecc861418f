package loop

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// dtRoundOff is the relative change of dt that a reload takes for none.
const dtRoundOff = 1e-9

// An activeLaw is a policy that has been checked and made ready, off the loop.
type activeLaw struct {
	policy         control.Policy
	controller     *control.Controller
	gain           float64 // ‖K₁‖∞ + ‖L₁‖∞, which bounds an input by the states
	states, inputs int
	safe           []float64 // one agent's safe output
	swaps          uint32
	moved          bool // the controller holds a frame's reference, not the policy's
}

// newLaw takes a valid policy.
func newLaw(p control.Policy, config *Config) (*activeLaw, error) {
	if err := p.Check(control.Allow{Unstable: config.AllowUnstable, FreeModes: config.AllowFreeModes}); err != nil {
		return nil, err
	}
	controller, err := control.NewController(&p)
	if err != nil {
		return nil, err
	}
	// The caller may go on to edit its policy.
	p.Setpoint = dense.CloneVectors(p.Setpoint)
	states, inputs, _ := p.Dims()
	safe := make([]float64, inputs)
	copy(safe, p.URef)
	copy(safe, config.SafeOutput)
	clamped := p.Clamp(safe)
	if clamped && config.SafeOutput != nil {
		return nil, fault.Input("the safe output %v is outside the policy's limits", config.SafeOutput)
	}
	gain := mat.Norm(p.K1, math.Inf(1)) + mat.Norm(p.L1, math.Inf(1))
	return &activeLaw{policy: p, controller: controller, gain: gain, states: states, inputs: inputs, safe: safe}, nil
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
	case math.Abs(p.Dt-old.Dt) > dtRoundOff*old.Dt:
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
		if check.IsFinite(v) && (next == nil || !check.IsFinite(next[i])) {
			return fault.Input("it drops %s, which the running policy sets", name)
		}
	}
	return nil
}

// admits reports, without a step, whether r is finite and too small to overflow an input. It sees
// the rows through their mean, so huge states that cancel there are left for step to refuse.
func (l *activeLaw) admits(r *wire.Request, rowMean []float64) bool {
	rows := float64(len(r.X) / l.states)
	return check.IsFinite(l.gain * (rows*floats.Norm(rowMean, 1) + floats.Norm(r.Mean, 1) + floats.Norm(r.Reference, 1)))
}

// step computes the inputs for r, whose mean is set.
func (l *activeLaw) step(u []float64, r *wire.Request) error {
	if r.Reference != nil || l.moved {
		l.moved = r.Reference != nil
		if err := l.controller.SetReference(r.Reference, nil); err != nil {
			return err
		}
	}
	return l.controller.StepAround(u, r.X, r.Mean)
}
