package facade

import (
	"errors"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

type heldPolicy struct{ *control.Policy }

func policyOf(v *bridge.Value) *control.Policy { return bridge.As[heldPolicy](v.Handle()).Policy }

func holdPolicy(p *control.Policy, err error) (any, error) { return heldPolicy{p}, err }

func (p heldPolicy) Part(name string) any {
	switch name {
	case "free_states":
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) { return p.FreeStates(), nil })
	case "rest_point":
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) {
			if x, u, rests := p.RestPoint(); rests {
				return []any{x, u}, nil
			}
			return nil, nil
		})
	case "rest":
		return bridge.Aside(bridge.Brief(p.Dims()), func() (any, error) { return worded(p.CheckRest()), nil })
	}
	return bridge.Timed(policyKeys, p.Policy, name)
}

// worded pairs each warning that is not nil with its class in mflq._warnings.
func worded(warnings ...error) (pairs []any) {
	for _, w := range warnings {
		if w != nil {
			pairs = append(pairs, []any{warningClass(w), fault.FromZero(w)})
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
	case errors.Is(warning, control.ErrNoRestPoint):
		return "SetpointWarning"
	}
	return "PolicyWarning"
}

// NewPolicy makes a policy from the keys of its file.
func NewPolicy(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		p := bridge.Decode[control.Policy](policyKeys, a.Get("keys").Members())
		if err := p.Validate(); err != nil {
			return nil, err
		}
		p.L1 = p.MeanGain()
		return heldPolicy{p}, p.CheckLimits()
	})
}

// LoadPolicy reads a policy file.
func LoadPolicy(args bridge.Address) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return holdPolicy(control.LoadPolicy(path)) })
}

func player(v *bridge.Value) int {
	number := v.Count()
	if number != 1 && number != 2 {
		v.Refuse("must be 1 or 2")
	}
	return number
}
