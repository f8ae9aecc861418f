package law

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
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

func TestPopulationFeelsItsDelayAndBias(t *testing.T) {
	scalar := func(v float64) *mat.Dense { return mat.NewDense(1, 1, []float64{v}) }
	// x′ − 5 = (x − 5) + (u − 2) + 10b, 1.25 steps late, and y = (x, 2x)
	p := NewPopulation(Model{
		State: Term{M: scalar(1), Rest: []float64{5}}, Input: Term{M: scalar(1), Rest: []float64{2}}, Bias: Term{M: scalar(10)},
		C: mat.NewDense(2, 1, []float64{1, 2}), WholeDelay: 1, Fraction: 0.25,
	}, 2)
	y := make([]float64, 4)
	for range 2 {
		p.Reset()
		p.Bias[1] = 1
		for step, want := range [][2]float64{{5, 15}, {8, 25}, {9, 35}, {9, 45}} {
			u := []float64{2, 2}
			if step == 0 {
				u[0] = 6
			}
			if !p.Step(u, nil, nil) || !p.Measure(y, nil) || !slices.Equal(y, []float64{want[0], 2 * want[0], want[1], 2 * want[1]}) {
				t.Errorf("step %d: %v, want %v", step, y, want)
			}
		}
	}
}

func TestNoiseHasItsCovariance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	normal := func(dst []float64) {
		for i := range dst {
			dst[i] = random.NormFloat64()
		}
	}
	for _, entries := range [][]float64{{4, 0, 0, 0.25}, {4, -0.8, -0.8, 0.25}, {4, 1, 1, 0.25}} {
		cov, rows := mat.NewDense(2, 2, entries), mat.NewDense(20001, 2, nil)
		NewNoise(cov).Add(rows.RawMatrix().Data, normal)
		var got mat.SymDense
		stat.CovarianceMatrix(&got, rows, nil)
		if !mat.EqualApprox(&got, cov, 0.03) {
			t.Errorf("covariance %v, want %v", got.RawSymmetric().Data, entries)
		}
	}
}
