// Package game describes zero-sum mean-field linear-quadratic games, and finds
// their costs, gradients and equilibria from the model.
//
// Each agent moves by
//
//	x′ = Ax + Āx̄ + B₁u₁ + B̄₁ū₁ + B₂u₂ + B̄₂ū₂ + common noise + own noise
//
// where a bar over x or u is the population's mean. Player 1 minimises the
// discounted cost with u₁ = −K₁(x − x̄) − L₁x̄, and player 2 maximises it with
// u₂ = +K₂(x − x̄) + L₂x̄.
//
// The game splits into two plain zero-sum games, its blocks. The deviation
// x − x̄ has the unbarred matrices and the gains K. The mean x̄ has the sums
// A + Ā, B₁ + B̄₁, …, R₂ + R̄₂ and the gains L. In a block the stage cost is
// xᵀQx + u₁ᵀR₁u₁ − u₂ᵀR₂u₂, and the game's cost is the sum of the blocks'.
// LQR and mean-field LQR are games whose player 2 has no inputs.
package game

import "github.com/mflq/mflq/internal/fault"

var (
	// ErrInput matches, under errors.Is, every error about a malformed game, policy or file.
	ErrInput = fault.ErrInput
	// ErrNoSolution matches every error about a game or response that has no answer.
	ErrNoSolution = fault.ErrNoSolution
)
