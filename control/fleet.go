package control

import (
	"cmp"
	"math"
	"slices"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// A Status says how an agent was served in a step. Where several apply, it is the last of them.
type Status uint8

const (
	// OK is the law's own input.
	OK Status = iota
	// Clamped is the same, with at least one input held at a limit.
	Clamped
	// Coasting is an agent without a good reading. It runs on prediction, and is left out of the mean.
	Coasting
	// Stray is an agent far from the others. It is served, but left out of the mean.
	Stray
	// Failsafe is an agent that has no good reading and cannot coast, or whose reference is not finite. It gets the safe output.
	Failsafe
)

func (s Status) String() string {
	return [...]string{"ok", "clamped", "coasting", "stray", "failsafe"}[s]
}

// FleetOptions says what a [Fleet] serves, and what it accepts in a policy.
type FleetOptions struct {
	Agents int // the most in one step; zero means 1
	Allow
	// SafeOutput is what a failed agent gets. Nil means the policy's u_ref, within its limits.
	SafeOutput []float64
}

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

// A Fleet runs any policy on real agents: the law of a [Controller], with the policy's filter,
// bias and delay, and with a bad agent costing only itself. It copies what it needs from
// its policy, allocates only to report a wrong call, and is for one goroutine at a time.
type Fleet struct {
	sizes    observer.Sizes
	observer *observer.Observer // nil for a policy without memory
	// common serves one reference for all. separate takes each agent's own input as further states.
	common, separate *feedback
	strays           *strayTest // nil if there are never any
	roster           roster
	setpoint         Setpoint  // with both references filled in
	safe             []float64 // one agent's safe output
	limit            []float64 // of each sensor
	screened         bool      // some limit is the policy's own

	status []Status
	allOK  bool // of the whole of status, so that a step need not clear it
	// errors holds the rows that the law is given, where they are not the caller's or the observer's.
	errors, sound      []float64
	meanAim, meanInput []float64
	reference          []float64
}

// A feedback is a Controller, with the mean of its rows.
type feedback struct {
	*Controller
	*law.Averager
	moved bool // it holds a step's reference, not the policy's
}

// mostFleetBytes bounds a fleet's memory.
const mostFleetBytes = 8 << 30

// NewFleet returns a fleet for p. It refuses what [Policy.Check] refuses.
func NewFleet(p *Policy, o FleetOptions) (*Fleet, error) {
	if err := p.Check(o.Allow); err != nil {
		return nil, err
	}
	own := *p
	policyKeys.Unshare(&own)
	w, agents := own.law(), cmp.Or(o.Agents, 1)
	s := w.Sizes()
	width := s.Fed() + s.Inputs
	if each := s.Footprint() + 8*(2*width+10); agents < 0 || agents > mostFleetBytes/each {
		return nil, fault.Input("agents is %d, but must be from 1 to %d for this policy, at %d bytes each", agents, mostFleetBytes/each, each)
	}
	if o.SafeOutput != nil {
		w.Safe = slices.Clone(o.SafeOutput)
		if len(w.Safe) != s.Inputs || !bounded(w.Safe) {
			return nil, fault.Input("the safe output is %v, but must be %d finite numbers", o.SafeOutput, s.Inputs)
		}
		if p.Clamp(slices.Clone(w.Safe)) {
			return nil, fault.Input("the safe output %v is outside the policy's limits", o.SafeOutput)
		}
	}
	f := &Fleet{
		sizes: s, roster: newRoster(agents), status: make([]Status, agents), allOK: true,
		setpoint: Setpoint{w.XRest, w.URest, w.Low, w.High}, safe: w.Safe, limit: w.Limit, screened: p.SensorLimit != nil,
		common: newFeedback(w, s.Aimed(), w.RestAim(), w.URest), separate: newFeedback(w, width, nil, nil),
		errors: make([]float64, agents*width), sound: make([]float64, agents*width),
		meanAim: make([]float64, width), meanInput: make([]float64, s.Inputs), reference: make([]float64, width),
	}
	f.strays = newStrayTest(w.Gains[0], w.Gains[1], f.setpoint, w.Stray, agents)
	if w.Memory {
		if !(check.Largest(w.Aim(0), w.Aim(1)) <= check.MaxEntry) {
			return nil, fault.Key("delay", "is %v steps, over which the plant's prediction overflows", p.Delay)
		}
		f.observer = observer.New(w.Model, w.Rules, agents)
	}
	return f, nil
}

func newFeedback(w *observer.Law, width int, xRef, uRef []float64) *feedback {
	return &feedback{Controller: newController(w.Gain(0, width), w.Gain(1, width), Setpoint{xRef, uRef, w.Low, w.High}), Averager: law.NewAverager(width)}
}

// apply is StepAround for rows of the right lengths. It reports whether the inputs are finite.
func (by *feedback) apply(u, rows, mean []float64) bool {
	if len(rows) == by.states {
		by.outcome = by.feedback.Step(u, rows, mean)
	} else {
		by.outcome = by.feedback.StepAround(u, rows, mean)
	}
	return by.outcome <= law.Clamped
}

// Dims returns the length of one agent's reading, state and input.
func (f *Fleet) Dims() (sensors, states, inputs int) {
	return f.sizes.Sensors, f.sizes.States, f.sizes.Inputs
}

// SafeOutput returns what a failed agent gets. The slice is f's own.
func (f *Fleet) SafeOutput() []float64 { return f.safe }

// Status returns how each row of the last step was served. The slice is f's own, and holds until the next step.
func (f *Fleet) Status() []Status { return f.status[:f.roster.count] }

// AllOK reports whether every status of the last step is [OK].
func (f *Fleet) AllOK() bool { return f.allOK }

// Estimate returns the state and bias of a row of the last step, at the time of its reading. Both are nil if
// the agent has no estimate, as under a policy without memory. They are f's own, and hold until the next step.
func (f *Fleet) Estimate(row int) (x, bias []float64) {
	if f.observer == nil || f.observer.Knowledge()[row] == observer.Lost {
		return nil, nil
	}
	estimate := f.observer.Estimate(row)
	return estimate[:f.sizes.States], estimate[f.sizes.States:]
}

// Reset forgets every agent, so that each starts again from its next measurement.
func (f *Fleet) Reset() {
	f.roster.reset()
	if f.observer != nil {
		f.observer.Reset()
	}
}

// Step sets a row of u for each agent, and takes those inputs as sent. A bad row is no
// error, but a [Status]. After an error, neither u nor the fleet has changed.
func (f *Fleet) Step(u []float64, r Reading) error {
	agents, err := f.validate(r)
	if err != nil {
		return err
	}
	if len(u) != agents*f.sizes.Inputs {
		return fault.Input("u has %d entries, but must have %d", len(u), agents*f.sizes.Inputs)
	}
	if law.Overlap(u, r.Y) || law.Overlap(u, r.XRef) || law.Overlap(u, r.URef) || law.Overlap(u, r.Mean) {
		return fault.Input("u shares memory with the reading")
	}
	changed, err := f.roster.match(r.IDs, agents)
	if err != nil {
		return err
	}
	if !f.allOK {
		clear(f.status)
		f.allOK = true
	}
	if changed {
		f.roster.seat(r.IDs, agents)
	}
	f.observe(r, changed)
	rows, by := f.serve(u, r)
	if by.Clamped() && f.strays != nil && r.Mean == nil && f.strays.mark(f.Status(), rows) {
		f.allOK = false
		f.leaveOutStrays()
		_, by = f.serve(u, r)
	}
	if by.Clamped() {
		f.markClamped(u)
	}
	if f.observer != nil {
		f.observer.Commit(u, f.meanInput)
	}
	return nil
}

// Sent replaces the last step's inputs with those that were really sent, such as after dither.
func (f *Fleet) Sent(u []float64) error {
	if want := f.roster.count * f.sizes.Inputs; len(u) != want || !bounded(u) {
		return fault.Input("u must be %d finite numbers, a row for each agent of the last step", want)
	}
	if f.observer != nil {
		f.observer.Amend(u)
	}
	return nil
}

// Hold lets a step pass without a reading or a new input: each agent keeps its last. It counts towards coast.
func (f *Fleet) Hold() {
	if f.observer != nil {
		f.observer.Hold()
	}
}

// Adopt takes over another fleet's agents, with their estimates and the inputs on their way, so that a change of
// policy causes no bump. That fleet must have the same states and inputs, and no more agents than f can hold.
func (f *Fleet) Adopt(old *Fleet) error {
	if old.sizes.States != f.sizes.States || old.sizes.Inputs != f.sizes.Inputs || old.roster.count > len(f.status) {
		return fault.Input("a fleet adopts only the agents of one with its own states and inputs, and at most %d of them", len(f.status))
	}
	f.Reset()
	if f.observer != nil && old.observer != nil {
		f.roster.adopt(&old.roster)
		f.observer.Adopt(old.observer)
	}
	return nil
}

var (
	// ErrRepeatedID is the error of a reading in which two rows have one id.
	ErrRepeatedID = fault.Input("ids has a repeated entry, but each agent needs its own")
	// ErrNoGoodRow is what [Fleet.Check] says of a reading that would give every agent the safe output.
	ErrNoGoodRow = fault.Input("no row is finite or can coast")
	// ErrNotFinite is the error of a reading whose mean, or reference for all, is not finite.
	ErrNotFinite = fault.Input("xbar, or an x_ref or u_ref for all agents, is not finite")
)

// Check returns the error that [Fleet.Step] would, or [ErrNoGoodRow]. It changes nothing, and allocates
// only if a slice has the wrong length.
func (f *Fleet) Check(r Reading) error {
	agents, err := f.validate(r)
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
		if observer.Within(rowOf(r.Y, i, f.sizes.Sensors), f.limit) || f.observer != nil && before >= 0 && f.observer.CanCoast(before) {
			return nil
		}
	}
	return ErrNoGoodRow
}

