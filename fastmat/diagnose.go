package fastmat

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/spectrum"
)

var (
	errOverflow = fault.NoSolution("the solution is too large for float64; use larger units or smaller weights")
	errIdle     = fault.NoSolution("the gain is not determined: some combination of inputs has no effect (B) and no cost (R)")
	errNoRoot   = fault.NoSolution("no stabilising solution: the Riccati equation has no real root that keeps every closed-loop pole inside the unit circle, or is too close to that for float64 to tell")
)

// nearly is how close to deficient, or to the unit circle, a diagnosis takes for
// being so. It only picks the words for an equation that has already failed, and
// is wide because a repeated eigenvalue keeps half its digits or fewer.
const nearly = 1e-6

// diagnose explains why a balanced equation has no stabilising solution, given the closed loop of a root, if one is known.
func diagnose(e equation, closed *Matrix) error {
	a := e.a.Dense()
	unstable := func(modulus float64) bool { return modulus >= 1-nearly }
	if mode, state, found := hiddenMode(a.T(), e.b.T(), unstable); found {
		return &ModeError{Mode: mode, State: state, Unreached: true}
	}
	if e.b.cols > 0 {
		var effects mat.Dense
		effects.Stack(e.b, e.r)
		if least, _ := leastSingular(&effects); least <= nearly*nearly {
			return errIdle
		}
	}
	marginal := func(modulus float64) bool { return math.Abs(modulus-1) <= nearly }
	if mode, state, found := hiddenMode(a, e.q, marginal); found {
		return &ModeError{Mode: mode, State: state}
	}
	if closed == nil {
		return errNoRoot
	}
	if pole, ok := spectrum.Slowest(closed.Dense()); ok && math.Abs(cmplx.Abs(pole)-1) <= 100*nearly {
		return fault.NoSolution("no stabilising solution: the optimal closed loop keeps a pole at %s, on the unit circle, where the inputs can hold the cost at zero; add weight to Q or R", formatMode(pole/complex(cmplx.Abs(pole), 0)))
	}
	return errNoRoot
}

// hiddenMode looks for a suspect eigenvalue of a with an eigenvector that c
// does not see (the Popov-Belevitch-Hautus test), and for that vector's largest entry.
func hiddenMode(a, c mat.Matrix, suspect func(modulus float64) bool) (mode complex128, state int, found bool) {
	n, _ := a.Dims()
	outputs, _ := c.Dims()
	// The test costs an SVD a mode, so it is kept for the likeliest few.
	const tested = 4
	modes := suspectModes(a, c, suspect)
	for _, mode := range modes[:min(len(modes), tested)] {
		// The real form of [a − λI; c], for the real and imaginary parts of a vector.
		pencil := mat.NewDense(2*(n+outputs), 2*n, nil)
		for part, sign := range []float64{1, -1} {
			block := pencil.Slice(part*(n+outputs), (part+1)*(n+outputs), 0, 2*n).(*mat.Dense)
			for j := range n {
				for i := range n {
					block.Set(i, part*n+j, a.At(i, j))
				}
				for i := range outputs {
					block.Set(n+i, part*n+j, c.At(i, j))
				}
				block.Set(j, part*n+j, a.At(j, j)-real(mode))
				block.Set(j, (1-part)*n+j, sign*imag(mode))
			}
		}
		if least, vector := leastSingular(pencil); least <= nearly {
			for j := range n {
				if math.Hypot(vector[j], vector[n+j]) > math.Hypot(vector[state], vector[n+state]) {
					state = j
				}
			}
			return mode, state, true
		}
	}
	return 0, 0, false
}

// suspectModes returns the distinct suspect eigenvalues of a, those that c sees least coming first.
func suspectModes(a, c mat.Matrix, suspect func(modulus float64) bool) []complex128 {
	var eigen mat.Eigen
	if !eigen.Factorize(a, mat.EigenRight) {
		return nil
	}
	var vectors mat.CDense
	eigen.VectorsTo(&vectors)
	outputs, n := c.Dims()
	var modes []complex128
	seen := map[complex128]float64{}
	for k, mode := range eigen.Values(nil) {
		if imag(mode) < 0 || !suspect(cmplx.Abs(mode)) {
			continue
		}
		if twin := slices.IndexFunc(modes, func(other complex128) bool { return cmplx.Abs(other-mode) <= nearly }); twin >= 0 {
			// One eigenvector says little about a repeated mode.
			seen[modes[twin]] = min(seen[modes[twin]], nearly)
			continue
		}
		modes = append(modes, mode)
		for i := range outputs {
			var output complex128
			for j := range n {
				output += complex(c.At(i, j), 0) * vectors.At(j, k)
			}
			seen[mode] += cmplx.Abs(output)
		}
	}
	slices.SortStableFunc(modes, func(x, y complex128) int { return cmp.Compare(seen[x], seen[y]) })
	return modes
}

// leastSingular returns a tall matrix's least singular value, and its right vector.
func leastSingular(m *mat.Dense) (float64, []float64) {
	var svd mat.SVD
	if !svd.Factorize(m, mat.SVDThinV) {
		return math.Inf(1), nil
	}
	var v mat.Dense
	svd.VTo(&v)
	_, cols := m.Dims()
	return svd.Values(nil)[cols-1], mat.Col(nil, cols-1, &v)
}
