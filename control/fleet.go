package control

import (
	"cmp"
	"slices"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// FleetOptions says what a [Fleet] serves, and what it accepts in a policy.
type FleetOptions struct {
	Agents int // the most in one step; zero means 1
	Allow
	// SafeOutput is what a failed agent gets. Nil means the policy's u_ref, within its limits.
	SafeOutput []float64
	Effort
}

// A Fleet runs any policy on real agents: the law of a [Controller], with the policy's filter,
// bias, delay and look-ahead, and with a bad agent costing only itself. It copies what it needs from
// its policy, allocates only to report a wrong call, and is for one goroutine at a time.
type Fleet struct {
	sizes    observer.Sizes
	observer *observer.Observer // nil for a policy without memory
	// common serves one reference for all. separate takes each agent's own input as further states.
	common, separate *feedback
	folded           foldedLaw
	strays           *strayTest // nil if there are never any
	planner          *planner   // nil without a look-ahead
	roster           roster
	setpoint         Setpoint    // with both references filled in
	safe             []float64   // one agent's safe output
	limit            []float64   // of each sensor
	screen           *law.Limits // the same, or nil unless the policy has limits of its own and no memory
	refusesMean      bool        // the loop would diverge under a given mean

	status []Status
	allOK  bool // of the whole of status, so that a step need not clear it
	// unmarked holds the last step's inputs until Status has looked for those at a limit.
	unmarked []float64
	// errors holds the rows that the law is given, where they are not the caller's or the observer's.
	errors, scratch    []float64
	meanAim, meanInput []float64
	reference          []float64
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
	if each := s.Footprint() + w.Plan.Footprint() + 8*(width+s.Inputs+law.Padded(2*s.Inputs)+12); agents < 0 || agents > mostFleetBytes/each {
		return nil, fault.Input("agents is %d, but must be from 1 to %d for this policy, at %d bytes each", agents, mostFleetBytes/each, each)
	}
	if o.SafeOutput != nil {
		w.Safe = slices.Clone(o.SafeOutput)
		if len(w.Safe) != s.Inputs || !check.Bounded(w.Safe) {
			return nil, fault.Input("the safe output is %v, but must be %d finite numbers", o.SafeOutput, s.Inputs)
		}
		if p.Clamp(slices.Clone(w.Safe)) {
			return nil, fault.Input("the safe output %v is outside the policy's limits", o.SafeOutput)
		}
	}
	f := &Fleet{
		sizes: s, roster: newRoster(agents), status: make([]Status, agents), allOK: true,
		setpoint: Setpoint{w.XRest, w.URest, w.Low, w.High}, safe: w.Safe, limit: w.Limit, unmarked: make([]float64, 0, agents*s.Inputs),
		common: newFeedback(w, s.Aimed(), w.RestAim(), w.URest), separate: newFeedback(w, width, nil, nil),
		errors: make([]float64, agents*width), scratch: make([]float64, max(width, s.Sensors)),
		meanAim: make([]float64, width), meanInput: make([]float64, s.Inputs), reference: make([]float64, width),
	}
	f.refusesMean = !o.Unstable && w.DivergesGivenMean()
	var err error
	f.planner, err = newPlanner(w, agents, o.Effort)
	if err != nil {
		return nil, err
	}
	if w.Memory {
		if !(check.Largest(w.Aim(0), w.Aim(1)) <= check.MaxEntry) {
			return nil, fault.Key("delay", "is %v steps, over which the plant's prediction overflows", p.Delay)
		}
		f.observer = observer.New(w.Model, w.Rules, carriedLaw(w, agents), agents)
	} else if p.SensorLimit != nil {
		f.screen = law.NewMagnitudeLimits(w.Limit)
	}
	f.folded, f.strays = f.newFoldedLaw(w, agents), f.newStrayTest(w, agents)
	return f, nil
}

// Dims returns the length of one agent's reading, state and input.
func (f *Fleet) Dims() (sensors, states, inputs int) {
	return f.sizes.Sensors, f.sizes.States, f.sizes.Inputs
}

// SafeOutput returns what a failed agent gets. The slice is f's own.
func (f *Fleet) SafeOutput() []float64 { return f.safe }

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
	f.clearStatus()
	f.roster.reset()
	if f.planner != nil {
		f.planner.reset()
	}
	if f.observer != nil {
		f.observer.Reset()
	}
}

