package control

import (
	"cmp"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// A Reading is what one step is given. Each slice holds its rows end to end.
type Reading struct {
	// Y has a row of sensor values for each agent. An agent without a reading has a NaN in its row.
	Y []float64
	// IDs tells the agents apart from step to step; nil means their places, from 0. An id that
	// was not in the last step joins, and starts from its measurement. One that is missing has left.
	IDs []int64
	// XRef and URef are one row for all, or a row for each agent, and hold for this step alone.
	// Nil means the policy's. They are for the step at which the input will act.
	XRef, URef []float64
	// Mean, unless it is nil, is the present mean state of a wider population that the rows are part of.
	Mean []float64
}

var (
	// ErrRepeatedID is the error of a reading in which two rows have one id.
	ErrRepeatedID = fault.Input("ids has a repeated entry, but each agent needs its own")
	// ErrNoGoodRow is what [Fleet.Check] says of a reading that would give every agent the safe output.
	ErrNoGoodRow = fault.Input("no row is finite or can coast")
	// ErrNotFinite is the error of a reading whose mean, or reference for all, is not finite.
	ErrNotFinite = fault.Input("xbar, or an x_ref or u_ref for all agents, is not finite")
	// ErrUnstableMean is the error of a reading with a mean, under a policy that is stable only on its rows' own.
	ErrUnstableMean = fault.Input("xbar is given, but agents that each guess the mean's bias would diverge under this policy's barred dynamics; step the whole population together, without xbar")
)

// Check returns the error that [Fleet.Step] would, or [ErrNoGoodRow]. It changes nothing, and allocates
// only if a slice has the wrong length.
func (f *Fleet) Check(r Reading) error {
	agents, err := f.validate(&r)
	if err != nil {
		return err
	}
	changed, err := f.roster.match(r.IDs, agents)
	if err != nil {
		return err
	}
	for i := range agents {
		before := i
		if changed {
			before = f.roster.from[i]
		}
		if observer.Within(law.Row(r.Y, i, f.sizes.Sensors), f.limit) || f.observer != nil && before >= 0 && f.observer.CanCoast(before) {
			return nil
		}
	}
	return ErrNoGoodRow
}

// bare reports whether r has the readings alone.
func (r *Reading) bare() bool { return r.IDs == nil && r.XRef == nil && r.URef == nil && r.Mean == nil }

// asBefore reports whether a step has the last one's agents, by their places.
func (f *Fleet) asBefore(u, y []float64) bool {
	return f.roster.places && len(y) == f.roster.count*f.sizes.Sensors && len(u) == f.roster.count*f.sizes.Inputs
}

// admit checks a step, and seats its agents. If they have changed, it returns each one's row in the last step, or −1.
func (f *Fleet) admit(u []float64, r *Reading) (from []int, err error) {
	agents, err := f.validate(r)
	if err != nil {
		return nil, err
	}
	if len(u) != agents*f.sizes.Inputs {
		return nil, fault.Input("u has %d entries, but must have %d", len(u), agents*f.sizes.Inputs)
	}
	if law.Overlap(u, r.Y) || law.Overlap(u, r.XRef) || law.Overlap(u, r.URef) || law.Overlap(u, r.Mean) {
		return nil, fault.Input("u shares memory with the reading")
	}
	changed, err := f.roster.match(r.IDs, agents)
	if !changed {
		return nil, err
	}
	f.clearStatus()
	f.roster.seat(r.IDs, agents)
	return f.roster.from[:agents], nil
}

// validate returns the number of agents in r.
func (f *Fleet) validate(r *Reading) (int, error) {
	s := &f.sizes
	agents := f.roster.count
	if len(r.Y) != agents*s.Sensors {
		agents = len(r.Y) / s.Sensors
	}
	switch {
	case agents == 0 || len(r.Y) != agents*s.Sensors:
		return 0, fault.Input("y has %d entries, but must have a row of %d sensors for each agent", len(r.Y), s.Sensors)
	case agents > len(f.status):
		return 0, fault.Input("y has %d rows, but the fleet was made for at most %d agents", agents, len(f.status))
	case r.bare():
		return agents, nil
	case r.Mean != nil && f.refusesMean:
		return 0, ErrUnstableMean
	case r.IDs != nil && len(r.IDs) != agents:
		return 0, fault.Input("ids has %d entries, but y has %d rows", len(r.IDs), agents)
	}
	return agents, cmp.Or(checkRows("x_ref", r.XRef, s.States, agents), checkRows("u_ref", r.URef, s.Inputs, agents), checkRows("xbar", r.Mean, s.States, 1))
}

// checkRows accepts nil, one finite row, or a row for each agent.
func checkRows(name string, v []float64, width, agents int) error {
	switch {
	case len(v) == width && !check.Bounded(v):
		return ErrNotFinite
	case v != nil && len(v) != width && len(v) != agents*width:
		return fault.Input("%s has %d entries, but must have %d, in one row or in each of %d", name, len(v), width, agents)
	}
	return nil
}
