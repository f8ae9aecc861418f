package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/game"
)

func diagonal(size int, v float64) *mat.Dense {
	return mat.DenseCopyOf(mat.NewDiagDense(size, slices.Repeat([]float64{v}, size)))
}

func plant(a, b, c *mat.Dense) game.Spec {
	n, m := b.Dims()
	sensors, _ := c.Dims()
	s := game.Spec{A: a, B1: b, Q: diagonal(n, 1), QBar: diagonal(n, -0.5), R1: diagonal(m, 1), NoiseCov: diagonal(n, 1), Gamma: 1}
	s.C, s.SensorCov = c, diagonal(sensors, 1)
	return s
}

// randomPlant is dense, with a sensor for every two states.
func randomPlant(rng *rand.Rand, n int) game.Spec {
	spread := 1 / math.Sqrt(float64(n))
	return plant(normals(rng, n, n, 0.6*spread), normals(rng, n, measure.Inputs(n), spread), normals(rng, (n+1)/2, n, spread))
}

// quadrotor hovers, with its pose measured. A state is position, tilt, velocity and spin, three entries each.
func quadrotor() game.Spec {
	const dt, gravity, mass, arm, drag, inertia = 0.02, 9.81, 1, 0.12, 0.02, 0.01
	rates := mat.NewDense(16, 16, nil)
	dense.AddAt(rates, 0, 6, 1, dense.Identity(6))
	rates.Set(6, 4, gravity)
	rates.Set(7, 3, -gravity)
	for i, signs := range [][]float64{{1, 1, 1, 1}, {1, 1, -1, -1}, {-1, 1, 1, -1}, {1, -1, 1, -1}} {
		effect := []float64{1 / mass, arm / inertia, arm / inertia, drag / inertia}[i]
		dense.AddAt(rates, 8+i, 12, effect, mat.NewDense(1, 4, signs))
	}
	var step mat.Dense
	rates.Scale(dt, rates)
	step.Exp(rates)
	return plant(dense.Clone(dense.Part(&step, 0, 0, 12, 12)), dense.Clone(dense.Part(&step, 0, 12, 12, 4)), dense.Beside(6, 12, 6, dense.Identity(6), nil))
}
