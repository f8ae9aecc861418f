package game_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestAFlightFailsJustPastEachMargin(t *testing.T) {
	const falling = "{A: [[1, 0.1], [0.2, 1]], B1: [0.005, 0.1], Q: 4, R1: 1, C: [1, 0], sensor_cov: 1e-2, noise_cov: [0, 1], bias: [0.005, 0.1], delay: 1.5, "
	g := Parse(falling + barred + "}")
	policy := Must(game.Solve(g)).Policy
	m := Must(game.Margins(g, policy))
	grows := func(strength, delay float64) bool {
		const start = 1e-12 // so that no reading is doubted
		w := newWorld(g, Normal(rand.New(rand.NewPCG(1, 1)), 2, 2, start))
		w.B1.Scale(strength, w.B1)
		w.B1Bar.Scale(strength, w.B1Bar)
		w.Delay += delay
		w.fly(t, fleetOf(g, 2), 2500, nil)
		return mat.Norm(w.x, 2) > start
	}
	for _, past := range []float64{0.96, 1.04} {
		if got := [3]bool{grows(float64(m.GainLow)/past, 0), grows(float64(m.GainHigh)*past, 0), grows(1, float64(m.Delay)*past)}; got != [3]bool{past > 1, past > 1, past > 1} {
			t.Errorf("at %v times %+v, growth is %v", past, m, got)
		}
	}
}

func TestMarginsSeeANarrowBandOfUnstableDelays(t *testing.T) {
	// A resonance of period 63, with a loop gain just over 1, is unstable only for delays near 31.
	c, s := 0.995*math.Cos(0.1), 0.995*math.Sin(0.1)
	g := Must(game.New(game.Spec{A: mat.NewDense(2, 2, []float64{c, s, -s, c}), B1: mat.NewDense(2, 1, []float64{0, 1}), Q: game.Diag(1, 1), R1: game.Diag(1)}))
	k := mat.NewDense(1, 2, []float64{0, 0.0101})
	if m := Must(game.Margins(g, &control.Policy{K1: k, L1: k})); m.DelayAtLeast || m.Delay < 26 || m.Delay > 32 {
		t.Errorf("got %+v", m)
	}
}

func TestMarginsTellBlocksThatCloseAlike(t *testing.T) {
	// Both close to 0.5, but the mean's x′ = (2 − 1.5g)x needs g from 2/3 to 2.
	m := Must(game.Margins(Parse("{A: 1, A_bar: 1, B: 1, Q: 1, R: 1}"), &control.Policy{K1: game.Diag(0.5), L1: game.Diag(1.5)}))
	if !(math.Abs(float64(m.GainLow)-2.0/3) <= 1e-3) || !(math.Abs(float64(m.GainHigh)-2) <= 1e-3) {
		t.Errorf("got %+v", m)
	}
}

func TestMarginsSayWhereTheirSearchEnds(t *testing.T) {
	m := Must(game.Margins(Parse("{A: 0.5, B: 1, Q: 1, R: 1}"), &control.Policy{K1: game.Diag(0.1), L1: game.Diag(0.1)}))
	if !m.DelayAtLeast || m.GainLow != 0 {
		t.Errorf("got %+v", m)
	}
}

func TestALongDelayKeepsItsRadiusAndIsRefusedAMargin(t *testing.T) {
	const plant = "{A: [[0.9, 0], [0, 0.9]], B: [[1, 0], [0, 1]], Q: 1, R: 1"
	g, prompt := Parse(plant+", delay: 1000}"), Parse(plant+"}")
	policy := Must(game.Solve(g)).Policy
	if got, want := Must(game.LoopStability(g, policy)), Must(game.LoopStability(prompt, Must(game.Solve(prompt)).Policy)); got.SpectralRadius != want.SpectralRadius {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, err := game.Margins(g, policy); !errors.Is(err, game.ErrInput) {
		t.Errorf("got %v", err)
	}
}
