package train

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func zhang(number string) *game.Game { return Must(game.Load("../examples/zhang-" + number + ".yaml")) }

func TestZhangCostGaps(t *testing.T) {
	g := zhang("1")
	result, exact := Must(Train(t.Context(), g, Options{})), Must(game.Solve(g))
	if first := result.PolicyAt(0); mat.Norm(first.K2, 1) != 0 {
		t.Fatalf("K2 starts at %v", first.K2)
	}
	for i, want := range []struct{ gap, within float64 }{{3.71e-2, 0.002}, {3.46e-5, 0.002}, {3e-11, 0.1}} {
		if gap := exact.Cost - result.History()[i].Cost; !(math.Abs(gap/want.gap-1) <= want.within) {
			t.Errorf("iterate %d leaves a gap of %.4g, want %g", i, gap, want.gap)
		}
	}
}

func TestProjectionThatExcludesTheEquilibriumIsReported(t *testing.T) {
	for _, method := range []Method{Gradient, Natural, GaussNewton} {
		result, err := Train(t.Context(), zhang("2"), Options{Method: method, Project: true})
		if err == nil || result.Converged || !strings.Contains(err.Error(), "the projection excludes the equilibrium") {
			t.Errorf("%s: got %v", method, err)
		}
		// With Q = 0.01·I and R₂ = 1, the set is a ball.
		if radius := mat.Norm(result.Policy.K2, 2); !(math.Abs(radius/math.Sqrt(0.01-1e-8)-1) <= 1e-10) {
			t.Errorf("%s: stopped at radius %v", method, radius)
		}
		Must(Train(t.Context(), zhang("2"), Options{Method: method}))
		Must(Train(t.Context(), zhang("1"), Options{Method: method, Project: true}))
	}
}

func mild(seed uint64) (*game.Game, *rand.Rand) {
	random := rand.New(rand.NewPCG(seed, 7))
	return Recipe{States: 3, Inputs1: 2, Inputs2: 2, Radius: 0.9, Gamma: 0.9, Level: 4}.Random(random), random
}

// gaps returns the equilibrium's cost less each iterate's, without cancellation.
func gaps(g *game.Game, result *Result) (all []float64) {
	exact := Must(game.Solve(g)).Policy
	for i := range result.History() {
		all = append(all, -Must(game.CostDifference(g, exact, result.PolicyAt(i))))
	}
	return all
}

// distant returns a start whose K2 and L2 lie against the equilibrium's, with player 1 responding.
func distant(g *game.Game) *control.Policy {
	start := Must(game.Solve(g)).Policy
	start.K2.Scale(-2, start.K2)
	start.L2.Scale(-2, start.L2)
	for {
		if response, err := game.BestResponse(g, start, 1); err == nil {
			return response
		}
		start.K2.Scale(0.8, start.K2)
		start.L2.Scale(0.8, start.L2)
	}
}

// A step within half the inverse Lipschitz constant gains at least η‖G‖²/2 times
// the least eigenvalue of the rule's metric, which is I or Σ ⪰ W. The gains add
// up to at most the first gap, so the mean of ‖G‖² over N steps is O(1/N).
func TestGlobalSublinearRate(t *testing.T) {
	for seed := range uint64(10) {
		g, _ := mild(seed)
		for _, opts := range []Options{{Method: Gradient}, {Method: Natural}, {Method: Gradient, Project: true}, {Method: Natural, Project: true}} {
			opts.Start, opts.Iterations = distant(g), 200
			if opts.Project {
				opts.Start = nil // K2 = 0 is inside the set
			}
			// Fix the step at half the least that the automatic rule takes.
			step := math.Inf(1)
			for _, record := range Must(Train(t.Context(), g, opts)).History()[1:] {
				for _, eta := range record.Step {
					if eta > 0 {
						step = min(step, eta/2)
					}
				}
			}
			opts.Step = step
			result := Must(Train(t.Context(), g, opts))
			least, sum := 1.0, 0.0
			if report := Must(game.Assumptions(g)); opts.Method == Natural {
				least = float64(min(report.Deviation.W, report.Mean.W))
			}
			for _, record := range result.History() {
				sum += record.MappingNorm * record.MappingNorm
			}
			if bound := 2 * gaps(g, result)[0] / (step * least); !(sum > bound/1000 && sum <= bound) {
				t.Errorf("seed %d, %s: the squared mappings sum to %g, against the bound %g", seed, opts.Method, sum, bound)
			}
		}
	}
}

func TestLocalLinearRate(t *testing.T) {
	for seed := range uint64(10) {
		g, random := mild(seed)
		start := Near(random, g, Must(game.Solve(g)).Policy, 1e-3)
		for _, method := range []Method{Gradient, Natural} {
			all := gaps(g, Must(Train(t.Context(), g, Options{Method: method, Start: start})))
			for i := 1; i < len(all) && all[i] > 1e-12*all[0]; i++ {
				if !(all[i] <= 0.99*all[i-1]) {
					t.Fatalf("seed %d, %s: step %d took the gap from %g to %g", seed, method, i, all[i-1], all[i])
				}
			}
			if last := all[len(all)-1]; !(all[0] > 0 && last <= 1e-10*all[0]) {
				t.Errorf("seed %d, %s: the gap went from %g to %g", seed, method, all[0], last)
			}
		}
	}
}

func TestQuasiNewtonIsQuadratic(t *testing.T) {
	for seed := range uint64(10) {
		g, _ := mild(seed)
		for leader := 1; leader <= 2; leader++ {
			result := Must(Train(t.Context(), g, Options{Leader: leader}))
			all := gaps(g, result)
			for i := 1; i < len(all); i++ {
				before, after := math.Abs(all[i-1])/result.Cost, math.Abs(all[i])/result.Cost
				if !(after <= 5*before*before+1e-19) {
					t.Errorf("seed %d, leader %d: step %d took the relative gap from %g to %g", seed, leader, i, before, after)
				}
			}
		}
	}
}
