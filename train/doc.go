// Package train learns a game's equilibrium by policy steps.
//
// Training is three choices. The [Method] is the update rule, which
// says how to step. The [Scheme] says who moves when. The [Oracle] says where
// cost, gradient and covariance come from: the model, or samples. Every choice
// has a default, and so have the starting gains and the step size.
package train

import "github.com/mflq/mflq/internal/fault"

var (
	// ErrInput matches, under errors.Is, every error about a malformed option or start.
	ErrInput = fault.ErrInput
	// ErrNoSolution matches the error for a problem that has no answer.
	ErrNoSolution = fault.ErrNoSolution
	// ErrNotConverged matches the error of training that stops short of an answer.
	ErrNotConverged = fault.ErrNotConverged
)
