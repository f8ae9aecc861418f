package sim

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

const carts = "{A: [[1, 0.1], [0, 1]], B1: [0.005, 0.1], Q: [4, 1], Q_bar: [-3, 0], R1: 1, "

func optimum(text string) *control.Policy { return Must(game.Solve(Parse(text))).Policy }

// sensedSpec has every key, and no noise in its states.
func sensedSpec(delay float64) game.Spec {
	s, random := denseSpec(3), rand.New(rand.NewPCG(5, 5))
	s.NoiseCov, s.NoiseCovCommon = nil, nil
	s.XRef, s.URef, s.UMin, s.UMax = []float64{1, 2, 3}, []float64{0.2, 0.1}, []float64{-0.1, -1}, []float64{0.4, 1}
	s.C, s.SensorCov, s.Delay = Normal(random, 2, 3, 1), Positive(random, 2, 0.1), delay
	s.Bias, s.BiasBar, s.BiasCov = s.B1, s.B1Bar, game.Diag(0.01, 0.04)
	return s
}

func TestARunIsAFleetOnTheManualsPlant(t *testing.T) {
	const agents, steps = 11, 30
	for _, delay := range []float64{0, 2, 1.3} {
		s := sensedSpec(delay)
		g := Must(game.New(s))
		s.NoiseCov = dense.Identity(3)
		_, policy := solved(s)
		start := Normal(rand.New(rand.NewPCG(1, 1)), agents, 3, 2).RawMatrix().Data
		sc := Scenario{Options: Options{Agents: agents, Workers: 1}, Steps: steps, Rollouts: 4, Start: start, Bias: []float64{0.3, -0.2}, Dither: 0.05}
		run := Must(Simulate(t.Context(), g, policy, sc))
		if !floats.EqualApprox(run.X[:len(start)], start, 1e-14) || run.Bias[2] != 0.3 || !(run.Clamped > 0 && run.Clamped < 1) {
			t.Errorf("delay %v: it starts at %v under %v, and clamps %v", delay, run.X[:3], run.Bias[:4], run.Clamped)
		}
		sc.Workers = 0
		if !reflect.DeepEqual(run, Must(Simulate(t.Context(), g, policy, sc))) {
			t.Errorf("delay %v: the workers change the run", delay)
		}

		// term is M(v − rest) + Bar(v̄ − rest) at a step, which is zero before the run.
		average := mat.NewDense(agents, agents, slices.Repeat([]float64{1.0 / agents}, agents*agents))
		term := func(sum *mat.Dense, share float64, table []float64, step int, m, bar *mat.Dense, rest []float64) {
			if _, width := m.Dims(); step >= 0 {
				v := mat.NewDense(agents, width, slices.Clone(table[step*agents*width:][:agents*width]))
				if rest != nil {
					v.Sub(v, mat.NewDense(agents, width, slices.Repeat(rest, agents)))
				}
				dense.AddAt(sum, 0, 0, share, dense.Product(v, m.T()))
				dense.AddAt(sum, 0, 0, share, dense.Product(average, v, bar.T()))
			}
		}
		less := func(a, b *mat.Dense) *mat.Dense {
			var difference mat.Dense
			difference.Sub(a, b)
			return &difference
		}
		fleet, u := Must(control.NewFleet(policy, control.FleetOptions{Agents: agents})), make([]float64, 2*agents)
		whole, fraction := int(delay), delay-math.Floor(delay)
		for step := range steps {
			next, u2 := mat.NewDense(agents, 3, slices.Repeat(s.XRef, agents)), mat.NewDense(agents, 1, nil)
			term(next, 1, run.X, step, s.A, s.ABar, s.XRef)
			term(next, 1-fraction, run.U1, step-whole, s.B1, s.B1Bar, s.URef)
			term(next, fraction, run.U1, step-whole-1, s.B1, s.B1Bar, s.URef)
			term(next, 1, run.U2, step, s.B2, s.B2Bar, nil)
			term(next, 1, run.Bias, step, s.Bias, s.BiasBar, nil)
			term(u2, 1, run.X, step, policy.K2, less(policy.L2, policy.K2), s.XRef)
			if last := policy.LastInput; fraction > 0 {
				term(u2, 1, run.U1, step-whole-1, last.K2, less(last.L2, last.K2), s.URef)
			}
			err := errors.Join(fleet.Step(u, control.Reading{Y: run.Y[step*2*agents:][:2*agents]}), fleet.Sent(run.U1[step*2*agents:][:2*agents]))
			x, bias := fleet.Estimate(agents - 1)
			if end := (step + 1) * agents; err != nil || !floats.EqualApprox(next.RawMatrix().Data, run.X[3*end:][:3*agents], 1e-11) ||
				!floats.EqualApprox(u2.RawMatrix().Data, run.U2[end-agents:end], 1e-11) || !floats.EqualApprox(u, run.U1[2*(end-agents):2*end], 0.4) ||
				!slices.Equal(x, run.XHat[3*end-3:3*end]) || !slices.Equal(bias, run.BiasHat[2*end-2:2*end]) || !slices.Equal(fleet.Status(), run.Status[end-agents:end]) {
				t.Fatalf("delay %v: step %d differs: %v", delay, step, err)
			}
		}
	}
}

