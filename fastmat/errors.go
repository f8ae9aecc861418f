package fastmat

import (
	"fmt"
	"math"

	"github.com/mflq/mflq/internal/fault"
)

var (
	// ErrInput marks an argument that is malformed.
	ErrInput = fault.ErrInput
	// ErrNoSolution marks an equation that has no stable solution.
	ErrNoSolution = fault.ErrNoSolution
)

// ModeError names the mode of A through which a Riccati equation has no stabilising solution.
type ModeError struct {
	// Mode is the eigenvalue of A.
	Mode complex128
	// State, counted from 0, has the largest share in the mode.
	State int
	// Unreached says that no input reaches the mode. Otherwise it lies on the
	// unit circle and carries no cost.
	Unreached bool
}

func (e *ModeError) Error() string {
	mode := fmt.Sprintf("the mode at %s (mostly %v)", formatMode(e.Mode), fault.State(e.State))
	if e.Unreached {
		return "cannot stabilise: " + mode + " is not reached by any input"
	}
	return "no stabilising solution: " + mode + " is on the edge of stability and carries no cost, so the optimal control leaves it there; give it weight in Q"
}

// Unwrap returns an error that matches ErrNoSolution, and carries the state.
func (e *ModeError) Unwrap() error {
	return fault.NoSolution("no solution, through %v", fault.State(e.State))
}

func formatMode(mode complex128) string {
	if math.Abs(imag(mode)) <= 1e-6*math.Abs(real(mode)) {
		return fmt.Sprintf("%.6g", real(mode))
	}
	return fmt.Sprintf("%.6g±%.6gi", real(mode), math.Abs(imag(mode)))
}
