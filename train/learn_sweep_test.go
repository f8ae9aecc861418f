package train_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var environments = flag.Int("environments", 0, "how many random environments each sweep of Learn takes; by default, a few")

func learnGame(g *game.Game, agents int, opts train.LearnOptions) (*train.Learned, error) {
	return train.Learn(context.Background(), gametest.Must(sim.NewEnvironment(g, agents)), train.WithoutDynamics(g), opts)
}

func learnedError(g *game.Game, l *train.Learned) float64 {
	return gametest.GainError(l.Policy, gametest.Must(game.Solve(g)).Policy)
}

func TestLearnComesWithinOnePercentOnRandomGames(t *testing.T) {
	for i := range max(*environments, 2) {
		n := []int{4, 8, 12, 24}[i%4]
		recipe := gametest.Recipe{States: n, Inputs1: max(n/3, 2), Inputs2: max(n/6, 1), Radius: []float64{1.3, 0.9, 1.1}[i%3], Gamma: 0.9, Level: 2}
		g, start := recipe.Random(rand.New(rand.NewPCG(uint64(i), 15))), time.Now()
		l, err := learnGame(g, 10, train.LearnOptions{Samples: 100_000, Seed: uint64(i)})
		if err != nil {
			t.Fatalf("%+v: %v", recipe, err)
		}
		report := fmt.Sprintf("%+v: error %.2g, bound %.2g, in %v", recipe, learnedError(g, l), l.ErrorBound, time.Since(start))
		t.Log(report)
		if !l.Converged || !(learnedError(g, l) <= 0.01) || l.Samples != 100_000 {
			t.Errorf("%s from %d samples: %s", report, l.Samples, l.Reason)
		}
	}
}

func TestLearnComesWithinOnePercentOnTheSwarm(t *testing.T) {
	g := gametest.Must(game.Load("../cmd/ctrlrun/swarm.yaml"))
	for seed := range uint64(max(*environments/10, 1)) {
		l := gametest.Must(learnGame(g, 10, train.LearnOptions{Samples: 500_000, Seed: seed}))
		t.Logf("error %.2g, bound %.2g", learnedError(g, l), l.ErrorBound)
		if !l.Converged || !(learnedError(g, l) <= 0.01) {
			t.Errorf("seed %d ends %.2g off: %s", seed, learnedError(g, l), l.Reason)
		}
	}
}

// doubtfulGame returns a small game of one of several kinds that make a verdict hard, and its number of agents.
func doubtfulGame(i int) (g *game.Game, agents int, kind string) {
	random := rand.New(rand.NewPCG(uint64(i), 16))
	recipe := gametest.Recipe{States: 2 + random.IntN(4), Inputs1: 1 + random.IntN(2), Inputs2: 1, Radius: 0.5 + random.Float64(), Gamma: 0.9, Level: 2}
	s := recipe.Random(random).Spec()
	level := func(factor float64) {
		s.R2.Scale(factor/recipe.Level, s.R2)
		s.R2Bar.Scale(factor/recipe.Level, s.R2Bar)
	}
	agents, kind = 5, []string{"plain", "no saddle", "near breakdown", "units", "lone", "weak coupling", "sensors", "delay", "slow", "fixed start"}[i%10]
	switch kind {
	case "no saddle":
		level(0.985)
	case "near breakdown":
		level(1.02)
	case "units":
		s.B1.Scale(1e3, s.B1)
		s.B1Bar.Scale(1e3, s.B1Bar)
		s.R1.Scale(1e6, s.R1)
		s.R1Bar.Scale(1e6, s.R1Bar)
	case "fixed start":
		s.InitCov.Zero()
		s.InitCovCommon.Zero()
	case "lone", "weak coupling", "sensors", "delay", "slow":
		s = game.Spec{A: s.A, B1: s.B1, Q: s.Q, R1: s.R1, Gamma: s.Gamma, NoiseCov: s.NoiseCov}
		agents = 1
	}
	switch kind {
	case "weak coupling":
		agents, s.ABar = 20, gametest.Normal(random, recipe.States, recipe.States, 0.005)
	case "sensors":
		s.SensorCov = s.NoiseCov
	case "delay":
		s.Delay = 1
	case "slow":
		const dt = 1.0 / 252
		s.A.Scale(dt, s.A)
		for j := range recipe.States {
			s.A.Set(j, j, s.A.At(j, j)+1)
		}
		s.B1.Scale(dt, s.B1)
		s.NoiseCov.Scale(dt, s.NoiseCov)
		s.Gamma = 1
	}
	return gametest.Must(game.New(s)), agents, kind
}

// The learner is told nothing of sensors or delay, and budgets run from starved to ample.
func TestLearnsVerdictIsTruthful(t *testing.T) {
	var bounded, covered, converged, solvable int
	for i := range max(*environments, 10) {
		g, agents, kind := doubtfulGame(i)
		spec := train.WithoutDynamics(g)
		spec.SensorCov, spec.Delay = nil, 0
		opts := train.LearnOptions{Seed: uint64(i), Samples: int64(agents) * []int64{3000, 0, 100, 500}[i/10%4]}
		if opts.Samples == 0 {
			opts.Tolerance = 0.03 // so that it stops by its own rule, and soon
		}
		l, err := train.Learn(context.Background(), gametest.Must(sim.NewEnvironment(g, agents)), spec, opts)
		if err != nil && !errors.Is(err, train.ErrNoSolution) && !errors.Is(err, train.ErrNotConverged) {
			t.Fatalf("%d, %s: %v", i, kind, err)
		}
		if kind == "no saddle" {
			if l != nil && l.Converged {
				t.Errorf("%d converged without a saddle point: %s", i, l.Reason)
			}
			continue
		}
		solvable++
		if l == nil || !l.Converged {
			if opts.Samples == 0 || opts.Samples == 3000*int64(agents) || errors.Is(err, train.ErrNoSolution) {
				if l != nil {
					err = errors.New(l.Reason)
				}
				t.Logf("%d, %s, with %d samples: %v", i, kind, opts.Samples, err)
			}
		}
		if l == nil || l.ErrorBound > 1 {
			continue
		}
		bounded++
		if miss := learnedError(g, l); miss <= l.ErrorBound {
			covered++
		} else {
			t.Logf("%d, %s: an error of %.2g passes its bound of %.2g", i, kind, miss, l.ErrorBound)
		}
		if l.Converged {
			converged++
			if miss := learnedError(g, l); !(miss <= 0.1) {
				t.Errorf("%d, %s: converged at an error of %.2g", i, kind, miss)
			}
		}
	}
	t.Logf("%d of %d games with a saddle point converged; %d of %d bounds covered the error", converged, solvable, covered, bounded)
	if 2*converged < solvable || covered < bounded*95/100 {
		t.Fail()
	}
}
