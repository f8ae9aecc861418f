package train

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/sim"
)

func checkConverges(t *testing.T, name string, c trial, tolerance float64) {
	t.Helper()
	if result, e := c.run(t); !result.Converged || !(e <= min(tolerance, result.ErrorBound)) {
		t.Errorf("%s: the error is %.3g, and its bound %.3g: %s", name, e, result.ErrorBound, result.Reason)
	}
}

func TestAwkwardGamesAreLearnedFromSamples(t *testing.T) {
	stable := Parse("{A: [[0.9, 0], [0, 0.9]], B: [[1, 0], [0, 1]], Q: 1, R: 1, gamma: 0.9, noise_cov: 0.01, noise_cov_common: 0.01}")
	few := Options{Samples: 4e6}
	for name, c := range map[string]trial{
		"carts":        {plant: Parse(carts), agents: 30, opts: Options{Seed: 1}},
		"input units":  {plant: inUnits(stable, 1, 100), opts: few},
		"wider units":  {plant: inUnits(stable, 1000, 1), opts: few},
		"Zhang's game": {plant: zhang("1"), opts: few},
		"a lone robot": {plant: Parse("{A: [[1, 0.1], [0, 1]], B: [0, 0.1], Q: 1, R: 1}"), agents: 1},
	} {
		checkConverges(t, name, c, 0.02)
	}
	for seed := range uint64(6) {
		checkConverges(t, "small time steps", trial{plant: integrator(day, ""), opts: Options{Seed: seed}}, 0.02)
	}
}

func TestEachRemedyWorks(t *testing.T) {
	g, _ := sampledGame(3, 2, 1, 0.9)
	scalar := func(r2 string) trial {
		return trial{plant: Parse("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, gamma: 0.95, noise_cov: 0.1, R2: " + r2 + "}"), opts: Options{Samples: 2e6}}
	}
	projected, usual := scalar("5"), trial{plant: g, opts: Options{Samples: 4e6}}
	projected.opts.Project, projected.opts.Zeta = true, 0.95
	skewed := Parse("{A: [[0.5, 0], [0, 0.5]], B: [1, 0.03], Q: [1, 100], R: 1, gamma: 0.9, init_cov: [1, 1e-3], init_cov_common: [1, 1e-3]}")
	for i, c := range []struct {
		remedy          string
		failing, mended trial
	}{
		{"leave out horizon", trial{plant: Parse(carts), opts: Options{Horizon: 20}}, trial{plant: Parse(carts)}},
		{"leave out horizon", trial{plant: g, opts: Options{Samples: 4e6, Horizon: 2}}, usual},
		{"leave out radius", trial{plant: g, opts: Options{Samples: 4e6, Radius: 0.3}}, usual},
		{"leave out step", trial{plant: g, opts: Options{Samples: 4e6, Step: 1e-6}}, usual},
		{"leave out step", trial{plant: g, opts: Options{Samples: 4e6, Step: 10}}, usual},
		{"leave out estimator", trial{plant: g, opts: Options{Samples: 4e6, Estimator: OnePoint}}, usual},
		{"allow more iterations", trial{plant: g, opts: Options{Samples: 4e6, Iterations: 2}}, usual},
		{"allow more samples", trial{plant: g, opts: Options{Samples: 1e5}}, usual},
		{"allow more samples", trial{plant: interbank(0.48), opts: Options{Seed: 1, Samples: DefaultSamples}}, trial{plant: interbank(0.48), opts: Options{Seed: 1}}},
		{"use the natural rule", trial{plant: skewed, opts: Options{Samples: 1e6, Method: Gradient}}, trial{plant: skewed, opts: Options{Samples: 1e6}}},
		{"train without it", projected, scalar("5")},
		{"raise R2", scalar("1.3"), scalar("5")},
	} {
		result, e := c.failing.run(t)
		if result.Converged || e > result.ErrorBound || !strings.Contains(result.Reason, c.remedy) {
			t.Errorf("case %d wants %q, and has an error of %.3g within %.3g: %s", i, c.remedy, e, result.ErrorBound, result.Reason)
		}
		checkConverges(t, c.remedy, c.mended, 0.05)
	}
}

func TestAGameJustShortOfASaddlePointDoesNotConverge(t *testing.T) {
	for seed := range uint64(12) {
		plant := Recipe{States: 1 + int(seed%2), Inputs1: 1, Inputs2: 1, Radius: 0.9, Gamma: 0.9, Level: 0.985}.Random(rand.New(rand.NewPCG(seed, 5)))
		if result, e := (trial{plant: plant, opts: Options{Seed: seed, Samples: 4e6}}).run(t); result.Converged || !math.IsNaN(e) {
			t.Errorf("seed %d: %s", seed, result.Reason)
		}
	}
}

func TestABuiltInOracleGetsTheVerdictOfAUsersSimulator(t *testing.T) {
	for _, level := range []float64{0.985, 10} {
		g := Recipe{States: 2, Inputs1: 1, Inputs2: 1, Radius: 0.9, Gamma: 0.9, Level: level}.Random(rand.New(rand.NewPCG(3, 5)))
		for _, horizon := range []int{0, 5} {
			builtIn := Must(Train(t.Context(), g, Options{Oracle: MKV, Horizon: horizon, Samples: 1e6}))
			users := Must(Train(t.Context(), withoutDynamics(g), Options{Simulator: Must(sim.New(g, sim.Options{})), Horizon: horizon, Samples: 1e6}))
			if builtIn.Converged != users.Converged || builtIn.ErrorBound != users.ErrorBound || !strings.HasPrefix(users.Reason, builtIn.Reason) {
				t.Errorf("the oracle says %q, and the simulator %q", builtIn.Reason, users.Reason)
			}
		}
	}
}
