package train

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// sampledGame is a random game with as many inputs for each player, a discount
// of 0.9, and R2 at ten times its least.
func sampledGame(seed uint64, n, m int, radius float64) (*game.Game, *control.Policy) {
	g := Recipe{States: n, Inputs1: m, Inputs2: m, Radius: radius, Gamma: 0.9, Level: 10}.Random(rand.New(rand.NewPCG(seed, 5)))
	return g, Must(game.Solve(g)).Policy
}

// withNoise returns g with the same variance of every private and common noise.
func withNoise(g *game.Game, variance float64) *game.Game {
	spec := g.Spec()
	n, _, _ := g.Sizes()
	spec.NoiseCov = game.Diag(slices.Repeat([]float64{variance}, n)...)
	spec.NoiseCovCommon = spec.NoiseCov
	return Must(game.New(spec))
}

// withoutDynamics returns g's weights on a plant from which nothing could be learned.
func withoutDynamics(g *game.Game) *game.Game {
	spec := g.Spec()
	n, m1, _ := g.Sizes()
	spec.A, spec.ABar, spec.B1, spec.B1Bar = game.Diag(slices.Repeat([]float64{7}, n)...), nil, mat.NewDense(n, m1, nil), nil
	return Must(game.New(spec))
}

func checkLearned(t *testing.T, name string, g *game.Game, opts Options, exact *control.Policy, tolerance float64) *Result {
	t.Helper()
	result, err := Train(t.Context(), g, opts)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if e := GainError(result.Policy, exact); !result.Converged || !(e < tolerance) {
		t.Errorf("%s: the gains are off by %.3g: %s", name, e, result.Reason)
	}
	return result
}

// simulatorFunc lets a test stand between the learner and a plant.
type simulatorFunc func(*sim.Batch) (*sim.Outcome, error)

func (f simulatorFunc) Rollouts(_ context.Context, batch *sim.Batch) (*sim.Outcome, error) {
	return f(batch)
}

// tampered is the mean-field simulator of g, with edit applied to each outcome.
func tampered(t *testing.T, g *game.Game, edit func(*sim.Batch, *sim.Outcome)) sim.Simulator {
	plant := Must(sim.New(g, sim.Options{}))
	return simulatorFunc(func(batch *sim.Batch) (*sim.Outcome, error) {
		out, err := plant.Rollouts(t.Context(), batch)
		edit(batch, out)
		return out, err
	})
}

