package facade

import (
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
)

// Assumptions reports on A1 and A2.
func Assumptions(args bridge.Address) (bridge.Handle, error) {
	return onGame(args, func(g *game.Game) (any, error) { return game.Assumptions(g) })
}

// BreakdownLevel returns the least scaling of R2 that leaves a saddle point.
func BreakdownLevel(args bridge.Address) (bridge.Handle, error) {
	return onGame(args, func(g *game.Game) (any, error) { return game.BreakdownLevel(g) })
}

// Certify tests whether a policy is the saddle point.
func Certify(args bridge.Address) (bridge.Handle, error) {
	return onPair(args, func(g *game.Game, p *control.Policy) (any, error) { return game.Certify(g, p) })
}

// Stability reports on a policy's closed loops.
func Stability(args bridge.Address) (bridge.Handle, error) {
	return onPair(args, func(g *game.Game, p *control.Policy) (any, error) { return game.Stability(g, p) })
}

// Margins reports on the whole loop, with its filter and delay. Its search is never brief.
func Margins(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p := gameOf(a.Get("game")), policyOf(a.Get("policy"))
		return bridge.Finish(false, func() (any, error) { return game.Margins(g, p) })
	})
}

// PLBounds returns the two-sided Polyak-Łojasiewicz inequalities.
func PLBounds(args bridge.Address) (bridge.Handle, error) {
	return onPair(args, func(g *game.Game, p *control.Policy) (any, error) { return game.PLBounds(g, p) })
}

// BestResponse returns the policy with one player's gains replaced by its best response.
func BestResponse(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p, responder := gameOf(a.Get("game")), policyOf(a.Get("policy")), player(a.Get("player"))
		return bridge.Finish(brief(g), func() (any, error) { return holdPolicy(game.BestResponse(g, p, responder)) })
	})
}

// Advantage returns the extra cost of one step under the other policy.
func Advantage(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p, other := gameOf(a.Get("game")), policyOf(a.Get("policy")), policyOf(a.Get("other"))
		x, xbar := slices.Clone(a.Get("x").Vector()), slices.Clone(a.Get("xbar").Vector())
		return bridge.Finish(brief(g), func() (any, error) { return game.Advantage(g, p, other, x, xbar) })
	})
}

// CostDifference returns the other policy's cost less the first's.
func CostDifference(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p, other := gameOf(a.Get("game")), policyOf(a.Get("policy")), policyOf(a.Get("other"))
		return bridge.Finish(brief(g), func() (any, error) { return game.CostDifference(g, p, other) })
	})
}
