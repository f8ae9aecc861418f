package dense

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestSymmetricEigenvaluesAtAnyScale(t *testing.T) {
	for _, s := range []float64{1e-300, 1e-130, 1, 1e160, 1e300} {
		// The last state is apart from the others, and keeps its own scale.
		got := SymmetricEigenvalues(mat.NewDense(3, 3, []float64{2 * s, s, 0, s, 2 * s, 0, 0, 0, -1}))
		if want := []float64{-1, s, 3 * s}; !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a/b-1) < 1e-14 }) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestSymmetricEigenvaluesOfRankOne(t *testing.T) {
	for n := 1; n <= 40; n++ {
		got, want := SymmetricEigenvalues(mat.NewDense(n, n, slices.Repeat([]float64{1}, n*n))), append(make([]float64, n-1), float64(n))
		if !floats.EqualApprox(got, want, 1e-13) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
