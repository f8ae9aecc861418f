package game

import (
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

// BreakdownLevel returns the least factor by which R2 and R2_bar can be scaled
// with a saddle point remaining; its square root is the H∞ level. It is above 1
// if the game has no saddle point as it stands, and zero if one remains however
// small they are, as when player 2 cannot affect the cost.
// The error matches [ErrNoSolution] if no factor is enough.
//
// The level is good to 1e-9, relative, and to 1e-6 past 64 states.
func BreakdownLevel(g *Game) (float64, error) {
	const tolerance, coarse = 1e-9, 1e-6 // as documented above
	if _, _, m2 := g.Sizes(); m2 == 0 {
		return 0, fault.Input("the game has no player 2, so it has no breakdown level")
	}
	if g.Horizon() > 0 {
		return block.Of(g).Finite.BreakdownLevel(tolerance)
	}
	s := block.BorrowSolver(block.Of(g).Blocks[block.Deviation])
	defer s.Release()
	level := 0.0
	for i, b := range block.Of(g).Reduced() {
		if i == block.Mean && !g.meanField {
			break // its equilibrium is the deviation's
		}
		own, err := s.BreakdownLevel(b, tolerance, coarse)
		if err != nil {
			return 0, err
		}
		level = max(level, own)
	}
	return level, nil
}
