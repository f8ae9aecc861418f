package sim

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestWideCostsMatchTheExactOnes(t *testing.T) {
	for seed, gamma := range []float64{0.8, 1, 0.8, 1} {
		random := rand.New(rand.NewPCG(7, uint64(seed)))
		terms := Terms{Cross: true, Affine: seed != 2, Indefinite: seed >= 2}
		g := terms.Add(random, Recipe{States: 3, Inputs1: 2, Inputs2: 1, Radius: 0.7, Gamma: gamma, Level: 5}.Random(random))
		s := g.Spec()
		s.NoiseCov, s.NoiseCovCommon, s.XRef, s.URef = game.Diag(0.01, 0.02, 0.03), game.Diag(0.02, 0.01, 0.01), []float64{1, 2, 3}, []float64{4, 5}
		g = Must(game.New(s))
		policy := Near(random, g, Must(game.Solve(g)).Policy, 0.02)
		policy.Offset1, policy.Offset2, policy.Stray = []float64{0.3, -0.5}, []float64{0.2}, math.Inf(1)
		for name, c := range map[string]struct {
			agents int
			policy *control.Policy
		}{"limit": {0, policy}, "agents": {3, policy}, "stepwise": {3, distantLimits(policy)}} {
			want := Must(game.Cost(g, policy))
			if c.agents > 0 {
				want = Must(game.PopulationCost(g, policy, c.agents))
			}
			run := Must(Simulate(t.Context(), g, c.policy, Scenario{Options: Options{Agents: c.agents}, Steps: 150, Rollouts: 1003}))
			if !(math.Abs(run.Cost-want) <= 4*run.StdErr) || !(run.StdErr <= 0.05*math.Abs(want)) {
				t.Errorf("game %d, %s: the cost is %v ± %v, want %v", seed, name, run.Cost, run.StdErr, want)
			}
			mean, deviation := stat.MeanStdDev(run.Costs, nil)
			if len(run.Costs) != 1003 || !(math.Abs(mean-run.Cost) <= 1e-9) || !(math.Abs(stat.StdErr(deviation, 1003)-run.StdErr) <= 1e-9) {
				t.Errorf("game %d, %s: %d costs have the mean %v, want %v", seed, name, len(run.Costs), mean, run.Cost)
			}
		}
	}
}

func TestWithoutNoiseAnAffineRunIsExact(t *testing.T) {
	g := Parse("A: [[1, 0.2], [0, 0.9]]\nB1: [0, 1]\nB2: [1, 0.5]\nQ: 1\nR1: 2\nR2: 90\nS: [0.2, 0.1]\nS2: [0.3, -1]\ngamma: 0.9\n" +
		"drift: [0.5, -1]\nQ_lin: [2, -3]\nR1_lin: 0.7\ninit_mean: [1, 2]\ninit_cov: 0\ninit_cov_common: 0")
	solution := Must(game.Solve(g))
	for _, sc := range []Scenario{{}, {Start: []float64{1, 2}}, {Adversary: WorstCase}} {
		sc.Rollouts = 2
		if run := Must(Simulate(t.Context(), g, solution.Policy, sc)); !(math.Abs(run.Cost/solution.Cost-1) <= 1e-11) {
			t.Errorf("under %+v the cost is %v, want %v", sc, run.Cost, solution.Cost)
		}
	}
	run := Must(Simulate(t.Context(), g, solution.Policy, Scenario{Adversary: Silent, Rollouts: 2}))
	x, u, _ := solution.Policy.RestPoint()
	if !(math.Abs(run.X[2*run.Steps]-x[0]) <= 1e-11) || !(math.Abs(run.U1[run.Steps-1]-u[0]) <= 1e-11) {
		t.Errorf("the run ends at %v under %v, want %v under %v", run.X[2*run.Steps:], run.U1[run.Steps-1], x, u)
	}
}
