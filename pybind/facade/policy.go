package facade

import (
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/bridge"
	"github.com/mflq/mflq/pybind/direct"
)

type heldPolicy struct{ *control.Policy }

func policyOf(h bridge.Handle) *control.Policy { return bridge.As[heldPolicy](h).Policy }

func holdPolicy(p *control.Policy, err error) (any, error) { return heldPolicy{p}, err }

func (p heldPolicy) Part(name string) any {
	if name == "file" {
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) {
			text, err := p.MarshalJSON()
			return string(text), err
		})
	}
	parts := bridge.Record{"K1": p.K1, "L1": p.L1, "K2": p.K2, "L2": p.L2, "dt": optional(p.Dt),
		"x_ref": p.XRef, "u_ref": p.URef, "u_min": p.UMin, "u_max": p.UMax}
	return parts[name]
}

// optional turns Go's zero for "none" into Python's None.
func optional(x float64) any {
	if x == 0 {
		return nil
	}
	return x
}

// NewPolicy makes a policy, with the plant of the policy like, if there is one.
func NewPolicy(args bridge.Address, like bridge.Handle) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		p := &control.Policy{K1: a.Get("K1").Matrix(), L1: a.Get("L1").Matrix(), K2: a.Get("K2").Matrix(), L2: a.Get("L2").Matrix()}
		states, inputs, _ := p.Dims()
		p.Dt = a.Get("dt").Positive()
		p.XRef, p.URef = a.Get("x_ref").Repeated(states), a.Get("u_ref").Repeated(inputs)
		p.UMin, p.UMax = a.Get("u_min").Repeated(inputs), a.Get("u_max").Repeated(inputs)
		if like != 0 {
			p.Plant = policyOf(like).Plant
		}
		return heldPolicy{p}, p.Validate()
	})
}

// LoadPolicy reads a policy file.
func LoadPolicy(args bridge.Address) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return holdPolicy(control.LoadPolicy(path)) })
}

// ParsePolicy reads the text of a policy file, which is what a pickle holds.
func ParsePolicy(text string) (bridge.Handle, error) {
	return bridge.Do(func() (any, error) {
		const short = 100_000
		return bridge.Finish(len(text) < short, func() (any, error) {
			return holdPolicy(control.ParsePolicy("pickled policy", []byte(text)))
		})
	})
}

// SavePolicy writes a policy file.
func SavePolicy(p bridge.Handle, args bridge.Address) (bridge.Handle, error) {
	saved := policyOf(p)
	return onFile(args, func(path string) (any, error) { return nil, saved.Save(path) })
}

// NewController makes a controller for one player of a policy.
func NewController(p bridge.Handle, args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) { return direct.NewController(policyOf(p), player(a.Get("player"))) })
}

func player(v *bridge.Value) int {
	number := v.Count()
	if number != 1 && number != 2 {
		v.Refuse("must be 1 or 2")
	}
	return number
}