func TestSensorsAndBiasHaveTheirNoise(t *testing.T) {
	const agents, steps = 500, 40
	s := sensedSpec(0)
	g, policy := solved(s)
	for _, noise := range []Distribution{Gaussian, Uniform} {
		run := Must(Simulate(t.Context(), g, policy, Scenario{Options: Options{Agents: agents, Noise: noise}, Steps: steps, Rollouts: 2}))
		misses := dense.Product(mat.NewDense(len(run.X)/3, 3, run.X), s.C.T())
		floats.Sub(misses.RawMatrix().Data, run.Y)
		walk := floats.SubTo(make([]float64, len(run.Bias)-2*agents), run.Bias[2*agents:], run.Bias[:len(run.Bias)-2*agents])
		for want, rows := range map[*mat.Dense]*mat.Dense{s.SensorCov: misses, s.BiasCov: mat.NewDense(len(walk)/2, 2, walk)} {
			var got mat.SymDense
			stat.CovarianceMatrix(&got, rows, nil)
			if Distance(mat.DenseCopyOf(&got), want) > 0.04 {
				t.Errorf("%s: the covariance is %v, want %v", noise, got.RawSymmetric().Data, want.RawMatrix().Data)
			}
		}
		if bounded := slices.Max(walk) < 0.35; bounded != (noise == Uniform) {
			t.Errorf("%s: the bias moves by up to %v", noise, slices.Max(walk))
		}
	}
}

func TestAFractionalDelayHasItsExactCost(t *testing.T) {
	s := denseSpec(3)
	s.Delay = 0.6
	g, policy := solved(s)
	for _, adversary := range []Adversary{AsPolicy, WorstCase} {
		run := Must(Simulate(t.Context(), g, policy, Scenario{Options: Options{Agents: 5}, Steps: 50, Rollouts: 1500, Adversary: adversary}))
		checkCost(t, string(adversary), run, exactCost(g, policy, 5))
	}
}

func TestAFleetLeavesTheNoiseOfASeedAlone(t *testing.T) {
	const limited = carts + "noise_cov: 0.01, gamma: 0.95, u_min: -1, u_max: 1, stray: .inf"
	sc := Scenario{Options: Options{Agents: 9}, Steps: 40, Rollouts: 4}
	plain := Must(Simulate(t.Context(), Parse(limited+"}"), optimum(limited+"}"), sc))
	served := Must(Simulate(t.Context(), Parse(limited+"}"), optimum(limited+", sensor_limit: 1e6}"), sc))
	if plain.Status != nil || served.Status == nil || !floats.EqualApprox(plain.X, served.X, 1e-12) || !(math.Abs(plain.Cost/served.Cost-1) <= 1e-12) || plain.Clamped != served.Clamped {
		t.Errorf("costs %v and %v, clamping %v and %v", plain.Cost, served.Cost, plain.Clamped, served.Clamped)
	}
}

