package sim_test

import (
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/sim"
)

func TestEnvironmentStepsThePlant(t *testing.T) {
	g := gametest.Parse("{A: 2, A_bar: 1, B1: 1, B2: 10, Q: 1, R1: 1, R2: 1, drift: 0.5, init_mean: 1, init_cov: 0, init_cov_common: 0}")
	env := gametest.Must(sim.NewEnvironment(g, 2))
	gametest.Must(env.Reset(0))
	x, done, err := env.Step([]float64{1, 0, 0, 1})
	if want := []float64{4.5, 13.5}; err != nil || done || !floats.EqualApprox(x, want, 1e-12) {
		t.Errorf("got %v, %v, %v; want %v", x, done, err, want)
	}
}
