// Package control applies a mean-field feedback policy:
//
//	u₁ = clamp(u_ref − K₁(x − x̄) − L₁(x̄ − x_ref))
//	u₂ =               K₂(x − x̄) + L₂(x̄ − x_ref)
//
// where x is an agent's state and x̄ the population's mean. Player 1 is the
// controller; player 2 is the adversary that it was made to withstand.
//
// A [Policy] holds the gains, and reads and writes their file. A [Controller]
// computes inputs from states without allocating. The package links no trainer,
// no networking and no cgo.
package control

import "github.com/mflq/mflq/internal/fault"

// ErrInput matches, under errors.Is, every error about a malformed policy, file or state.
var ErrInput = fault.ErrInput
