package control

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
)

var errNoStep = fault.Input("the policy has a horizon, so a step needs its number: give t, which in Go is StepAt or StepAllAt")

// noInputs is a length that no u has, so that [Controller.Step] refuses a policy with a horizon without a test of its own.
const noInputs = -1

// timedLaws are a controller for each step of a horizon. Each has the step's offset for its own u_ref.
type timedLaws struct {
	steps      []*Controller
	xRef, uRef []float64 // as last set
	base       []float64 // u_ref and an offset
}

func newTimedController(horizon int, k, l *mat.Dense, offsets []float64, s Setpoint) *Controller {
	rows, states := k.Dims()
	inputs := rows / horizon
	c := &Controller{states: states, inputs: noInputs, xRef: filled(s.XRef, states, 0), uRef: filled(s.URef, inputs, 0)}
	c.timed = &timedLaws{xRef: slices.Clone(c.xRef), uRef: slices.Clone(c.uRef), base: make([]float64, inputs)}
	offsets = filled(offsets, rows, 0)
	for t := range horizon {
		s.URef = offsets[t*inputs:][:inputs]
		c.timed.steps = append(c.timed.steps, newController(document.StepOf(k, inputs, t), document.StepOf(l, inputs, t), s))
	}
	return c
}

// StepAt is [Controller.Step] at step t, which counts from 0. A policy with a horizon needs it, and
// adds that step's offset to whichever u_ref is set. A stationary policy has the same law at every t.
func (c *Controller) StepAt(t int, u, x, xbar []float64) error {
	step, err := c.at(t)
	if err == nil {
		err = step.Step(u, x, xbar)
		c.outcome = step.outcome
	}
	return err
}

// StepAllAt is [Controller.StepAll] at step t, or [Controller.StepAround] unless xbar is nil.
func (c *Controller) StepAllAt(t int, u, x, xbar []float64) error {
	step, err := c.at(t)
	switch {
	case err != nil:
		return err
	case xbar == nil:
		err = step.StepAll(u, x)
	default:
		err = step.StepAround(u, x, xbar)
	}
	c.outcome = step.outcome
	return err
}

// at returns the controller of step t, about the present references.
func (c *Controller) at(t int) (*Controller, error) {
	c.outcome = law.Misfit
	switch {
	case t < 0:
		return nil, fault.Input("t is %d, but steps count from 0", t)
	case c.timed == nil:
		return c, nil
	case t >= len(c.timed.steps):
		return nil, fault.Input("t is %d, but the policy's horizon has the steps 0 to %d", t, len(c.timed.steps)-1)
	}
	step := c.timed.steps[t]
	step.feedback.SetReference(c.timed.xRef, floats.AddTo(c.timed.base, c.timed.uRef, step.uRef))
	return step, nil
}
