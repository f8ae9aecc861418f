package game_test

import (
	"errors"
	"fmt"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestAMeanIsRefusedExactlyWhereVehiclesWouldDiverge(t *testing.T) {
	verdicts := map[bool]int{}
	for _, keys := range []string{"", "sensor_cov: 1e-3, delay: 1.4, ", "B1_bar: -0.8, A_bar: -0.5, ", "B1_bar: 2, delay: 2, "} {
		for _, coupling := range []float64{0, 0.5, 3, -2, 8} {
			g := Parse(fmt.Sprintf("{A: 0.8, B1: 1, Q: 1, R1: 1, noise_cov: 1e-3, bias: 1, %sbias_bar: %v}", keys, coupling))
			policy := Must(game.Solve(g)).Policy
			w, u := newWorld(g, mat.NewDense(2, 1, []float64{0.01, 0})), make([]float64, 2)
			w.load = mat.NewDense(2, 1, []float64{0.001, 0.002})
			var vehicles [2]*control.Fleet
			for i := range vehicles {
				vehicles[i] = Must(control.NewFleet(policy, control.FleetOptions{Allow: control.Allow{Unstable: true}}))
			}
			diverged := false
			for step := 0; step < 1000 && !diverged; step++ {
				y := w.measure()
				for i, vehicle := range vehicles {
					if err := vehicle.Step(u[i:i+1], control.Reading{Y: y[i : i+1], Mean: []float64{floats.Sum(y) / 2}}); err != nil {
						t.Fatal(err)
					}
				}
				w.step(u)
				diverged = floats.Norm(y, 2) > 10
			}
			verdicts[diverged]++

			strict := fleetOf(g, 1)
			if err := strict.Step(u[:1], control.Reading{Y: []float64{0}, Mean: []float64{0}}); errors.Is(err, control.ErrUnstableMean) != diverged {
				t.Errorf("%sbias_bar %v: diverged is %v, but the error is %v", keys, coupling, diverged, err)
			}
			if err := strict.Step(u[:1], control.Reading{Y: []float64{0}}); err != nil {
				t.Errorf("%sbias_bar %v, without a mean: %v", keys, coupling, err)
			}
		}
	}
	if len(verdicts) != 2 {
		t.Errorf("the cases all end alike: %v", verdicts)
	}
}
