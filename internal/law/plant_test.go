package law

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestPlantSumsItsTerms(t *testing.T) {
	scalar := func(v float64) *mat.Dense { return mat.NewDense(1, 1, []float64{v}) }
	// x′ = 2(x − 1) + 10(x̄ − 1) + 3u
	plant, next := NewPlant(2, Term{scalar(2), scalar(10), []float64{1}}, Term{M: scalar(3)}), []float64{7, 7}
	if !plant.Step(next, []float64{1, 5}, []float64{1, -1}) || !slices.Equal(next, []float64{23, 25}) {
		t.Error(next)
	}
	if plant.Step(next, []float64{1, 5}, []float64{1, math.Inf(1)}) {
		t.Error("stepped an infinite input")
	}
}
