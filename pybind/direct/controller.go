package direct

import (
	"sync"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/bridge"
)

// longStep is the work, in multiplications, above which a step releases the GIL.
const longStep = 1 << 20

// Controller is a [control.Controller] that threads may share. Its lock is
// never held by a thread that waits for the GIL.
type Controller struct {
	lock           sync.Mutex
	law            *control.Controller
	states, inputs int
	xRef, uRef     []float64 // as last set, for pickling
}

// NewController returns the controller of player 1 or 2.
func NewController(p *control.Policy, player int) (*Controller, error) {
	build := control.NewController
	if player == 2 {
		build = control.NewAdversary
	}
	law, err := build(p)
	if err != nil {
		return nil, err
	}
	c := &Controller{law: law}
	c.states, c.inputs = law.Dims()
	return c, nil
}

// Part implements [bridge.Parted].
func (c *Controller) Part(name string) any {
	c.lock.Lock()
	defer c.lock.Unlock()
	return bridge.Record{"inputs": c.inputs, "clamped": c.law.Clamped(), "reference": []any{c.xRef, c.uRef}}[name]
}

func setReference(a bridge.Args) any {
	c := bridge.As[*Controller](bridge.Handle(a.Get("controller").Count()))
	xRef, uRef := a.Get("x_ref").Repeated(c.states), a.Get("u_ref").Repeated(c.inputs)
	c.lock.Lock()
	defer c.lock.Unlock()
	bridge.Must(0, c.law.SetReference(xRef, uRef))
	c.xRef, c.uRef = xRef, uRef
	return nil
}

// Step writes to out the input of one agent, or of many, whose states are the rows of x.
func Step(controller bridge.Handle, x, xbar, out *bridge.Value, many bool) (err error) {
	defer bridge.Recover(&err)
	c := bridge.As[*Controller](controller)
	if !many {
		x.Require()
		xbar.Require()
		u, state, mean := out.Vector(), x.Vector(), xbar.Vector()
		c.lock.Lock()
		defer c.lock.Unlock()
		return c.law.Step(u, state, mean)
	}
	shape, states := x.Array()
	if len(shape) != 2 || shape[1] != c.states {
		x.Refuse("must have a row of %d states for each agent, but its shape is %s", c.states, x.Shape())
	}
	u, mean := out.Shaped(shape[0], c.inputs), xbar.Vector()
	if len(states)*c.inputs < longStep {
		return c.stepAll(u, states, mean)
	}
	return c.stepAllAside(u, states, mean)
}

func (c *Controller) stepAllAside(u, x, xbar []float64) (err error) {
	bridge.Python.WithoutGIL(func() { err = c.stepAll(u, x, xbar) })
	return err
}

func (c *Controller) stepAll(u, x, xbar []float64) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	if xbar == nil {
		return c.law.StepAll(u, x)
	}
	return c.law.StepAround(u, x, xbar)
}
