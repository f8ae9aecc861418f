package facade

import (
	"sync"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

// longStep is the work, in multiplications, above which a step releases the GIL.
const longStep = 1 << 20

// controller is a [control.Controller] that threads may share. Its lock is
// never held by a thread that waits for the GIL.
type controller struct {
	lock           sync.Mutex
	law            *control.Controller
	states, inputs int
	xRef, uRef     []float64 // as last set, for pickling
}

// NewController makes a controller for one player of a policy.
func NewController(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		build := control.NewController
		if player(a.Get("player")) == 2 {
			build = control.NewAdversary
		}
		c := &controller{law: bridge.Must(build(policyOf(a.Get("policy"))))}
		c.states, c.inputs = c.law.Dims()
		return c, nil
	})
}

// Part implements [bridge.Parted].
func (c *controller) Part(name string) any {
	c.lock.Lock()
	defer c.lock.Unlock()
	return bridge.Record{"inputs": c.inputs, "clamped": c.law.Clamped(), "reference": []any{c.xRef, c.uRef}}[name]
}

func setReference(a bridge.Args) any {
	c := bridge.As[*controller](a.Get("controller").Handle())
	xRef, uRef := a.Get("x_ref").Repeated(c.states), a.Get("u_ref").Repeated(c.inputs)
	c.lock.Lock()
	defer c.lock.Unlock()
	bridge.Must(0, c.law.SetReference(xRef, uRef))
	c.xRef, c.uRef = xRef, uRef
	return nil
}

// Step implements [bridge.Stepper].
func (c *controller) Step(x, xbar, out *bridge.Value, t int, many bool) error {
	if !many {
		x.Require()
		xbar.Require()
		u, state, mean := out.Vector(), x.Vector(), xbar.Vector()
		c.lock.Lock()
		defer c.lock.Unlock()
		if t != bridge.Untimed {
			return c.law.StepAt(t, u, state, mean)
		}
		return c.law.Step(u, state, mean)
	}
	shape, states := x.Array()
	if len(shape) != 2 || shape[1] != c.states {
		x.Refuse("must have a row of %d states for each agent, but its shape is %s", c.states, x.Shape())
	}
	u, mean := out.Shaped(shape[0], c.inputs), xbar.Vector()
	if len(states)*c.inputs < longStep {
		return c.stepAll(t, u, states, mean)
	}
	return c.stepAllAside(t, u, states, mean)
}

func (c *controller) stepAllAside(t int, u, x, xbar []float64) (err error) {
	bridge.Python.WithoutGIL(func() { err = c.stepAll(t, u, x, xbar) })
	return err
}

func (c *controller) stepAll(t int, u, x, xbar []float64) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	if t != bridge.Untimed {
		return c.law.StepAllAt(t, u, x, xbar)
	}
	if xbar == nil {
		return c.law.StepAll(u, x)
	}
	return c.law.StepAround(u, x, xbar)
}