// validate returns the number of agents in r.
func (f *Fleet) validate(r Reading) (int, error) {
	s := &f.sizes
	agents := len(r.Y) / s.Sensors
	switch {
	case agents == 0 || len(r.Y) != agents*s.Sensors:
		return 0, fault.Input("y has %d entries, but must have a row of %d sensors for each agent", len(r.Y), s.Sensors)
	case agents > len(f.status):
		return 0, fault.Input("y has %d rows, but the fleet was made for at most %d agents", agents, len(f.status))
	case r.IDs == nil && r.XRef == nil && r.URef == nil && r.Mean == nil:
		return agents, nil
	case r.IDs != nil && len(r.IDs) != agents:
		return 0, fault.Input("ids has %d entries, but y has %d rows", len(r.IDs), agents)
	}
	return agents, cmp.Or(checkRows("x_ref", r.XRef, s.States, agents), checkRows("u_ref", r.URef, s.Inputs, agents), checkRows("xbar", r.Mean, s.States, 1))
}

// checkRows accepts nil, one finite row, or a row for each agent.
func checkRows(name string, v []float64, width, agents int) error {
	switch {
	case len(v) == width && !bounded(v):
		return ErrNotFinite
	case v != nil && len(v) != width && len(v) != agents*width:
		return fault.Input("%s has %d entries, but must have %d, in one row or in each of %d", name, len(v), width, agents)
	}
	return nil
}

