package train

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func gradientError(got, want game.Gradient) float64 {
	return max(Distance(got.K1, want.K1), Distance(got.L1, want.L1), Distance(got.K2, want.K2), Distance(got.L2, want.L2))
}

func lonePlayer(k, l float64) *control.Policy {
	return &control.Policy{K1: game.Diag(k), L1: game.Diag(l)}
}

func TestASampledGradientNearsTheExactOne(t *testing.T) {
	g, policy := sampledGame(3, 2, 1, 0.6)
	policy.K1.Scale(0.3, policy.K1)
	policy.L1.Scale(0.3, policy.L1)
	policy.K2.Scale(-1, policy.K2)
	policy.L2.Scale(-1, policy.L2)
	for name, c := range map[string]struct {
		game   *game.Game
		policy *control.Policy
	}{
		"two players":     {g, policy},
		"a cost per step": {Parse("{A: 0.5, B: 1, Q: 1, R: 1, noise_cov: 1, noise_cov_common: 1}"), lonePlayer(0, 0.8)},
	} {
		exact := Must(game.Evaluate(c.game, c.policy))
		s := Must(SampledGradient(t.Context(), c.game, c.policy, GradientOptions{Batch: 20000}))
		if e := gradientError(s.Gradient, exact.Gradient); !(e < 0.1 && math.Abs(s.Cost/exact.Cost-1) < 0.03) {
			t.Errorf("%s: the gradient is off by %.3g, and the cost is %v for %v", name, e, s.Cost, exact.Cost)
		}
	}
}

// Over two steps of x′ = 0.5x + u, a block costs (1 + k²)(1 + (0.5 − k)²).
// In one dimension the estimate's mean is the central difference of that.
func TestASampledGradientHasTheBiasOfItsRadiusAndHorizon(t *testing.T) {
	const radius, batch = 0.4, 200_000
	cost := func(k float64) float64 { return (1 + k*k) * (1 + (0.5-k)*(0.5-k)) }
	slope := func(k float64) float64 { return (cost(k+radius) - cost(k-radius)) / (2 * radius) }
	want := game.Gradient{K1: game.Diag(slope(-0.2)), L1: game.Diag(slope(0.7))}
	for estimator, rollouts := range map[Estimator]int64{OnePoint: batch, TwoPoint: 2 * batch} {
		opts := GradientOptions{Estimator: estimator, Radius: radius, Horizon: 2, Batch: batch}
		s := Must(SampledGradient(t.Context(), Parse("{A: 0.5, B: 1, Q: 1, R: 1}"), lonePlayer(-0.2, 0.7), opts))
		if e := gradientError(s.Gradient, want); !(e < 0.04) || s.Samples != 2*rollouts {
			t.Errorf("%s is off by %.3g, after %d samples", estimator, e, s.Samples)
		}
	}
}

func TestASampledGradientKeepsThePolicyOfAnUnexcitedBlock(t *testing.T) {
	g, policy := Parse("{A: 0.5, B: 1, Q: 1, R: 1, init_cov: 0}"), lonePlayer(0.9, 0)
	s := Must(SampledGradient(t.Context(), g, policy, GradientOptions{Batch: 20000}))
	if want := Must(game.Evaluate(g, policy)).Gradient; !(Distance(s.Gradient.L1, want.L1) < 0.05 && math.Abs(s.Gradient.K1.At(0, 0)) < 0.1) {
		t.Errorf("got %v and %v", s.Gradient.K1, s.Gradient.L1)
	}
}

func TestASampledGradientRefusesBadInput(t *testing.T) {
	g, fine := Parse("{A: 0.5, B: 1, Q: 1, R: 1}"), lonePlayer(0, 0)
	for want, c := range map[string]struct {
		policy *control.Policy
		opts   GradientOptions
	}{
		"needs a policy":       {},
		"stabilises the plant": {policy: lonePlayer(3, 0)},
		"K1":                   {policy: &control.Policy{K1: game.Diag(0, 0)}},
		"offset1":              {policy: &control.Policy{K1: fine.K1, Offset1: []float64{1}}},
		"raise samples":        {fine, GradientOptions{Samples: 1000}},
		"must be one of":       {fine, GradientOptions{Oracle: Model}},
		"agents":               {fine, GradientOptions{Agents: 3}},
		"batch":                {fine, GradientOptions{Batch: -1}},
	} {
		if _, err := SampledGradient(t.Context(), g, c.policy, c.opts); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
