package facade

import (
	"github.com/mflq/mflq/pybind/bridge"
	"github.com/mflq/mflq/pybind/direct"
)

// DareStack solves a stack of Riccati equations, and returns its failures.
func DareStack(args bridge.Address, progress bridge.Callable) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) { return direct.SolveStack(true, a, progress) })
}

// DlyapStack solves a stack of Lyapunov equations, and returns its failures.
func DlyapStack(args bridge.Address, progress bridge.Callable) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) { return direct.SolveStack(false, a, progress) })
}
