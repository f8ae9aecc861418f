package control

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
)

// A Controller computes one player's inputs. It copies what it needs from its
// policy, allocates only to report an error, and is for one goroutine at a time.
//
// A state that is not finite is an error, and u then holds u_ref within its limits.
// After any other error u is untouched. u may overlap no other argument.
type Controller struct {
	feedback       law.Feedback
	states, inputs int
	outcome        law.Outcome
	xRef, uRef     []float64  // the policy's own
	timed          *timedLaws // nil without a horizon
}

// NewController returns player 1's controller, with the policy's limits, about its [Policy.RestPoint].
// It refuses a policy that needs a [Fleet].
func NewController(p *Policy) (*Controller, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if key := p.FleetKey(); key != "" {
		return nil, fault.Key(key, "is in this policy, and a Controller cannot honour it; run the policy with a Fleet")
	}
	if err := p.CheckLimits(); err != nil {
		return nil, err
	}
	if p.Horizon > 0 {
		return newTimedController(p.Horizon, p.K1, p.MeanGain(), p.Offset1, p.Setpoint), nil
	}
	return newController(p.K1, p.MeanGain(), p.atRest().Setpoint), nil
}

// NewAdversary returns player 2's controller, which shares x_ref, has offset2 for its u_ref, and has no limits.
func NewAdversary(p *Policy) (*Controller, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	states, _, inputs := p.Dims()
	if inputs == 0 {
		return nil, fault.Input("the policy has no gains for player 2")
	}
	if p.LastInput != (LastInput{}) {
		return nil, fault.Key("delay", "is fractional, so player 2's law needs player 1's last input, which a Controller does not have")
	}
	negated := func(gain *mat.Dense) *mat.Dense {
		result := mat.NewDense(max(p.Horizon, 1)*inputs, states, nil)
		if gain != nil {
			result.Scale(-1, gain)
		}
		return result
	}
	if p.Horizon > 0 {
		return newTimedController(p.Horizon, negated(p.K2), negated(p.L2), p.Offset2, Setpoint{XRef: p.XRef}), nil
	}
	return newController(negated(p.K2), negated(p.L2), Setpoint{XRef: p.XRef, URef: p.Offset2}), nil
}

func newController(k, l *mat.Dense, s Setpoint) *Controller {
	inputs, states := k.Dims()
	c := &Controller{states: states, inputs: inputs, xRef: make([]float64, states), uRef: make([]float64, inputs)}
	copy(c.xRef, s.XRef)
	copy(c.uRef, s.URef)
	c.feedback = *law.NewFeedback(k, l, s.XRef, s.URef, s.UMin, s.UMax)
	return c
}

// Dims returns the length of one agent's state and input.
func (c *Controller) Dims() (states, inputs int) { return c.states, len(c.uRef) }

// Clamped reports whether a limit changed an input in the last step.
func (c *Controller) Clamped() bool { return c.outcome == law.Clamped }

// Step sets one agent's input u from its state x and the population's mean xbar.
// A lone agent passes x for xbar.
func (c *Controller) Step(u, x, xbar []float64) error {
	// This is inlined. Three slices do not fit the registers of a call, and their copies would take a sixth of a small step.
	return c.step(unsafe.SliceData(u), unsafe.SliceData(x), unsafe.SliceData(xbar), len(u), len(x), len(xbar))
}

func (c *Controller) step(u, x, xbar *float64, m, n, nBar int) error {
	if m == c.inputs && n == c.states && nBar == n && law.Apart(u, m, x, n) && law.Apart(u, m, xbar, n) {
		c.outcome = c.feedback.Step(u, x, xbar)
		if c.outcome != law.NotFinite {
			return nil
		}
		c.feedback.Rest(unsafe.Slice(u, c.inputs))
		return c.notFinite(unsafe.Slice(x, c.states), unsafe.Slice(xbar, c.states))
	}
	c.outcome = law.Misfit
	return c.misfit(unsafe.Slice(u, m), unsafe.Slice(x, n), unsafe.Slice(xbar, nBar), 1)
}

// StepAll sets a whole population's inputs. u and x have a row for each agent,
// end to end, and the mean is that of the rows.
func (c *Controller) StepAll(u, x []float64) error {
	if len(x) == c.states {
		return c.Step(u, x, x)
	}
	if len(x) == 0 || len(x)%c.states != 0 || c.timed != nil {
		return c.misfit(u, x, nil, 0)
	}
	return c.StepAround(u, x, c.feedback.Mean(x))
}

// StepAround is [Controller.StepAll] for part of a population, whose mean is given.
func (c *Controller) StepAround(u, x, xbar []float64) error {
	if len(x) == c.states || c.timed != nil {
		return c.Step(u, x, xbar)
	}
	c.outcome = c.feedback.StepAround(u, x, xbar)
	switch c.outcome {
	case law.NotFinite:
		return c.notFinite(x, xbar)
	case law.Misfit:
		return c.misfit(u, x, xbar, len(x)/c.states)
	default:
		return nil
	}
}

// SetReference moves the setpoint, and may be called before every step.
// A nil argument restores that part of the policy's own rest point.
func (c *Controller) SetReference(xRef, uRef []float64) error {
	if err := (Setpoint{XRef: xRef, URef: uRef}).Validate(c.Dims()); err != nil {
		return err
	}
	if xRef == nil {
		xRef = c.xRef
	}
	if uRef == nil {
		uRef = c.uRef
	}
	if c.timed != nil {
		copy(c.timed.xRef, xRef)
		copy(c.timed.uRef, uRef)
		return nil
	}
	c.feedback.SetReference(xRef, uRef)
	return nil
}

func (c *Controller) misfit(u, x, xbar []float64, agents int) error {
	switch {
	case c.timed != nil:
		return errNoStep
	case agents == 0 || len(x) != agents*c.states:
		return fault.Input("x has %d entries, but an agent has %d states", len(x), c.states)
	case len(xbar) != c.states:
		return fault.Input("xbar has %d entries, but there are %d states", len(xbar), c.states)
	case len(u) != agents*c.inputs:
		return fault.Input("u has %d entries, but must have %d", len(u), agents*c.inputs)
	}
	return fault.Input("u shares memory with x or xbar")
}

var errOverflow = fault.Input("the input is not finite: x is so large that it overflows")

func (c *Controller) notFinite(x, xbar []float64) error {
	for which, v := range [...][]float64{x, xbar} {
		name := [...]string{"x", "xbar"}[which]
		switch i := slices.IndexFunc(v, func(entry float64) bool { return !check.IsFinite(entry) }); {
		case i >= 0 && len(v) > c.states:
			return fault.Input("%s is not finite: %v, %v is %v", name, fault.Nth("row", i/c.states), fault.Nth("column", i%c.states), v[i])
		case i >= 0:
			return fault.Input("%s is not finite: %v is %v", name, fault.Entry("states", i), v[i])
		}
	}
	return errOverflow
}
