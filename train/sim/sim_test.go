package sim

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func randomMatrix(rng *rand.Rand, rows, cols int, scale float64) *mat.Dense {
	return Normal(rng, rows, cols, scale/math.Sqrt(float64(rows+cols)))
}

// randomWeight is a dense positive semi-definite matrix of the given rank.
func randomWeight(rng *rand.Rand, n, rank int, scale float64) *mat.Dense {
	var w mat.SymDense
	w.SymOuterK(scale, randomMatrix(rng, n, rank, 1))
	return mat.DenseCopyOf(&w)
}

// denseSpec uses every term of the model, with two inputs for player 1 and one for player 2.
func denseSpec(n int) game.Spec {
	rng := rand.New(rand.NewPCG(uint64(n), 1))
	return game.Spec{
		A: randomMatrix(rng, n, n, 0.8), ABar: randomMatrix(rng, n, n, 0.3),
		B1: randomMatrix(rng, n, 2, 1), B1Bar: randomMatrix(rng, n, 2, 0.3),
		B2: randomMatrix(rng, n, 1, 1), B2Bar: randomMatrix(rng, n, 1, 0.3),
		Q: randomWeight(rng, n, n+2, 1), QBar: randomWeight(rng, n, 1, 1),
		R1: randomWeight(rng, 2, 5, 1), R1Bar: randomWeight(rng, 2, 1, 1),
		R2: mat.NewDense(1, 1, []float64{9}), R2Bar: mat.NewDense(1, 1, []float64{4}),
		InitCov: randomWeight(rng, n, n+1, 1), InitMean: randomMatrix(rng, 1, n, 1).RawRowView(0),
		NoiseCov: randomWeight(rng, n, n+1, 0.5), NoiseCovCommon: randomWeight(rng, n, 1, 0.2), Gamma: 0.85,
	}
}

func solved(spec game.Spec) (*game.Game, *control.Policy) {
	g := Must(game.New(spec))
	return g, Must(game.Solve(g)).Policy
}

func exactCost(g *game.Game, policy *control.Policy, agents int) float64 {
	if agents == 0 {
		return Must(game.Cost(g, policy))
	}
	return Must(game.PopulationCost(g, policy, agents))
}

func checkCost(t *testing.T, name string, run *Run, want float64) {
	t.Helper()
	if !(math.Abs(run.Cost-want) < 4*run.StdErr && run.StdErr < 0.02*math.Abs(want)) {
		t.Errorf("%s: the cost is %v ± %v, want %v", name, run.Cost, run.StdErr, want)
	}
}

// distantLimits make Simulate step a population, yet never clamp.
func distantLimits(policy *control.Policy) *control.Policy {
	limited := *policy
	limited.UMax = []float64{1e9, 1e9}
	return &limited
}

func TestCostsAgreeWithTheFormulas(t *testing.T) {
	for _, n := range []int{1, 3, 5, 13} {
		g, policy := solved(denseSpec(n))
		for _, agents := range []int{0, 1, 2, 11} {
			sc := Scenario{Options: Options{Agents: agents, Noise: []Distribution{Gaussian, Uniform}[agents%2]}, Steps: 70, Rollouts: 16000 / n}
			want := exactCost(g, policy, agents)
			checkCost(t, "roller", Must(Simulate(t.Context(), g, policy, sc)), want)
			if agents > 0 && n == 3 {
				checkCost(t, "population", Must(Simulate(t.Context(), g, distantLimits(policy), sc)), want)
			}
		}
	}
}

func TestWithoutDiscountTheCostIsPerStepOnlyUnderNoise(t *testing.T) {
	spec := denseSpec(2)
	spec.Gamma = 1
	for _, noisy := range []bool{true, false} {
		if !noisy {
			spec.NoiseCov, spec.NoiseCovCommon = nil, nil
		}
		g, policy := solved(spec)
		for _, p := range []*control.Policy{policy, distantLimits(policy)} {
			run := Must(Simulate(t.Context(), g, p, Scenario{Options: Options{Agents: 3}, Steps: 301, Rollouts: 3000}))
			checkCost(t, "undiscounted", run, exactCost(g, policy, 3))
			if run.PerStep != noisy {
				t.Errorf("with noise %v, PerStep is %v", noisy, run.PerStep)
			}
		}
	}
}

// Like agents pay on average what they would under the mean of their weights.
func TestAgentsOwnWeights(t *testing.T) {
	spec, rng := denseSpec(3), rand.New(rand.NewPCG(2, 3))
	g, policy := solved(spec)
	sc := Scenario{Options: Options{Agents: 9}, Steps: 70, Rollouts: 4000}
	spec.Q = mat.NewDense(3, 3, nil)
	for agent := range sc.Agents {
		q := randomWeight(rng, 3, 2, float64(agent))
		sc.AgentQ = append(sc.AgentQ, q)
		floats.AddScaled(spec.Q.RawMatrix().Data, 1/float64(sc.Agents), q.RawMatrix().Data)
	}
	want := exactCost(Must(game.New(spec)), policy, sc.Agents)
	checkCost(t, "roller", Must(Simulate(t.Context(), g, policy, sc)), want)
	checkCost(t, "population", Must(Simulate(t.Context(), g, distantLimits(policy), sc)), want)
}

