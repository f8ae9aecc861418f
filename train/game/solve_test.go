package game_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestZhangPublishedEigenvalues(t *testing.T) {
	for name, want := range map[string]float64{"zhang-1": 0.8739, "zhang-2": -0.0011} {
		report := Must(game.Assumptions(Must(game.Load("../../examples/" + name + ".yaml")))).Deviation
		if !(math.Abs(float64(report.NetQ)-want) <= 5e-5) || report.A1 != (want > 0) || !report.A2 {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

func TestNeitherPlayerGainsByLeavingTheSolution(t *testing.T) {
	eachGame(t, func(t *testing.T, g *game.Game, _ *control.Policy, random *rand.Rand) {
		solution := Must(game.Solve(g))
		requireClose(t, "the cost", solution.Cost, Must(game.Cost(g, solution.Policy)), 1e-12)
		if certificate := solution.Certificate(); !certificate.Saddle || !(certificate.Mean.H2 > 0) {
			t.Errorf("got %+v", certificate)
		}
		first := Near(random, g, solution.Policy, 0.01)
		second := *first
		first.K2, first.L2, second.K1, second.L1 = solution.Policy.K2, solution.Policy.L2, solution.Policy.K1, solution.Policy.L1
		if high, low := Must(game.Cost(g, first)), Must(game.Cost(g, &second)); !(low < solution.Cost && solution.Cost < high) {
			t.Errorf("the cost %v is not between %v and %v", solution.Cost, low, high)
		}
		if Must(game.Certify(g, first)).Saddle || Must(game.Certify(g, &second)).Saddle {
			t.Error("a policy off the solution is certified")
		}
	})
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 1.5}":                "deviation block: the cost is not strictly concave in player 2's input",
		"{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 0.5}":                "R2 must be at least 3.62",
		"{A: 0.5, B1: 1, B2: 1, Q: 1, R1: 1, R2: 0.01}":               "deviation block",
		"{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5, R2_bar: -3.5}":    "R2 + R2_bar must be at least 1.207 times larger",
		"{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5, R2_bar: -5}":      "mean block: R2 + R2_bar is singular",
		"{A: [[0.5, 0], [0, 2]], B: [1, 0], Q: 1, R: 1, gamma: 0.81}": "the mode at 2 (mostly state 2) is not reached",
		"{A: 2, B1: 1, B1_bar: -1, B2: 1, Q: 1, R1: 1, R2: 100}":      "mean block: cannot stabilise",
		"{A: 2, B: 1, Q: 0, R: 1, gamma: 0.25}":                       "carries no cost",
	} {
		if _, err := game.Solve(Parse(text)); !errors.Is(err, game.ErrNoSolution) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBreakdownLevel(t *testing.T) {
	// In a scalar game with unit B and Q and R₁, H₂ reaches zero at R₂ = 1 + A².
	requireClose(t, "the level", Must(game.BreakdownLevel(Parse("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 4}"))), 1.81/4, 1e-8)
	requireClose(t, "a powerless player's", Must(game.BreakdownLevel(Parse("{A: 0.9, B1: 1, B2: 0, Q: 1, R1: 1, R2: 4}"))), 0, 0)
	// With player 1 powerless it is the squared H∞ norm of 1/(z − 0.5).
	requireClose(t, "the squared norm", Must(game.BreakdownLevel(Parse("{A: 0.5, B1: 0, B2: 1, Q: 1, R1: 1, R2: 1}"))), 4, 1e-8)
}

func TestBreakdownLevelOfManyStates(t *testing.T) {
	for level, solvable := range map[float64]bool{1 - 1e-5: false, 1 + 1e-5: true} {
		g := Recipe{States: 65, Inputs1: 3, Inputs2: 2, Radius: 0.9, Gamma: 1, Level: level}.Random(rand.New(rand.NewPCG(1, 1)))
		if _, err := game.Solve(g); solvable != (err == nil) {
			t.Errorf("at %v times the level, got the error %v", level, err)
		}
	}
}

// Under this discount the far masses are worth next to nothing, so P's least eigenvalues are round-off.
func TestAValueLostInRoundOffIsNoRefusal(t *testing.T) {
	const masses = 8
	s := game.Spec{A: mat.NewDense(2*masses, 2*masses, nil), B1: mat.NewDense(2*masses, 1, nil), Q: game.Diag(make([]float64, 2*masses)...), R1: game.Diag(0.2), Gamma: 0.99, Continuous: true}
	s.B1.Set(2*masses-1, 0, 1)
	s.Q.Set(0, 0, 1)
	for i := range masses {
		s.A.Set(i, masses+i, 1)
		for j := max(i-1, 0); j < min(i+2, masses); j++ {
			s.A.Set(masses+i, j, 1)
		}
		s.A.Set(masses+i, i, -2)
	}
	s.B2, s.R2 = Normal(rand.New(rand.NewPCG(1, 1)), 2*masses, 1, 1), game.Diag(1)
	for s.Dt = 1e-4; s.Dt < 5e-4; s.Dt *= 1.05 {
		s.R2.Scale(1.001*Must(game.BreakdownLevel(Must(game.New(s)))), s.R2)
		if _, err := game.Solve(Must(game.New(s))); err != nil {
			t.Errorf("dt %v: %v", s.Dt, err)
		}
	}
}

func TestAFiniteCostIsNotStability(t *testing.T) {
	g := Parse("{A: 1.2, B: 1, Q: 1, R: 100, gamma: 0.5}")
	solution := Must(game.Solve(g))
	report := Must(game.Stability(g, solution.Policy))
	requireClose(t, "the pole", float64(report.Mean.SpectralRadius), 1.18, 1e-3)
	if !report.Admissible || report.Stable {
		t.Errorf("got %+v", report)
	}
	if text := string(Must(json.Marshal(solution.Certificate()))); !strings.Contains(text, `"H2":null`) || !strings.Contains(text, `"saddle":true`) {
		t.Errorf("got %s", text)
	}
}

func TestSolveAllReportsByIndex(t *testing.T) {
	var games []*game.Game
	for i := range 30 {
		games = append(games, Recipe{States: 1 + i%3, Inputs1: 1, Inputs2: 1, Radius: 1, Gamma: 0.9, Level: []float64{2, 0.5}[i%2]}.Random(rand.New(rand.NewPCG(uint64(i), 0))))
	}
	solutions, errs := game.SolveAll(t.Context(), games, 4)
	for i, g := range games {
		if i%2 == 1 && (solutions[i] != nil || !errors.Is(errs[i], game.ErrNoSolution)) || i%2 == 0 && solutions[i].Cost != Must(game.Solve(g)).Cost {
			t.Errorf("game %d: got %v and %v", i, solutions[i], errs[i])
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, errs := game.SolveAll(ctx, games, 0); !errors.Is(errs[0], context.Canceled) {
		t.Errorf("got %v", errs[0])
	}
}
