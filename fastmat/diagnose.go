package fastmat

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

var (
	errOverflow         = fault.NoSolution("the solution is too large for float64; use larger units or smaller weights")
	errUndeterminedGain = fault.NoSolution("the gain is not determined: some combination of inputs has no effect (B) and no cost (R)")
	errNoRoot           = fault.NoSolution("no stabilising solution: the Riccati equation has no real root that keeps every closed-loop pole inside the unit circle, or is too close to that for float64 to tell")
)

// nearly is the tolerance of a diagnosis, on rank and on distance from the unit circle.
// It only picks the message for an equation that has already failed, and is
// wide because a repeated eigenvalue keeps half its digits or fewer.
const nearly = 1e-6

// diagnose explains why a balanced equation has no stabilising solution, given the closed loop of a root, if one is known.
func diagnose(e equation, closed *Matrix) error {
	if !check.IsFinite(e.a.MaxAbs() + e.b.MaxAbs() + e.q.MaxAbs() + e.r.MaxAbs()) {
		return errOverflow
	}
	a := e.a.Dense()
	unstable := func(modulus float64) bool { return modulus >= 1-nearly }
	if mode, state, found := hiddenMode(a.T(), e.b.T(), unstable); found {
		return &ModeError{Mode: mode, State: state, Unreached: true}
	}
	if e.b.cols > 0 {
		var effects mat.Dense
		effects.Stack(e.b, e.r)
		if dense.NullSpace(&effects, nearly*nearly) != nil {
			return errUndeterminedGain
		}
	}
	marginal := func(modulus float64) bool { return math.Abs(modulus-1) <= nearly }
	if mode, state, found := hiddenMode(a, e.q, marginal); found {
		return &ModeError{Mode: mode, State: state}
	}
	if closed == nil {
		return errNoRoot
	}
	if pole, ok := dense.Slowest(closed.Dense()); ok && math.Abs(cmplx.Abs(pole)-1) <= 100*nearly {
		return fault.NoSolution("no stabilising solution: the optimal closed loop keeps a pole at %s, on the unit circle, where the inputs can hold the cost at zero; add weight to Q or R", formatMode(pole/complex(cmplx.Abs(pole), 0)))
	}
	return errNoRoot
}

// hiddenMode looks for a suspect eigenvalue of a with an eigenvector that c
// does not see, and for that vector's largest entry.
func hiddenMode(a, c mat.Matrix, suspect func(modulus float64) bool) (pole complex128, state int, found bool) {
	n, _ := a.Dims()
	// The test costs an SVD a mode, so it is kept for the likeliest few.
	const tested = 4
	modes := suspectModes(a, c, suspect)
	for _, mode := range modes[:min(len(modes), tested)] {
		if hidden := dense.NullSpace(dense.Pencil(a, c, mode.Pole), nearly); hidden != nil {
			shares := make([]float64, n)
			for i, v := range hidden[0] {
				shares[i%n] += v * v
			}
			return mode.Pole, dense.LargestEntry(shares), true
		}
	}
	return 0, 0, false
}

// suspectModes returns the distinct suspect modes of a, those that c sees least coming first.
func suspectModes(a, c mat.Matrix, suspect func(modulus float64) bool) (modes []dense.Mode) {
	for _, mode := range dense.Modes(a, c) {
		switch twin := slices.IndexFunc(modes, func(other dense.Mode) bool { return cmplx.Abs(other.Pole-mode.Pole) <= nearly }); {
		case twin >= 0:
			// One eigenvector says little about a repeated mode.
			modes[twin].Seen = min(modes[twin].Seen, nearly)
		case suspect(cmplx.Abs(mode.Pole)) && !cmplx.IsInf(mode.Pole):
			modes = append(modes, mode)
		}
	}
	slices.SortStableFunc(modes, func(x, y dense.Mode) int { return cmp.Compare(x.Seen, y.Seen) })
	return modes
}