func TestAStrayIsLeftOutAsInTheDaemon(t *testing.T) {
	const limited = carts + "u_min: -1, u_max: 1"
	sc := Scenario{Options: Options{Agents: 4}, Steps: 10, Rollouts: 2, Start: []float64{0, 0, 0, 0, 0, 0, 1000, 0}}
	run := Must(Simulate(t.Context(), Parse(limited+"}"), optimum(limited+"}"), sc))
	if run.Status[3] != control.Stray || !(math.Abs(run.X[len(run.X)-8]) <= 1e-9) || run.Clamped != 0.25 {
		t.Errorf("the statuses are %v, the first agent ends at %v, and %v is clamped", run.Status[:4], run.X[len(run.X)-8], run.Clamped)
	}
	run = Must(Simulate(t.Context(), Parse(limited+"}"), optimum(limited+", stray: .inf}"), sc))
	if run.Clamped != 1 {
		t.Errorf("without strays, %v is clamped", run.Clamped)
	}
}

func TestAFleetsDivergenceIsExplained(t *testing.T) {
	const falling = "{A: 1.2, B1: 1, Q: 1, R1: 1, noise_cov: 0.01, "
	for name, c := range map[string]struct{ game, policy, want string }{
		"a delay that it knows":    {falling + "delay: 3}", "", ""},
		"an unknown delay":         {falling + "delay: 3}", falling + "}", "pole of magnitude"},
		"an unknown delay, sensed": {falling + "delay: 3, sensor_cov: 0.01}", falling + "sensor_cov: 0.01}", "pole of magnitude"},
		"a long unknown delay":     {"{A: 0.99, B1: 1, Q: 1, R1: 1, delay: 260}", "{A: 0.99, B1: 1, Q: 1, R1: 1}", "does not hold"},
		"a long known delay":       {"{A: 0.99, B1: 1, Q: 1, R1: 1, delay: 260}", "", ""},
		"limits":                   {falling + "delay: 1, u_min: -0.1, u_max: 0.1}", "", "u_min"},
		"a sensor's range":         {falling + "sensor_limit: 0.5}", "", "sensor_limit"},
		"a load past the limits":   {carts + "bias: [0.005, 0.1], bias_cov: 1, u_min: -1, u_max: 1}", "", "u_min"},
	} {
		if c.policy == "" {
			c.policy = c.game
		}
		run, err := Simulate(t.Context(), Parse(c.game), optimum(c.policy), Scenario{Options: Options{Agents: 3}, Steps: 600, Rollouts: 2})
		if c.want == "" && err != nil || c.want != "" && (!errors.Is(err, ErrNoSolution) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		} else if len(run.Status) != 3*run.Steps || run.Y != nil && len(run.Y) != len(run.X) || !check.AllFinite(run.X...) {
			t.Errorf("%s: the run of %d steps has %d statuses and %d readings", name, run.Steps, len(run.Status), len(run.Y))
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	const plain = carts + "noise_cov: 1, "
	refused := func(err error, want string) {
		t.Helper()
		if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	simulate := func(g, policy string, sc Scenario) error {
		_, err := Simulate(t.Context(), Parse(g+"}"), optimum(policy+"}"), sc)
		return err
	}
	for _, key := range []string{"sensor_cov: 1", "bias: [0, 1]", "delay: 1", "delay: 0.5", "coast: 3", "sensor_limit: 9", "stray: 5, u_max: 1"} {
		name, _, _ := strings.Cut(key, ":")
		_, err := New(Parse(plain+key+"}"), Options{Agents: 5})
		refused(err, name)
		refused(simulate(plain+key, plain, Scenario{}), name)
		refused(simulate(plain, plain+key, Scenario{}), name)
	}
	three := Options{Agents: 3}
	refused(simulate(plain+"C: [1, 0], sensor_cov: 1", plain, Scenario{Options: three}), "2 sensors")
	refused(simulate(plain, plain, Scenario{Options: three, Bias: []float64{1}}), "the key bias")
	refused(simulate(plain+"bias: [0, 1]", plain, Scenario{Options: three, Bias: []float64{1, 2}}), "bias has 2")
	refused(simulate(plain, plain, Scenario{Options: three, Start: []float64{1, 2, 3}}), "start has 3")
	refused(simulate(plain, plain, Scenario{Options: three, Start: []float64{1, math.NaN()}}), "start must be finite")
	refused(simulate(plain+"delay: 1000", plain, Scenario{Options: Options{Agents: 1e6}, Steps: 1}), "fewer agents")
}