// Step sets a row of u for each agent, and takes those inputs as sent. A bad row is no
// error, but a [Status]. After an error, neither u nor the fleet has changed.
func (f *Fleet) Step(u []float64, r Reading) error {
	return f.step(u, &r) // Step is inlined, which spares copying the reading
}

func (f *Fleet) step(u []float64, r *Reading) (err error) {
	var from []int
	if !r.bare() || !f.asBefore(u, r.Y) || law.Overlap(u, r.Y) {
		if from, err = f.admit(u, r); err != nil {
			return err
		}
	}
	if !f.allOK {
		f.clearStatus()
	}
	if f.observer != nil && f.observer.CanStep() && from == nil && r.Mean == nil && !f.separateReferences(r) {
		if outcome, done := f.observer.Step(&u[0], &r.Y[0], &f.start(r)[0]); done {
			if outcome != law.Free || f.planner != nil {
				f.finish(u, r, nil, nil, outcome, true)
			}
			return nil
		}
	}
	switch {
	case f.screen != nil:
		f.markUnreadable(r.Y)
	case f.observer != nil && !f.observer.Correct(r.Y, law.Or(r.XRef, f.setpoint.XRef), from):
		f.markUnmeasured()
	}

	// The population is first taken to be sound, which needs no look at any one agent.
	outcome, committed := law.NotFinite, false
	var centre []float64
	switch {
	case !f.allOK || r.Mean != nil:
	case f.observer != nil || f.separateReferences(r):
		outcome, committed = f.serveFolded(u, r)
	case f.roster.count == 1:
		f.setReference(r)
		centre, outcome = r.Y, f.common.feedback.Step(&u[0], &r.Y[0], &r.Y[0])
	default:
		f.setReference(r)
		centre = f.common.Mean(r.Y)
		outcome = f.common.feedback.StepAround(u, r.Y, centre)
	}
	if outcome != law.Free || f.planner != nil || f.observer != nil && !committed {
		f.finish(u, r, from, centre, outcome, committed)
	}
	return nil
}

// finish takes a step on from its first try: it serves each agent if that failed, plans, and commits the inputs.
// centre is the mean of the readings, if the law was applied to those.
func (f *Fleet) finish(u []float64, r *Reading, from []int, centre []float64, outcome law.Outcome, committed bool) {
	var given aimed
	clamped := outcome == law.Clamped
	switch {
	case outcome == law.NotFinite || clamped && f.strays != nil && !f.strays.rulesOut(f, r):
		given = f.serveEach(u, r)
		clamped, committed = given.by.Clamped(), false
	case centre != nil:
		given.rows, given.centre, given.by = r.Y, centre, f.common
	case f.planner != nil:
		given = f.aim(r)
		given.centre = given.by.Mean(given.rows)
	}
	if f.planner != nil && f.plan(u, &given, r, from) {
		clamped, committed = f.anyAtLimit(u), false
	}
	if clamped {
		f.allOK, f.unmarked = false, append(f.unmarked, u...)
	}

	switch {
	case f.observer == nil || committed:
	case r.Mean == nil:
		f.observer.Commit(u, nil)
	default:
		f.observer.Commit(u, f.meanInput)
	}
}

// Sent replaces the last step's inputs with those that were really sent, such as after dither.
func (f *Fleet) Sent(u []float64) error {
	if want := f.roster.count * f.sizes.Inputs; len(u) != want || !check.Bounded(u) {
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

// Adopt takes over another fleet's agents, with their estimates, plans and the inputs on their way, so that a change of
// policy causes no bump. That fleet must have the same states and inputs, and no more agents than f can hold.
func (f *Fleet) Adopt(old *Fleet) error {
	if old.sizes.States != f.sizes.States || old.sizes.Inputs != f.sizes.Inputs || old.roster.count > len(f.status) {
		return fault.Input("a fleet adopts only the agents of one with its own states and inputs, and at most %d of them", len(f.status))
	}
	f.Reset()
	remembered := f.observer != nil && old.observer != nil
	if remembered {
		f.observer.Adopt(old.observer)
	}
	// An observer that has adopted nobody must see every agent join.
	if remembered || f.observer == nil && f.planner != nil && old.planner != nil {
		f.roster.adopt(&old.roster)
		if f.planner != nil && old.planner != nil {
			f.planner.Adopt(old.planner.Planner)
		}
	}
	return nil
}
