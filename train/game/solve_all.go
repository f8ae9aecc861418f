package game

import (
	"context"
	"slices"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/parallel"
)

// SolveAll solves each game, on the given number of goroutines, or on all cores
// if that is zero. Solutions and errors come back by index, and a game that
// fails spoils no other. Once ctx ends, the games not yet begun get its error.
//
// Small games of one size that follow each other are solved together, one in each vector lane.
func SolveAll(ctx context.Context, games []*Game, workers int) ([]*Solution, []error) {
	solutions, errs := make([]*Solution, len(games)), make([]error, len(games))
	starts := cutIntoGroups(games)
	parallel.Spread(workers, len(starts)-1, 1, func(next func() (int, bool)) {
		for i, ok := next(); ok; i, ok = next() {
			switch from, to := starts[i], starts[i+1]; {
			case ctx.Err() != nil:
				copy(errs[from:to], slices.Repeat([]error{ctx.Err()}, to-from))
			case to-from == 1:
				solutions[from], errs[from] = Solve(games[from])
			default:
				solveGroup(solutions[from:], errs[from:], games[from:to])
			}
		}
	})
	return solutions, errs
}

// cutIntoGroups returns where each group starts, and where the last ends. A group fills the lanes, or is one game.
func cutIntoGroups(games []*Game) []int {
	starts := []int{0}
	for from := 0; from < len(games); starts = append(starts, from) {
		n, m1, m2 := games[from].Sizes()
		differs := func(g *Game) bool {
			states, inputs1, inputs2 := g.Sizes()
			return states != n || inputs1 != m1 || inputs2 != m2
		}
		size := fastmat.GroupSize(n, m1+m2)
		if size == 0 || from+size > len(games) || slices.ContainsFunc(games[from:from+size], differs) {
			size = 1
		}
		from += size
	}
	return starts
}

func solveGroup(solutions []*Solution, errs []error, games []*Game) {
	s := block.BorrowSolver(block.Of(games[0]).Blocks[block.Deviation])
	defer s.Release()
	n, m1, m2 := games[0].Sizes()
	for i := range s.Groups {
		if i == block.Mean && !slices.ContainsFunc(games, (*Game).MeanField) {
			break
		}
		if s.Groups[i] == nil {
			s.Groups[i] = fastmat.NewRiccatiGroup(n, m1+m2)
		}
		for lane, g := range games {
			a, b, q, r := s.Pose(block.Of(g).Reduced()[i])
			s.Groups[i].Set(lane, a, b, q, r)
		}
		s.Groups[i].Solve()
	}
	for lane, g := range games {
		solutions[lane], errs[lane] = equilibrium(s, g, func(i int) error {
			b := block.Of(g).Reduced()[i]
			if s.Groups[i].Result(lane, s.P, s.K) && s.IsSaddle(b) {
				return nil
			}
			return s.Solve(b)
		})
	}
}
