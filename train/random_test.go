package train

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

var games = flag.Int("games", 100, "how many random games each sweep tries")

// hard draws a recipe of 2 to 16 states, with a spectral radius up to 1.4.
func hard(random *rand.Rand, level float64) Recipe {
	n := 2 + random.IntN(15)
	return Recipe{
		States: n, Inputs1: 1 + random.IntN(n/2), Inputs2: 1 + random.IntN(n/2),
		Radius: min(0.5+1.2*random.Float64(), 1.4), Gamma: []float64{0.8, 0.95, 1}[random.IntN(3)], Level: level,
	}
}

func TestDefaultsReachTheEquilibrium(t *testing.T) {
	worst := 0.0
	for seed := range uint64(*games) {
		random := rand.New(rand.NewPCG(seed, 1))
		recipe := hard(random, []float64{1.1, 1.1, 1.5, 10}[seed%4])
		g := recipe.Random(random)
		want := Must(game.Solve(g)).Policy
		for leader := 1; leader <= 2; leader++ {
			result, err := Train(t.Context(), g, Options{Leader: leader})
			if err != nil {
				t.Errorf("seed %d, leader %d, %+v: %v", seed, leader, recipe, err)
				continue
			}
			distance := GainError(result.Policy, want)
			worst = max(worst, distance)
			if !(distance <= 1e-6) {
				t.Errorf("seed %d, leader %d, %+v: off by %g", seed, leader, recipe, distance)
			}
		}
	}
	t.Logf("the worst of %d games is off by %.2g", *games, worst)
}

func TestEachNestedIterateHoldsABestResponse(t *testing.T) {
	var worst [3]float64
	for seed := range uint64(*games / 4) {
		random := rand.New(rand.NewPCG(seed, 3))
		g := hard(random, []float64{1.1, 2}[seed%2]).Random(random)
		result := Must(Train(t.Context(), g, Options{}))
		for i, record := range result.History() {
			policy := result.PolicyAt(i)
			certificate := Must(game.Certify(g, policy))
			for j, gap := range []float64{
				GainError(policy, Must(game.BestResponse(g, policy, 1))),
				record.Cost/Must(game.Cost(g, policy)) - 1,
				(record.Residual - float64(max(certificate.Deviation.Residual, certificate.Mean.Residual))) / (1 + record.Residual),
			} {
				worst[j] = max(worst[j], math.Abs(gap))
			}
		}
	}
	t.Logf("the follower's gains, the cost and the residual are off by %.2g", worst)
	if !(max(worst[0], worst[1], worst[2]) <= 1e-9) {
		t.Error("that is more than ten times the tolerance")
	}
}

func TestDefaultsRefuseGamesPastBreakdown(t *testing.T) {
	for seed := range uint64(*games) {
		random := rand.New(rand.NewPCG(seed, 2))
		g := hard(random, 0.8).Random(random)
		for leader := 1; leader <= 2; leader++ {
			if _, err := Train(t.Context(), g, Options{Leader: leader}); !errors.Is(err, ErrNoSolution) {
				t.Errorf("seed %d, leader %d: got %v", seed, leader, err)
			}
		}
	}
}

// combinations lists every learner on the model.
func combinations() (all []Options) {
	for _, method := range []Method{Gradient, Natural, GaussNewton, QuasiNewton} {
		for _, scheme := range []Scheme{Nested, Alternating, Simultaneous} {
			for _, side := range []Options{{Leader: 1}, {Leader: 2}, {Leader: 2, Project: true}} {
				side.Method, side.Scheme = method, scheme
				if side.Validate() == nil {
					all = append(all, side)
				}
			}
		}
	}
	return all
}

func TestEveryCombinationConverges(t *testing.T) {
	all := combinations()
	if len(all) != 3*3*3+2 {
		t.Fatalf("there are %d combinations", len(all))
	}
	for seed := range uint64(*games / 10) {
		random := rand.New(rand.NewPCG(seed, 3))
		recipe := Recipe{States: 2 + int(seed%5), Inputs1: 2, Inputs2: int(seed % 3), Radius: 0.6 + 0.6*random.Float64(), Gamma: 0.9, Level: 3}
		g := recipe.Random(random)
		want := Must(game.Solve(g)).Policy
		for _, opts := range all {
			if opts.Project && (recipe.Inputs2 == 0 || !Must(game.Assumptions(g)).A1) {
				continue
			}
			result, err := Train(t.Context(), g, opts)
			if err != nil || !(GainError(result.Policy, want) <= 1e-7) {
				t.Errorf("seed %d, %s, %s, leader %d, projected %v: %v", seed, opts.Method, opts.Scheme, opts.Leader, opts.Project, err)
			}
		}
	}
}
