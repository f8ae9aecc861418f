package train_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

// A pendulum stands at x = 0, and its episodes never end.
type pendulum struct {
	spread, noise float64
	x             []float64
	random        *rand.Rand
	largest       float64 // of the inputs
	fail          error
}

func (p *pendulum) Reset(seed uint64) ([]float64, error) {
	p.random = rand.New(rand.NewPCG(seed, 0))
	p.x = []float64{p.spread * (2*p.random.Float64() - 1), p.spread * (2*p.random.Float64() - 1)}
	return p.x, nil
}

func (p *pendulum) Step(u []float64) ([]float64, bool, error) {
	p.x[0], p.x[1] = p.x[0]+0.05*p.x[1], p.x[1]+0.05*(10*math.Sin(p.x[0])+u[0])+p.noise*p.random.NormFloat64()
	p.largest = max(p.largest, math.Abs(u[0]))
	return p.x, false, p.fail
}

var (
	upright = gametest.Parse("{A: [[1, 0.05], [0.5, 1]], B1: [0, 0.05], Q: 1, R1: 1}")
	weights = train.WithoutDynamics(upright)
)

// The truth is the gain of the plant's linearisation. Wide starts and strong noise take it far from that.
func TestLearnsVerdictIsTruthfulOnAPendulum(t *testing.T) {
	for seed := range uint64(max(*environments/50, 1)) {
		for _, c := range []struct {
			spread, noise, limit float64
			within               float64 // the error to reach; the verdict must be true either way
		}{
			{0, 0, 100, 1e-3}, {0.3, 0, 100, 0.01}, {1, 0, 100, 0.02}, {0, 0.01, 100, 0.05}, {0.1, 0.01, 3, 0.05},
			{3, 0, 100, math.Inf(1)}, {0.5, 0.05, 3, math.Inf(1)}, {0, 0.2, 100, math.Inf(1)},
		} {
			env := &pendulum{spread: c.spread, noise: c.noise}
			l, err := train.Learn(t.Context(), env, weights, train.LearnOptions{Samples: 20_000, Seed: seed, ActionMin: []float64{-c.limit}, ActionMax: []float64{c.limit}})
			if err != nil {
				t.Fatal(err)
			}
			miss := learnedError(upright, l)
			t.Logf("%+v: error %.2g, bound %.2g", c, miss, l.ErrorBound)
			if miss > min(c.within, l.ErrorBound) || c.noise == 0 && c.spread <= 1 && !l.Converged {
				t.Errorf("%+v, seed %d, ends %.2g off: %s", c, seed, miss, l.Reason)
			}
			if env.largest > c.limit || l.Policy.UMax[0] != c.limit {
				t.Errorf("%+v: an input was %v, and the policy's limit is %v", c, env.largest, l.Policy.UMax)
			}
		}
	}
}

func TestLearnPassesOnErrorsAndStops(t *testing.T) {
	broken := errors.New("the rig is broken")
	if _, err := train.Learn(t.Context(), &pendulum{fail: broken}, weights, train.LearnOptions{}); !errors.Is(err, broken) {
		t.Errorf("got %v, want the environment's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last int64
	_, err := train.Learn(ctx, &pendulum{}, weights, train.LearnOptions{Samples: 1000, Progress: func(samples int64) {
		last = samples
		if samples == 100 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || last != 100 {
		t.Errorf("got %v after %d samples, want to be cancelled at 100", err, last)
	}
}

func TestLearnRefuses(t *testing.T) {
	with := func(change func(*game.Spec)) game.Spec {
		s := weights
		change(&s)
		return s
	}
	for want, c := range map[string]struct {
		spec game.Spec
		opts train.LearnOptions
	}{
		"A belongs to the dynamics": {spec: upright.Spec()},
		"C needs a model":           {spec: with(func(s *game.Spec) { s.C = mat.NewDense(1, 2, nil) })},
		"drift calls for more":      {spec: with(func(s *game.Spec) { s.Drift = []float64{1, 0} })},
		"needs Q and R1":            {},
		"but Q has 3 states":        {spec: with(func(s *game.Spec) { s.Q = game.Diag(1, 1, 1) })},
		"needs at least 8":          {weights, train.LearnOptions{Samples: 3}},
		"can be kept":               {weights, train.LearnOptions{Samples: 1e12}},
		"tolerance":                 {weights, train.LearnOptions{Tolerance: -1}},
		"must be positive":          {weights, train.LearnOptions{Dither: []float64{0}}},
		"no room to explore":        {with(func(s *game.Spec) { s.UMax = []float64{-2} }), train.LearnOptions{ActionMin: []float64{-1}}},
	} {
		if _, err := train.Learn(t.Context(), &pendulum{}, c.spec, c.opts); !errors.Is(err, train.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLearnNamesTheRemedy(t *testing.T) {
	const noisy = "A: 1.2, B1: 1, Q: 1, R1: 1, noise_cov: 0.01, gamma: 0.9"
	_, err := learnGame(gametest.Parse("{B2: 1, R2: 0.5, "+noisy+"}"), 1, train.LearnOptions{})
	if !errors.Is(err, train.ErrNoSolution) || !strings.Contains(err.Error(), "times larger") {
		t.Errorf("without a saddle point, got %v", err)
	}
	_, err = learnGame(gametest.Parse("{A: [[1, 0], [0, 0.5]], B1: [0, 1], Q: 1, R1: 1, init_cov: 0, init_cov_common: 0}"), 1, train.LearnOptions{})
	if !errors.Is(err, train.ErrNotConverged) || !strings.Contains(err.Error(), "in 992 samples") || !strings.Contains(err.Error(), "state 1 never moves; check") {
		t.Errorf("with a state that never moves, got %v", err)
	}
	g := gametest.Parse("{" + noisy + "}")
	l := gametest.Must(learnGame(g, 1, train.LearnOptions{Samples: 200, Tolerance: 1e-4}))
	if l.Converged || !strings.Contains(l.Reason, "give about") {
		t.Errorf("from few samples, got %q", l.Reason)
	}
	history := l.History()
	if last := history[len(history)-1]; last.Samples != 200 || last.Gains[0] != l.Policy.K1.At(0, 0) || slices.Min(l.ErrorBounds) != l.ErrorBound {
		t.Errorf("the history ends with %+v, and its bounds are %v", last, l.ErrorBounds)
	}
}
