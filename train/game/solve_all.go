package game

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/parallel"
	"github.com/mflq/mflq/internal/simd"
)

// SolveAll solves each game, on the given number of goroutines, or on all cores
// if that is zero. Solutions and errors come back by index, and a game that
// fails spoils no other. Once ctx ends, the games not yet begun get its error.
//
// Small games of one size, without a horizon, that follow each other are solved together, one in each vector lane.
func SolveAll(ctx context.Context, games []*Game, workers int) ([]*Solution, []error) {
	solutions, errs, _ := solveAll(ctx, games, workers)
	return solutions, errs
}

// solveAll also counts the games whose every block was solved in a lane.
func solveAll(ctx context.Context, games []*Game, workers int) ([]*Solution, []error, int) {
	solutions, errs := make([]*Solution, len(games)), make([]error, len(games))
	var inLanes atomic.Int64
	starts := cutIntoGroups(games)
	parallel.Spread(workers, len(starts)-1, 1, func(next func() (int, bool)) {
		for i, ok := next(); ok; i, ok = next() {
			switch from, to := starts[i], starts[i+1]; {
			case ctx.Err() != nil:
				copy(errs[from:to], slices.Repeat([]error{ctx.Err()}, to-from))
			case to-from == 1:
				solutions[from], errs[from] = Solve(games[from])
			default:
				inLanes.Add(solveGroup(solutions[from:], errs[from:], games[from:to]))
			}
		}
	})
	return solutions, errs, int(inLanes.Load())
}

// cutIntoGroups returns where each group starts, and where the last ends. A group fills the lanes, or is one game.
func cutIntoGroups(games []*Game) []int {
	starts := []int{0}
	for from := 0; from < len(games); starts = append(starts, from) {
		n, m1, m2 := block.Of(games[from]).Blocks[block.Deviation].Sizes()
		differs := func(g *Game) bool {
			states, inputs1, inputs2 := block.Of(g).Blocks[block.Deviation].Sizes()
			return states != n || inputs1 != m1 || inputs2 != m2 || g.Horizon() > 0
		}
		size := fastmat.BundleSize
		if max(n, m1+m2) > simd.LargestByLane || from+size > len(games) || slices.ContainsFunc(games[from:from+size], differs) {
			size = 1
		}
		from += size
	}
	return starts
}

// solveGroup returns how many of the games needed nothing but their lane.
func solveGroup(solutions []*Solution, errs []error, games []*Game) (inLanes int64) {
	s := block.BorrowSolver(block.Of(games[0]).Blocks[block.Deviation])
	defer s.Release()
	n, m1, m2 := block.Of(games[0]).Blocks[block.Deviation].Sizes()
	var solved [2][fastmat.BundleSize]bool
	for i := range s.Groups {
		if i == block.Mean && !slices.ContainsFunc(games, (*Game).MeanField) {
			break
		}
		if s.Groups[i] == nil {
			s.Groups[i] = fastmat.NewRiccatiBundle(n, m1+m2)
		}
		group := s.Groups[i]
		if !group.Simultaneous() {
			break
		}
		group.S.Zero()
		for lane, g := range games {
			a, b, q, r, cross := s.Pose(block.Of(g).Reduced()[i])
			group.A.SetLane(lane, a)
			group.B.SetLane(lane, b)
			group.Q.SetLane(lane, q)
			group.R.SetLane(lane, r)
			if cross != nil {
				group.S.SetLane(lane, cross)
			}
		}
		solved[i] = group.Solve()
	}
	for lane, g := range games {
		alone := false
		solutions[lane], errs[lane] = equilibrium(s, g, func(i int) error {
			b := block.Of(g).Reduced()[i]
			if solved[i][lane] {
				s.Groups[i].X.Lane(s.P, lane)
				s.Groups[i].K.Lane(s.K, lane)
				if s.IsSaddle(b) {
					return nil
				}
			}
			alone = true
			return s.Solve(b)
		})
		if !alone {
			inLanes++
		}
	}
	return inLanes
}
