package facade

import (
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

// fleet is a [control.Fleet] that threads may share. Its lock is
// never held by a thread that waits for the GIL.
type fleet struct {
	lock                            sync.Mutex
	law                             *control.Fleet
	sensors, states, inputs, biases int
	remembers, plans                bool
}

// NewFleet makes a fleet for a policy.
func NewFleet(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		p := policyOf(a.Get("policy"))
		allow := control.Allow{Unstable: a.Get("allow_unstable").Flag(), FreeModes: a.Get("allow_free_modes").Flag()}
		a.Get("agents").Require()
		effort := control.Effort{Budget: duration(a.Get("budget").Positive()), Tolerance: a.Get("tolerance").Positive(), Iterations: a.Get("iterations").Count()}
		if effort != (control.Effort{}) && p.Lookahead == 0 {
			return nil, fault.Input("budget, tolerance and iterations are for looking ahead, but the policy has no lookahead")
		}
		law, err := control.NewFleet(p, control.FleetOptions{Agents: a.Get("agents").Count(), Allow: allow, Effort: effort})
		if err != nil {
			return nil, withAllowKeyword(err)
		}
		f := &fleet{law: law, remembers: p.HasMemory(), plans: p.Lookahead != 0}
		f.sensors, f.states, f.inputs = law.Dims()
		if p.Bias != nil {
			_, f.biases = p.Bias.Dims()
		}
		return f, nil
	})
}

// duration rounds up, so that only no time is zero.
func duration(seconds float64) time.Duration {
	return time.Duration(math.Ceil(min(seconds, math.MaxInt32) * float64(time.Second)))
}

func withAllowKeyword(err error) error {
	switch {
	case errors.Is(err, control.ErrUnstable):
		return fault.Input("%v; to run it anyway, pass allow_unstable=True", err)
	case errors.Is(err, control.ErrFreeModes):
		return fault.Input("%v; if it is, pass allow_free_modes=True", err)
	}
	return err
}

// Part implements [bridge.Parted].
func (f *fleet) Part(name string) any {
	f.lock.Lock()
	defer f.lock.Unlock()
	switch name {
	case "inputs":
		return f.inputs
	case "remembers":
		return f.remembers && len(f.law.Status()) > 0
	case "plan":
		return f.law.Plan().String()
	case "x":
		return f.estimates(f.states, func(x, _ []float64) []float64 { return x })
	case "bias":
		return f.estimates(f.biases, func(_, bias []float64) []float64 { return bias })
	}
	codes := make([]uint64, len(f.law.Status()))
	for i, status := range f.law.Status() {
		codes[i] = uint64(status)
	}
	return codes
}

func (f *fleet) estimates(width int, part func(x, bias []float64) []float64) bridge.Array {
	agents := len(f.law.Status())
	rows := slices.Repeat([]float64{math.NaN()}, agents*width)
	for i := range agents {
		copy(rows[i*width:], part(f.law.Estimate(i)))
	}
	return bridge.Array{Shape: []int{agents, width}, Data: rows}
}

func resetFleet(a bridge.Args) any {
	f := bridge.As[*fleet](a.Get("fleet").Handle())
	f.lock.Lock()
	defer f.lock.Unlock()
	f.law.Reset()
	return nil
}

func sent(a bridge.Args) any {
	f := bridge.As[*fleet](a.Get("fleet").Handle())
	u, _ := rowsOf(a.Get("U"), f.inputs, "inputs")
	f.lock.Lock()
	defer f.lock.Unlock()
	bridge.Must(0, f.law.Sent(u))
	return nil
}

// rowsOf returns the entries of one flat row, or of a matrix of rows, and their number.
func rowsOf(v *bridge.Value, width int, noun string) (entries []float64, rows int) {
	shape, entries := v.Array()
	switch {
	case len(shape) < 2 && len(entries) == width:
		return entries, 1
	case len(shape) != 2 || shape[1] != width:
		v.Refuse("must have a row of %d %s for each agent, but its shape is %s", width, noun, v.Shape())
	}
	return entries, shape[0]
}

// reference is nil if v is absent. A number stands for every entry.
func reference(v *bridge.Value, width int, noun string) []float64 {
	switch {
	case !v.Given():
		return nil
	case v.Rank() == 0:
		return v.Repeated(width)
	}
	entries, _ := rowsOf(v, width, noun)
	return entries
}

// Step implements [bridge.FleetStepper].
func (f *fleet) Step(a *bridge.FleetArgs) error {
	y, agents := rowsOf(&a.Y, f.sensors, "sensors")
	var u []float64
	if a.Y.Rank() == 2 {
		u = a.Out.Shaped(agents, f.inputs)
	} else {
		u = a.Out.Vector()
	}
	r := control.Reading{
		Y: y, IDs: a.IDs.IDs(), Mean: a.XBar.Vector(),
		XRef: reference(&a.XRef, f.states, "states"), URef: reference(&a.URef, f.inputs, "inputs"),
	}
	if !f.plans && agents*f.states*(f.states+f.inputs) < longStep {
		return f.step(u, &r)
	}
	return f.stepAside(u, r)
}

func (f *fleet) stepAside(u []float64, r control.Reading) (err error) {
	bridge.Python.WithoutGIL(func() { err = f.step(u, &r) })
	return err
}

func (f *fleet) step(u []float64, r *control.Reading) error {
	f.lock.Lock()
	defer f.lock.Unlock()
	return f.law.Step(u, *r)
}
