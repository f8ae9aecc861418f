package facade

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/bridge"
	"github.com/mflq/mflq/pybind/direct"
)

type heldPolicy struct{ *control.Policy }

func policyOf(h bridge.Handle) *control.Policy { return bridge.As[heldPolicy](h).Policy }

func holdPolicy(p *control.Policy, err error) (any, error) { return heldPolicy{p}, err }

func (p heldPolicy) Part(name string) any {
	if d := p.Plant; name == "plant" && d != nil {
		return bridge.Record{"A": d.A, "A_bar": d.ABar, "B1": d.B1, "B1_bar": d.B1Bar, "B2": d.B2, "B2_bar": d.B2Bar}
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

// NewPolicy makes a policy, with a plant unless that address is zero.
func NewPolicy(args, plant bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		p := &control.Policy{K1: a.Get("K1").Matrix(), L1: a.Get("L1").Matrix(), K2: a.Get("K2").Matrix(), L2: a.Get("L2").Matrix()}
		states, inputs, _ := p.Dims()
		p.Dt = a.Get("dt").Positive()
		p.XRef, p.URef = a.Get("x_ref").Repeated(states), a.Get("u_ref").Repeated(inputs)
		p.UMin, p.UMax = a.Get("u_min").Repeated(inputs), a.Get("u_max").Repeated(inputs)
		if plant != 0 {
			term := func(name string) *mat.Dense { return bridge.ArgsAt(plant).Get(name).Matrix() }
			p.Plant = &control.Plant{A: term("A"), ABar: term("A_bar"), B1: term("B1"), B1Bar: term("B1_bar"), B2: term("B2"), B2Bar: term("B2_bar")}
		}
		return heldPolicy{p}, p.Validate()
	})
}

// LoadPolicy reads a policy file.
func LoadPolicy(args bridge.Address) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return holdPolicy(control.LoadPolicy(path)) })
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
