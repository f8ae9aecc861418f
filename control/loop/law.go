package loop

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

const (
	// dtRoundOff is the relative change of dt that a reload takes for none.
	dtRoundOff = 1e-9
	// maxHolds bounds the steps that the memory makes up at once, however long a policy may coast.
	maxHolds = 10_000
	// forever is a timeout that never comes, and that a time.Duration holds.
	forever = 100 * 365 * 24 * time.Hour
)

// An activeLaw is a policy that has been checked and made ready, off the loop.
type activeLaw struct {
	policy     control.Policy
	fleet      *control.Fleet // the loop's alone, once the law has been handed to it
	memory     bool
	xRef, uRef []float64 // the policy's, or zeros
	coast      uint64    // in steps, and maxHolds at most
	timeouts
	swaps uint32
}

// renamed reports whether two lists of names are both given, and differ.
func renamed(old, now []string) bool { return old != nil && now != nil && !slices.Equal(old, now) }

// dims returns the length of one agent's reading, state and input.
func dims(p *control.Policy) (sensors, states, inputs int) {
	states, inputs, _ = p.Dims()
	if p.C == nil {
		return states, states, inputs
	}
	sensors, _ = p.C.Dims()
	return sensors, states, inputs
}

// newLaw takes a valid policy.
func newLaw(p control.Policy, config *Config) (*activeLaw, error) {
	l := &activeLaw{memory: p.HasMemory()}
	l.stale = config.timeout(p.Dt)
	l.takeover = l.stale
	// The seconds in a unit of coast, which counts steps without a dt. Zero is unknown.
	unit := config.period().Seconds()
	if p.Dt > 0 {
		unit = 1
	}
	switch {
	case p.Coast == nil && l.memory && unit > 0:
		p.Coast = new(l.stale.Seconds() / unit)
	case p.Coast != nil && config.Timeout == 0 && unit > 0:
		// A state is up to a period old at the tick that it serves, and coasting starts after that.
		l.stale = max(l.stale, time.Duration(min(*p.Coast*unit, forever.Seconds())*float64(time.Second))+config.period())
		if l.stale < forever {
			l.takeover = l.stale
		}
	}
	var err error
	allow := control.Allow{Unstable: config.AllowUnstable, FreeModes: config.AllowFreeModes}
	options := control.FleetOptions{Agents: config.Agents, Allow: allow, SafeOutput: config.SafeOutput}
	options.Budget = config.budget(p.Dt)
	l.fleet, err = control.NewFleet(&p, options)
	if err != nil {
		return nil, err
	}
	spelled := observer.LawOf(&p)
	l.xRef, l.uRef, l.coast = spelled.XRest, spelled.URest, uint64(min(spelled.Coast, maxHolds))
	// The caller may go on to edit its policy.
	p.Setpoint, p.SensorLimit = dense.CloneVectors(p.Setpoint), slices.Clone(p.SensorLimit)
	p.XMin, p.XMax = slices.Clone(p.XMin), slices.Clone(p.XMax)
	if p.C != nil {
		p.C = mat.DenseCopyOf(p.C)
	}
	l.policy = p
	return l, nil
}

// hold lets steps pass in which the plant kept its last input. Past coast, no estimate would be left.
func (l *activeLaw) hold(steps uint64) {
	if l.memory && steps > l.coast {
		l.fleet.Reset()
		return
	}
	for range min(steps, l.coast) {
		l.fleet.Hold()
	}
}

// successor makes the law that replaces l, unless the change could surprise the machine.
func (l *activeLaw) successor(p control.Policy, config *Config) (*activeLaw, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	old := &l.policy
	states, inputs, _ := p.Dims()
	oldStates, oldInputs, _ := old.Dims()
	switch {
	case states != oldStates || inputs != oldInputs:
		return nil, fault.Input("it has %d states and %d inputs, but the running policy has %d and %d", states, inputs, oldStates, oldInputs)
	case (p.C == nil) != (old.C == nil) || p.C != nil && !mat.Equal(p.C, old.C):
		return nil, fault.Input("it changes the sensors, C, and with them what a frame means; restart the daemon for that")
	case renamed(old.StateNames, p.StateNames) || renamed(old.InputNames, p.InputNames):
		return nil, fault.Input("it changes the names or the order of the states or inputs")
	case math.Abs(p.Dt-old.Dt) > dtRoundOff*old.Dt:
		return nil, fault.Input("it changes dt from %v to %v", old.Dt, p.Dt)
	case old.Lookahead != 0 && p.Lookahead == 0:
		return nil, fault.Input("it drops lookahead, which the running policy sets")
	}
	err := cmp.Or(dropped("x_ref", old.XRef, p.XRef), dropped("u_ref", old.URef, p.URef), dropped("u_min", old.UMin, p.UMin), dropped("u_max", old.UMax, p.UMax),
		dropped("sensor_limit", old.SensorLimit, p.SensorLimit), dropped("x_min", old.XMin, p.XMin), dropped("x_max", old.XMax, p.XMax))
	if err != nil {
		return nil, err
	}
	if p.Plant == nil {
		// The machine is still the same, so the last known plant judges the new gains.
		p.Plant, p.K2, p.L2, p.Offset2 = old.Plant, nil, nil, nil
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
