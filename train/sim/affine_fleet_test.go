package sim

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

const pushedCarts = "A: [[1, 0.2], [0, 0.9]]\nA_bar: [[0, 0], [0.05, 0]]\nB1: [0, 1]\nQ: 1\nR1: 2\nS: [0.2, 0.1]\n" +
	"drift: [0.5, -1]\nQ_lin: [2, -3]\nR1_lin: 0.7\nx_ref: [3, 0]\nu_ref: 1\n"

func TestAFleetSettlesAtTheRestPoint(t *testing.T) {
	for _, keys := range []string{"delay: 3", "delay: 1.4", "lookahead: 10\nu_min: -9\nu_max: 9", "C: [1, 0]\nsensor_cov: 1e-20\nnoise_cov: 1e-20", "bias: [0, 1]\ndelay: 2\nnoise_cov: 1e-20"} {
		g := Parse(pushedCarts + keys)
		solution := Must(game.Solve(g))
		x, u, _ := solution.Policy.RestPoint()
		run := Must(Simulate(t.Context(), g, solution.Policy, Scenario{Options: Options{Agents: 1}, Rollouts: 2, Start: x}))
		// Had the predictor or the filter missed the drift, the first step would have left that point.
		for step := range run.Steps {
			if !floats.EqualApprox(run.X[2*step:][:2], x, 1e-7) || !(math.Abs(run.U1[step]-u[0]) <= 1e-7) {
				t.Fatalf("with %q, step %d is at %v under %v, want %v under %v", keys, step, run.X[2*step:][:2], run.U1[step], x, u)
			}
		}
		if !(math.Abs(run.Cost/solution.Cost-1) <= 1e-7) {
			t.Errorf("with %q the cost is %v, want %v", keys, run.Cost, solution.Cost)
		}
	}
}

func TestAPredictorThatKnowsTheRestPointGivesTheUndelayedLaw(t *testing.T) {
	const delay = 3
	g := Parse(pushedCarts + "delay: 3")
	p := Must(game.Solve(g)).Policy
	run := Must(Simulate(t.Context(), g, p, Scenario{Options: Options{Agents: 1}, Rollouts: 2, Steps: 20, Start: []float64{8, -2}}))
	for step := range run.Steps - delay {
		ahead := floats.SubTo(make([]float64, 2), run.X[2*(step+delay):][:2], p.XRef)
		if want := p.URef[0] + p.Offset1[0] - floats.Dot(p.L1.RawRowView(0), ahead); !(math.Abs(run.U1[step]-want) <= 1e-11) {
			t.Fatalf("the input of step %d is %v, want %v", step, run.U1[step], want)
		}
	}
}
