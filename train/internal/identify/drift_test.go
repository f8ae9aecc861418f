package identify

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func TestIdentifyFitsADriftAndKeepsTheCost(t *testing.T) {
	for seed, sensors := range []*mat.Dense{nil, game.Diag(0.01, 0.01)} {
		random := rand.New(rand.NewPCG(3, uint64(seed)))
		terms := Terms{Cross: true, Affine: true, Indefinite: seed == 0}
		spec := terms.Add(random, Recipe{States: 2, Inputs1: 1, Inputs2: 1, Radius: 0.8, Gamma: 0.9, Level: 10}.Random(random)).Spec()
		spec.XRef, spec.URef, spec.SensorCov = []float64{100, -5}, []float64{3}, sensors
		plant := Must(game.New(spec))
		run := record(t, plant, 3, sim.Scenario{Steps: 4000, Adversary: sim.Silent, Dither: 1})
		spec.A, spec.Drift = game.Diag(1, 1), []float64{0, 0}
		fit := Must(fitGame(Must(game.New(spec)), &run.Trajectory))

		got, want := fit.Spec(), plant.Spec()
		if !floats.EqualApprox(got.Drift, want.Drift, 0.03) || got.URef[0] != 3 {
			t.Errorf("the drift is %v at a u_ref of %v, want %v at 3", got.Drift, got.URef, want.Drift)
		}
		if !mat.Equal(got.S1, want.S1) || !mat.Equal(got.S2Bar, want.S2Bar) || !floats.Equal(got.QLin, want.QLin) || got.Indefinite != want.Indefinite {
			t.Errorf("the cost has changed:\n%s", fit.Marshal())
		}
	}
}
