package game

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

// A Solution is a game's saddle point. With a horizon, its values are those of step 0.
type Solution struct {
	Policy *control.Policy
	Py, Pz *mat.Dense // the value matrices of the deviation and the mean; see [Spec.Sensing] for a fractional delay
	// PzLin is p in the mean's value xᵀPx + 2pᵀx + a constant. It is nil without a drift or a linear cost.
	PzLin []float64
	Cost  float64
	// FreeStates names, counting from 0, a state with a large share in each free mode: one
	// on the unit circle that no cost sees. The policy leaves these where they are.
	FreeStates []int

	game *Game
}

// Certificate returns the evidence that the solution is a saddle point. [Solve]
// has checked each condition already; this call works out their margins.
func (s *Solution) Certificate() Certificate {
	certificate, err := Certify(s.game, s.Policy)
	if err != nil {
		return Certificate{Reason: err.Error()}
	}
	return certificate
}

// Warnings lists what the policy's maker should hear, as [control.Policy.Warnings] does.
func (s *Solution) Warnings() []error {
	if s.game.Horizon() > 0 {
		return nil // each is about the long run
	}
	return block.Of(s.game).Warnings(s.Policy)
}

// Solve finds the game's equilibrium from each block's Riccati equation. If
// there is no saddle point, the error matches [ErrNoSolution] and names the
// block and the condition that fails, and with a horizon the step.
func Solve(g *Game) (*Solution, error) {
	if g.Horizon() > 0 {
		return g.solveFinite()
	}
	s := block.BorrowSolver(block.Of(g).Blocks[block.Deviation])
	defer s.Release()
	return equilibrium(s, g, func(i int) error { return s.Solve(block.Of(g).Reduced()[i]) })
}

// equilibrium assembles the solution from what solveBlock leaves in s.
func equilibrium(s *block.Solver, g *Game, solveBlock func(i int) error) (*Solution, error) {
	if err := block.Of(g).Runnable(); err != nil {
		return nil, g.reword(err)
	}
	solution := &Solution{game: g}
	var values [2]*mat.Dense
	for i, b := range block.Of(g).Reduced() {
		if i == block.Deviation || g.meanField {
			if err := solveBlock(i); err != nil {
				return nil, g.reword(s.Explain(b, err))
			}
		}
		s.Unstack(s.Gains[i])
		if err := s.Confirm(block.Of(g), i, s.Gains[i]); err != nil {
			return nil, g.reword(err)
		}
		values[i] = s.P.Dense()
		solution.Cost += fastmat.Dot(s.P, b.W)
	}
	var offsets block.Offsets
	if block.Of(g).Affine() {
		mean := block.Of(g).Settle(s.Gains[block.Mean])
		if err := mean.OffsetFlaw(); err != nil {
			return nil, g.reword(fault.NoSolution("no certified saddle point: %w", err))
		}
		offsets, solution.PzLin = mean.Offsets, mean.Linear()
		solution.Cost += mean.AffineCost()
	}
	solution.Policy, solution.Py, solution.Pz = block.Of(g).PolicyWith(s.Gains, offsets), values[block.Deviation], values[block.Mean]
	solution.FreeStates = solution.Policy.FreeStates()
	return solution, nil
}
