package train

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func TestTrainingOnTheModelTakesFurtherTerms(t *testing.T) {
	for seed := range 48 {
		random := rand.New(rand.NewPCG(17, uint64(seed)))
		terms := Terms{Cross: seed&1 == 0, Affine: seed&2 == 0, Indefinite: seed&4 == 0}
		g := terms.Add(random, Recipe{States: 3, Inputs1: 2, Inputs2: seed % 3, Radius: 1.2, Gamma: []float64{0.9, 1}[seed/8%2], Level: 3}.Random(random))
		want := Must(game.Solve(g))
		for _, opts := range []Options{{}, {Leader: 2}, {Method: Natural}} {
			if opts.Leader == 2 && want.Policy.K2 == nil {
				continue
			}
			got, err := Train(t.Context(), g, opts)
			if err != nil {
				t.Errorf("game %d, %+v, %s with leader %d: %v", seed, terms, opts.Method, opts.Leader, err)
				continue
			}
			if GainError(got.Policy, want.Policy) > 1e-6 || !floats.EqualApprox(got.Policy.Offset1, want.Policy.Offset1, 1e-6) ||
				!(math.Abs(got.Cost/want.Cost-1) <= 1e-8) || !got.Certificate().Saddle {
				t.Errorf("game %d, %+v: the cost is %v, want %v; %+v", seed, terms, got.Cost, want.Cost, got.Certificate())
			}
		}
	}
}

func TestTrainingOnSamplesTakesFurtherTerms(t *testing.T) {
	for seed, terms := range []Terms{{Cross: true}, {Indefinite: true}, {Affine: true}, {Cross: true, Affine: true}, {Affine: true}} {
		random := rand.New(rand.NewPCG(18, uint64(seed)))
		g := terms.Add(random, Recipe{States: 2, Inputs1: 1, Inputs2: seed % 2, Radius: 0.8, Gamma: []float64{0.9, 1}[seed/4], Level: 6}.Random(random))
		want := Must(game.Solve(g))
		const budget = 5_000_000
		got := Must(Train(t.Context(), g, Options{Oracle: MKV, Samples: budget}))
		miss := floats.Distance(got.Policy.Offset1, want.Policy.Offset1, 2)
		if GainError(got.Policy, want.Policy) > 0.1 || !(miss <= 0.1*floats.Norm(want.Policy.Offset1, 2)) || !(math.Abs(got.Cost/want.Cost-1) <= 0.01) || got.Samples > budget {
			t.Errorf("%+v: after %d samples the policy is %+v at a cost of %v, want %+v at %v", terms, got.Samples, got.Policy, got.Cost, want.Policy, want.Cost)
		}
	}
}

func TestOffsetsAreRefusedOrReportedMissingOnSamples(t *testing.T) {
	const plain = "A: 0.5\nB: 1\nQ: 1\nR: 1\ngamma: 0.9\n"
	g := Parse(plain + "drift: 1")
	if _, err := Train(t.Context(), g, Options{Simulator: Must(sim.New(Parse(plain), sim.Options{}))}); !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), "drift") {
		t.Errorf("a simulator of the caller's gives %v", err)
	}
	if got := Must(Train(t.Context(), g, Options{Oracle: MKV, Samples: 300})); got.Converged || got.Policy.Offset1 != nil || !strings.Contains(got.Reason, "offsets") {
		t.Errorf("300 samples give the offset %v: %s", got.Policy.Offset1, got.Reason)
	}
}

func TestTrainingSpeaksInTheGamesTerms(t *testing.T) {
	_, err := Train(t.Context(), Parse("{A: [[0.5, 0], [0, 2]], B: [1, 0], Q: 1, R: 1, states: [height, pitch rate]}"), Options{})
	if err == nil || !strings.Contains(err.Error(), "pitch rate") || strings.Contains(err.Error(), "block") {
		t.Errorf("got %v", err)
	}
}