// One step is redone here from the formula, out of what the simulator saw.
func TestOnePointStepIsExactlyAsStated(t *testing.T) {
	const tau, eta, count = 0.05, 1e-3, 50
	g, start := sampledGame(2, 3, 2, 0.6)
	var seen sim.Batch
	var costs []float64
	plant := tampered(t, g, func(batch *sim.Batch, out *sim.Outcome) {
		if len(out.Cost) == count && costs == nil {
			seen, costs = sim.Batch{K1: slices.Clone(batch.K1), K2: slices.Clone(batch.K2), L2: slices.Clone(batch.L2)}, out.Cost
		}
	})
	result := Must(Train(t.Context(), g, Options{
		Simulator: plant, Estimator: OnePoint, Method: Gradient, Scheme: Simultaneous,
		Start: start, Step: eta, Radius: tau, Batch: count, Horizon: 30, Iterations: 1,
	}))
	if !slices.Equal(seen.K1, slices.Repeat(start.K1.RawMatrix().Data, count)) {
		t.Error("player 1 moved while player 2 was perturbed")
	}
	for i, gain := range []*mat.Dense{start.K2, start.L2} {
		centre := gain.RawMatrix().Data
		want := slices.Clone(centre)
		for rollout, cost := range costs {
			v := floats.SubTo(make([]float64, 6), [][]float64{seen.K2, seen.L2}[i][6*rollout:][:6], centre)
			if !(math.Abs(floats.Norm(v, 2)-tau) <= 1e-14) {
				t.Fatalf("a perturbation has the norm %v", floats.Norm(v, 2))
			}
			floats.AddScaled(want, eta*6/(tau*tau)*cost/count, v)
		}
		if got := []*mat.Dense{result.Policy.K2, result.Policy.L2}[i].RawMatrix().Data; !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestDefaultsLearnToOnePercent(t *testing.T) {
	var errs []float64
	for seed := range uint64(7) {
		g, exact := sampledGame(seed, 4, 2, 0.9)
		result := checkLearned(t, "defaults", g, Options{Oracle: MKV, Seed: seed}, exact, 0.05)
		errs = append(errs, GainError(result.Policy, exact))
		if result.Samples > DefaultSamples {
			t.Errorf("spent %d samples", result.Samples)
		}
	}
	slices.Sort(errs)
	if !(errs[len(errs)/2] <= 0.01) {
		t.Errorf("the median of the errors %.4f is above 1%%", errs)
	}
}

func TestEverySampledLearnerConverges(t *testing.T) {
	g, exact := sampledGame(3, 2, 1, 0.9)
	for _, method := range []Method{Natural, Gradient} {
		for name, opts := range map[string]Options{
			"nested": {}, "led by 1": {Leader: 1}, "projected": {Project: true},
			"alternating": {Scheme: Alternating}, "simultaneous": {Scheme: Simultaneous},
		} {
			opts.Oracle, opts.Method, opts.Samples = MKV, method, 4e6
			checkLearned(t, name+" "+string(method), g, opts, exact, 0.05)
		}
	}
	checkLearned(t, "population", g, Options{Oracle: Population, Agents: 4, Samples: 1e7}, exact, 0.05)
}

func TestSampledTrainingStartsAnUnstablePlant(t *testing.T) {
	for seed, gamma := range []float64{0.9, 0.99, 1} {
		g := withNoise(Recipe{States: 3, Inputs1: 1, Radius: 1.5, Gamma: gamma}.Random(rand.New(rand.NewPCG(uint64(seed), 6))), 0.1)
		checkLearned(t, "unstable", g, Options{Oracle: MKV}, Must(game.Solve(g)).Policy, 0.05)
	}
}

func TestSampledTrainingIgnoresWorkersAndUnits(t *testing.T) {
	g, _ := sampledGame(4, 3, 1, 0.9)
	spec := g.Spec()
	learn := func(workers int) *Result {
		return Must(Train(t.Context(), Must(game.New(spec)), Options{Oracle: MKV, Workers: workers, Samples: 2e6}))
	}
	want := learn(1)
	if e := GainError(learn(2).Policy, want.Policy); e != 0 {
		t.Errorf("a second worker changed the gains by %v", e)
	}
	for _, weight := range []*mat.Dense{spec.Q, spec.QBar, spec.R1, spec.R1Bar, spec.R2, spec.R2Bar} {
		weight.Scale(0x1p-60, weight)
	}
	if got := learn(1); GainError(got.Policy, want.Policy) > 1e-9 || got.Converged != want.Converged {
		t.Errorf("scaling the weights changed the gains by %v", GainError(got.Policy, want.Policy))
	}
}

func TestGradientMappingFallsToAFloorThatFallsWithTheBatch(t *testing.T) {
	g, _ := sampledGame(5, 2, 1, 0.9)
	floor := math.Inf(1)
	for _, batch := range []int{16, 128, 1024} {
		opts := Options{Oracle: MKV, Method: Gradient, Project: true, Batch: batch, Iterations: 100, Samples: 1e10}
		opts.Start = Must(game.Solve(g)).Policy
		opts.Start.K2.Scale(-5, opts.Start.K2)
		var squares []float64
		for _, record := range Must(Train(t.Context(), g, opts)).History()[1:] {
			squares = append(squares, record.MappingNorm*record.MappingNorm)
		}
		early, middle, whole, late := stat.Mean(squares[:3], nil), stat.Mean(squares[:20], nil), stat.Mean(squares, nil), stat.Mean(squares[50:], nil)
		if !(early > middle && middle > whole && late < floor/4) {
			t.Errorf("batch %d: the means are %v, %v and %v, and the floor %v after %v", batch, early, middle, whole, late, floor)
		}
		floor = late
	}
}

func TestAUsersSimulator(t *testing.T) {
	plant, exact := sampledGame(3, 2, 1, 1.2)
	g := withoutDynamics(plant)

	for name, c := range map[string]struct {
		method Method
		edit   func(*sim.Batch, *sim.Outcome)
	}{
		"plain":      {Natural, func(*sim.Batch, *sim.Outcome) {}},
		"no moments": {Gradient, func(_ *sim.Batch, out *sim.Outcome) { out.Sy, out.Sz = nil, nil }},
		"some rollouts diverge": {Natural, func(batch *sim.Batch, out *sim.Outcome) {
			for i, seed := range batch.Seeds {
				switch seed % 100 {
				case 0:
					out.Cost[i] = math.NaN()
				case 1:
					out.Cost[i] *= 1e30
				case 2:
					if batch.Moments {
						out.Sz[4*i] = math.Inf(1)
					}
				}
			}
		}},
	} {
		result := checkLearned(t, name, g, Options{Simulator: tampered(t, plant, c.edit), Method: c.method, Samples: 6e6}, exact, 0.05)
		if result.Certificate() != nil || !strings.Contains(result.Reason, "no certificate") {
			t.Errorf("%s: a certificate is claimed: %s", name, result.Reason)
		}
	}

	broken := errors.New("the rig is on fire")
	calls, working := 0, Must(sim.New(plant, sim.Options{}))
	for _, failAt := range []int{1, 60, 61, 62, 63, 64} {
		calls = 0
		_, err := Train(t.Context(), g, Options{Simulator: simulatorFunc(func(batch *sim.Batch) (*sim.Outcome, error) {
			calls++
			if calls == failAt {
				return nil, broken
			}
			return working.Rollouts(t.Context(), batch)
		})})
		if !errors.Is(err, broken) {
			t.Errorf("a failure at call %d gave %v", failAt, err)
		}
	}
	for want, edit := range map[string]func(*sim.Batch, *sim.Outcome){
		"one cost for each":       func(_ *sim.Batch, out *sim.Outcome) { out.Cost = out.Cost[1:] },
		"natural rule needs":      func(_ *sim.Batch, out *sim.Outcome) { out.Sy, out.Sz = nil, nil },
		"numbers in Sy":           func(_ *sim.Batch, out *sim.Outcome) { out.Sz = nil },
		"the same gains and seed": func(_ *sim.Batch, out *sim.Outcome) { out.Cost[0] *= 1.1 },
		"not finite":              func(_ *sim.Batch, out *sim.Outcome) { floats.Scale(math.NaN(), out.Cost) },
	} {
		if _, err := Train(t.Context(), g, Options{Simulator: tampered(t, plant, edit)}); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The budgets here run from far too few samples to enough, so that the verdict must go both ways.
func TestTheVerdictOnAUsersSimulatorIsTruthful(t *testing.T) {
	const promised = 0.1 // at about two standard errors, so a few claims may narrowly miss it
	var claimed, missed, refused int
	for seed := range uint64(12) {
		plant, exact := sampledGame(seed, 2+int(seed%2), 1, 0.9)
		g, simulator := withoutDynamics(plant), Must(sim.New(plant, sim.Options{}))
		for _, opts := range []Options{
			{Samples: 1e5}, {Samples: 2e5}, {Samples: 4e5}, {Samples: 2e6}, {Samples: 5e6},
			{Samples: 1e6, Step: 1e-4}, {Samples: 1e6, Estimator: OnePoint},
		} {
			opts.Simulator, opts.Seed = simulator, seed
			result := Must(Train(t.Context(), g, opts))
			switch e := GainError(result.Policy, exact); {
			case result.Converged && !(e <= 2*promised):
				t.Errorf("seed %d, %d samples: the gains are off by %.3g, but %s", seed, opts.Samples, e, result.Reason)
			case result.Converged && e > promised:
				missed++
			case result.Converged:
				claimed++
			case !(e <= promised):
				refused++
			}
		}
	}
	if claimed < 20 || refused < 20 || missed > claimed/10 {
		t.Errorf("%d runs rightly converged, %d wrongly, and %d were rightly refused", claimed, missed, refused)
	}
}

func TestHopelessSampledTrainingDoesNotConverge(t *testing.T) {
	const scalar = "A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, gamma: 0.95, noise_cov: 0.1, "
	for name, c := range map[string]struct {
		game string
		opts Options
	}{
		"no saddle point":        {scalar + "R2: 1.3", Options{}},
		"negative value":         {scalar + "R2: 0.5", Options{}},
		"projected out":          {scalar + "R2: 5", Options{Project: true, Zeta: 0.95}},
		"too few samples":        {scalar + "R2: 5", Options{Samples: 100}},
		"a step that crawls":     {scalar + "R2: 5", Options{Step: 1e-6}},
		"a step that diverges":   {scalar + "R2: 5", Options{Step: 10}},
		"a step that creeps out": {"A: [[1.1, 1], [0, 0.5]], B: [1, 1], Q: 1, R: 1", Options{Step: 0.2, Horizon: 40, Estimator: OnePoint}},
		"not stabilisable":       {"A: [[2, 0], [0, 0.5]], B: [0, 1], Q: 1, R: 1, gamma: 0.9", Options{}},
	} {
		g := Parse("{" + c.game + "}")
		for known, source := range map[*game.Game]Options{g: {Oracle: MKV}, withoutDynamics(g): {Simulator: Must(sim.New(g, sim.Options{}))}} {
			opts := c.opts
			opts.Oracle, opts.Simulator, opts.Samples = source.Oracle, source.Simulator, cmp.Or(opts.Samples, 3e6)
			if result, err := Train(t.Context(), known, opts); err != nil || result.Converged || result.Samples > opts.Samples || result.Policy.Validate() != nil {
				t.Errorf("%s: got %v after %d samples: %s", name, err, result.Samples, result.Reason)
			}
		}
	}
}

func TestSampledTrainingStopsEarlyWithoutNoiseAndRefusesABadStart(t *testing.T) {
	g := Parse("{A: [[1, 0.1], [0, 1]], A_bar: [[0, 0], [0.1, 0]], B: [0, 1], Q: 1, R: 1, init_cov_common: 1e-6}")
	exact := Must(game.Solve(g)).Policy
	if result := checkLearned(t, "no noise", g, Options{Oracle: MKV}, exact, 0.005); result.Samples > DefaultSamples/4 {
		t.Errorf("spent %d samples", result.Samples)
	}
	exact.L1.Scale(-1, exact.L1)
	if _, err := Train(t.Context(), g, Options{Oracle: MKV, Start: exact}); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "not admissible") {
		t.Errorf("a start of infinite cost gave %v", err)
	}
}

func TestAnUnexcitedBlockIsRefused(t *testing.T) {
	for covariance, want := range map[string]string{"init_cov: 0": "init_cov or noise_cov ", "init_cov_common: 0": "init_cov_common or"} {
		g := Parse("{A: [[0.5, 0], [0, 0.5]], B: [1, 1], Q: 1, Q_bar: 1, R: 1, gamma: 0.9, " + covariance + "}")
		for _, opts := range []Options{{Oracle: MKV}, {Oracle: MKV, Method: Gradient, Step: 0.01, Radius: 1e-9}} {
			if _, err := Train(t.Context(), g, opts); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v", covariance, err)
			}
		}
	}
}

// From one direction the dynamics spread the state, but not always for long enough.
func TestAFailureOnASingularCovarianceNamesIt(t *testing.T) {
	failures := 0
	for seed := range uint64(8) {
		s := Recipe{States: 3, Inputs1: 2, Radius: 0.9, Gamma: 0.9}.Random(rand.New(rand.NewPCG(seed, 9))).Spec()
		s.InitCovCommon, s.NoiseCovCommon, s.InitMean = game.Diag(0, 0, 0), nil, []float64{1, 2, 3}
		if result := Must(Train(t.Context(), Must(game.New(s)), Options{Oracle: MKV, Samples: 3e5})); !result.Converged {
			failures++
			if !strings.Contains(result.Reason, "make init_cov_common or") {
				t.Errorf("seed %d: %s", seed, result.Reason)
			}
		}
	}
	if failures == 0 {
		t.Error("no game failed, so nothing was tested")
	}
}