func rowOf(rows []float64, i, width int) []float64 { return rows[i*width:][:width] }

// observe takes the readings in, and marks the agents that have no good one.
func (f *Fleet) observe(r Reading, reordered bool) {
	o := f.observer
	if o == nil {
		for i := 0; f.screened && i < f.roster.count; i++ {
			if !observer.Within(rowOf(r.Y, i, f.sizes.Sensors), f.limit) {
				f.status[i], f.allOK = Failsafe, false
			}
		}
		return
	}
	o.Advance()
	if reordered {
		o.Reorder(f.roster.from[:f.roster.count])
	}
	if !o.Correct(r.Y, orElse(r.XRef, f.setpoint.XRef)) {
		f.allOK = false
		for i, knowledge := range o.Knowledge() {
			f.status[i] = [...]Status{observer.Measured: OK, observer.Coasting: Coasting, observer.Lost: Failsafe}[knowledge]
		}
	}
	o.IncludeAll()
}

func orElse(v, fallback []float64) []float64 {
	if v == nil {
		return fallback
	}
	return v
}

func (f *Fleet) leaveOutStrays() {
	for i := 0; f.observer != nil && i < f.roster.count; i++ {
		f.observer.LeaveOut(i, f.status[i] == Stray)
	}
}

// markClamped gives that status to the rows that have no graver one, and an input at a limit.
func (f *Fleet) markClamped(u []float64) {
	low, high := f.setpoint.UMin, f.setpoint.UMax
	for i, status := range f.Status() {
		for j, v := range rowOf(u, i, len(low)) {
			if status == OK && (v == low[j] || v == high[j]) {
				f.status[i], f.allOK = Clamped, false
			}
		}
	}
}

// bounded reports whether v is finite, and small enough that the law cannot overflow on it.
func bounded(v []float64) bool {
	return !slices.ContainsFunc(v, func(entry float64) bool { return !(math.Abs(entry) <= check.MaxEntry) })
}
