package facade

import (
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/bridge"
	"github.com/mflq/mflq/train/game"
)

// Assumptions reports on A1 and A2.
func Assumptions(g bridge.Handle) (bridge.Handle, error) {
	return onGame(g, func(g *game.Game) (any, error) { return game.Assumptions(g) })
}

// BreakdownLevel returns the least scaling of R2 that leaves a saddle point.
func BreakdownLevel(g bridge.Handle) (bridge.Handle, error) {
	return onGame(g, func(g *game.Game) (any, error) { return game.BreakdownLevel(g) })
}

// Certify tests whether a policy is the saddle point.
func Certify(g, p bridge.Handle) (bridge.Handle, error) {
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) { return game.Certify(g, p) })
}

// Stability reports on a policy's closed loops.
func Stability(g, p bridge.Handle) (bridge.Handle, error) {
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) { return game.Stability(g, p) })
}

// PLBounds returns the two-sided Polyak-Łojasiewicz inequalities.
func PLBounds(g, p bridge.Handle) (bridge.Handle, error) {
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) { return game.PLBounds(g, p) })
}

// BestResponse returns the policy with one player's gains replaced by its best response.
func BestResponse(g, p bridge.Handle, args bridge.Address) (_ bridge.Handle, err error) {
	defer bridge.Recover(&err)
	responder := player(bridge.ArgsAt(args).Get("player"))
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) {
		return holdPolicy(game.BestResponse(g, p, responder))
	})
}

// Advantage returns the extra cost of one step under the other policy.
func Advantage(g, p, other bridge.Handle, args bridge.Address) (_ bridge.Handle, err error) {
	defer bridge.Recover(&err)
	a, o := bridge.ArgsAt(args), policyOf(other)
	x, xbar := slices.Clone(a.Get("x").Vector()), slices.Clone(a.Get("xbar").Vector())
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) { return game.Advantage(g, p, o, x, xbar) })
}

// CostDifference returns the other policy's cost less the first's.
func CostDifference(g, p, other bridge.Handle) (bridge.Handle, error) {
	o := policyOf(other)
	return onPair(g, p, func(g *game.Game, p *control.Policy) (any, error) { return game.CostDifference(g, p, o) })
}
