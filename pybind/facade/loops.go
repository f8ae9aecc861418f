package facade

import (
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
)

// OpenLoops returns both blocks' whole loops, cut at the plant's inputs.
func OpenLoops(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p := gameOf(a.Get("game")), policyOf(a.Get("policy"))
		return bridge.Finish(false, func() (any, error) { return game.OpenLoops(g, p) })
	})
}