func TestAdversaries(t *testing.T) {
	g, policy := solved(denseSpec(3))
	policy.K1.Scale(0.5, policy.K1)
	alone := &control.Policy{K1: policy.K1, L1: policy.L1}
	for adversary, played := range map[Adversary]*control.Policy{AsPolicy: policy, Silent: alone, WorstCase: Must(game.BestResponse(g, policy, 2))} {
		got := Must(Simulate(t.Context(), g, policy, Scenario{Adversary: adversary, Steps: 70, Rollouts: 8000}))
		want := Must(Simulate(t.Context(), g, played, Scenario{Steps: 70, Rollouts: 8000}))
		checkCost(t, string(adversary), got, exactCost(g, played, 0))
		if got.Cost != want.Cost || !slices.Equal(got.U2, want.U2) {
			t.Errorf("%s is not the same as playing its gains", adversary)
		}
	}
}

// With no noise, a trajectory must obey the model as it is stated, agent by agent.
func TestTrajectoryObeysTheModel(t *testing.T) {
	const n, agents, steps = 3, 11, 6
	spec := denseSpec(n)
	spec.NoiseCov, spec.NoiseCovCommon = nil, nil
	g, policy := solved(spec)
	policy.Setpoint = control.Setpoint{XRef: []float64{100, -3, 2}, URef: []float64{5, 0}, UMin: []float64{4.9, -0.1}, UMax: []float64{5.1, 9}}
	controller := Must(control.NewController(policy))
	for _, rows := range []int{1, agents} {
		signal := randomMatrix(rand.New(rand.NewPCG(4, 5)), steps, rows, 3)
		run := Must(Simulate(t.Context(), g, policy, Scenario{Options: Options{Agents: agents}, Steps: steps, Signal: signal.RawMatrix().Data}))
		// offset returns a step's rows less a reference, and their mean in every row.
		offset := func(table []float64, step int, ref []float64) (own, mean *mat.Dense) {
			width := len(ref)
			own, mean = &mat.Dense{}, &mat.Dense{}
			own.Apply(func(_, j int, v float64) float64 { return v - ref[j] }, mat.NewDense(agents, width, table[step*agents*width:][:agents*width]))
			mean.Apply(func(_, j int, _ float64) float64 { return stat.Mean(mat.Col(nil, j, own), nil) }, own)
			return own, mean
		}
		for step := range steps {
			x, xbar := offset(run.X, step, policy.XRef)
			u1, u1bar := offset(run.U1, step, policy.URef)
			u2, u2bar := offset(run.U2, step, []float64{0})
			residual, _ := offset(run.X, step+1, policy.XRef)
			for _, term := range [][2]*mat.Dense{{x, spec.A}, {xbar, spec.ABar}, {u1, spec.B1}, {u1bar, spec.B1Bar}, {u2, spec.B2}, {u2bar, spec.B2Bar}} {
				var product mat.Dense
				product.Mul(term[0], term[1].T())
				residual.Sub(residual, &product)
			}
			law := make([]float64, 2*agents)
			err := controller.StepAll(law, run.X[step*agents*n:][:agents*n])
			if err != nil || !(mat.Norm(residual, 1) < 1e-11) || !floats.EqualApprox(law, run.U1[step*agents*2:][:agents*2], 1e-11) ||
				!(math.Abs(u2.At(agents-1, 0)-signal.At(step, rows-1)) <= 1e-12) || !(math.Abs(run.Mean[step*n]-100-xbar.At(0, 0)) <= 1e-11) {
				t.Fatalf("a signal of %d rows: step %d is off the model, the law or the signal (%v)", rows, step, err)
			}
		}
		if !slices.Contains(run.U1, 4.9) {
			t.Error("the limits never bound")
		}
	}
}

func repeatedBatch(policy *control.Policy, count int) *Batch {
	stack := func(gain *mat.Dense) []float64 { return slices.Repeat(gain.RawMatrix().Data, count) }
	batch := &Batch{K1: stack(policy.K1), L1: stack(policy.L1), K2: stack(policy.K2), L2: stack(policy.L2), Gamma: 0.85, Horizon: 70, Moments: true}
	for seed := range count {
		batch.Seeds = append(batch.Seeds, uint64(seed))
	}
	return batch
}

