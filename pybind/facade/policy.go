package facade

import (
	"errors"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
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
	switch name {
	case "free_modes":
		return bridge.Record{"deviation": p.FreeModes.Deviation, "mean": p.FreeModes.Mean}
	case "free_states":
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) { return p.FreeStates(), nil })
	case "rest":
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) { return worded(p.CheckRest()), nil })
	}
	parts := bridge.Record{"K1": p.K1, "L1": p.L1, "K2": p.K2, "L2": p.L2, "dt": optional(p.Dt),
		"x_ref": p.XRef, "u_ref": p.URef, "u_min": p.UMin, "u_max": p.UMax}
	return parts[name]
}

// worded pairs each warning that is not nil with its class in mflq._warnings.
func worded(warnings ...error) (pairs []any) {
	for _, w := range warnings {
		if w != nil {
			pairs = append(pairs, []any{warningClass(w), w.Error()})
		}
	}
	return pairs
}

func warningClass(warning error) string {
	switch {
	case errors.Is(warning, control.ErrUnstable):
		return "UnstableWarning"
	case errors.Is(warning, control.ErrFreeModes):
		return "FreeModeWarning"
	}
	return "SetpointWarning"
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
		oneState := check.OneState(func(key string) []int {
			given := a
			if key == "A" && plant == 0 {
				return nil
			} else if key == "A" {
				given = bridge.ArgsAt(plant)
			}
			if !given.Get(key).Given() {
				return nil
			}
			shape, _ := given.Get(key).Array()
			return shape
		})
		gain := func(key string) *mat.Dense {
			if v := a.Get(key); v.Rank() == 1 && oneState {
				return mat.DenseCopyOf(v.Matrix().T())
			}
			return a.Get(key).Matrix()
		}
		p := &control.Policy{K1: gain("K1"), L1: gain("L1"), K2: gain("K2"), L2: gain("L2")}
		p.FreeModes = control.FreeModes{Deviation: a.Get("deviation").Matrix(), Mean: a.Get("mean").Matrix()}
		states, inputs, _ := p.Dims()
		p.Dt = a.Get("dt").Positive()
		p.XRef, p.URef = a.Get("x_ref").Repeated(states), a.Get("u_ref").Repeated(inputs)
		p.UMin, p.UMax = a.Get("u_min").Repeated(inputs), a.Get("u_max").Repeated(inputs)
		if plant != 0 {
			term := func(name string) *mat.Dense { return bridge.ArgsAt(plant).Get(name).Matrix() }
			p.Plant = &control.Plant{A: term("A"), ABar: term("A_bar"), B1: term("B1"), B1Bar: term("B1_bar"), B2: term("B2"), B2Bar: term("B2_bar")}
		}
		if err := p.Validate(); err != nil {
			return nil, err
		}
		return heldPolicy{p}, p.CheckLimits()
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