func TestMomentsAgreeWithTheExactCovariances(t *testing.T) {
	const n, count = 4, 8000
	g, policy := solved(denseSpec(n))
	exact, out := Must(game.Evaluate(g, policy)), Must(Must(New(g, Options{})).Rollouts(t.Context(), repeatedBatch(policy, count)))
	for b, want := range []*mat.Dense{exact.Sy, exact.Sz} {
		stack := mat.NewDense(count, n*n, [][]float64{out.Sy, out.Sz}[b])
		for e := range n * n {
			if mean, deviation := stat.MeanStdDev(mat.Col(nil, e, stack), nil); !(math.Abs(mean-want.At(e/n, e%n)) < 4*deviation/math.Sqrt(count)) {
				t.Errorf("block %d, entry %d is %v, want %v", b, e, mean, want.At(e/n, e%n))
			}
		}
	}
}

func TestARolloutDependsOnItsOwnSeedAndGainsAlone(t *testing.T) {
	g, policy := solved(denseSpec(3))
	for _, agents := range []int{0, 3} {
		batch := repeatedBatch(policy, 1001)
		one := Must(Must(New(g, Options{Agents: agents, Workers: 1})).Rollouts(t.Context(), batch))
		slices.Reverse(batch.Seeds)
		batch.K1[0] = 1e200
		many := Must(Must(New(g, Options{Agents: agents})).Rollouts(t.Context(), batch))
		slices.Reverse(many.Cost)
		if check.AllFinite(many.Cost[1000]) || !slices.Equal(one.Cost[:1000], many.Cost[:1000]) {
			t.Errorf("%d agents: the order, the workers or a diverging neighbour changed a result", agents)
		}
	}
	for _, p := range []*control.Policy{policy, distantLimits(policy)} {
		sc := Scenario{Options: Options{Agents: 5}, Steps: 20, Rollouts: 9000, Seed: 7}
		many := Must(Simulate(t.Context(), g, p, sc))
		sc.Workers = 1
		if one := Must(Simulate(t.Context(), g, p, sc)); one.Cost != many.Cost || one.StdErr != many.StdErr || !slices.Equal(one.X, many.X) {
			t.Error("the workers changed a run")
		}
	}
}

func TestMemoryDoesNotGrowWithTheRollouts(t *testing.T) {
	g, policy := solved(denseSpec(1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	Must(Simulate(t.Context(), g, policy, Scenario{Options: Options{Workers: 1}, Steps: 1, Rollouts: 2_000_000}))
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 8_000_000 {
		t.Errorf("two million rollouts allocated %d bytes", bytes)
	}
}

func TestARecordingServesAsASignal(t *testing.T) {
	g, policy := solved(denseSpec(2))
	sc := Scenario{Options: Options{Agents: 12}, Steps: 5}
	run := Must(Simulate(t.Context(), g, policy, sc))
	var csv bytes.Buffer
	if err := errors.Join(run.WriteCSV(&csv), sc.ReadSignal(g, "run.csv", &csv)); err != nil || !slices.Equal(sc.Signal, run.U2) {
		t.Errorf("got %v, %v", sc.Signal, err)
	}
	if err := new(Scenario).ReadSignal(g, "w.csv", strings.NewReader("step,w1\n0,1\n2,1\n")); err == nil || !strings.Contains(err.Error(), "w.csv:3: step 1 is missing") {
		t.Errorf("a gap gave %v", err)
	}
}

func TestRefusals(t *testing.T) {
	g, policy := solved(denseSpec(2))
	for want, sc := range map[string]Scenario{
		"agents is -1":          {Options: Options{Agents: -1}},
		`noise is "cauchy"`:     {Options: Options{Noise: "cauchy"}},
		"1 state weights for 2": {Options: Options{Agents: 2, AgentQ: []*mat.Dense{mat.NewDense(2, 2, nil)}}},
		"agent 0 is 1 x 1":      {Options: Options{Agents: 1, AgentQ: []*mat.Dense{mat.NewDense(1, 1, nil)}}},
		"simulate fewer":        {Options: Options{Agents: MaxAgents}},
		"steps is 100000000":    {Steps: 1e8},
		"at least 2":            {Rollouts: 1},
		"signal has 3 numbers":  {Signal: []float64{1, 2, 3}},
		"signal is not finite":  {Steps: 1, Signal: []float64{math.NaN()}},
		`adversary is "worst"`:  {Adversary: "worst"},
	} {
		if _, err := Simulate(t.Context(), g, policy, sc); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Simulate(t.Context(), g, distantLimits(policy), Scenario{}); !errors.Is(err, ErrInput) {
		t.Errorf("limits in the mean-field limit gave %v", err)
	}
	batch := repeatedBatch(policy, 2)
	batch.L2 = nil
	if _, err := Must(New(g, Options{})).Rollouts(t.Context(), batch); !errors.Is(err, ErrInput) {
		t.Errorf("a missing L2 gave %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Simulate(cancelled, g, policy, Scenario{Rollouts: 1e12}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
	policy.K1.Scale(1e3, policy.K1)
	if _, err := Simulate(t.Context(), g, policy, Scenario{}); !errors.Is(err, ErrNoSolution) {
		t.Errorf("an unstable policy gave %v", err)
	}
}
