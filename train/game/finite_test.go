package game_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// varyingGame draws a game with every term, and then a new A, Q, drift and noise for each step.
func varyingGame(seed uint64, inputs2, horizon int) *game.Game {
	const n = 3
	random := rand.New(rand.NewPCG(seed, 17))
	recipe := gametest.Recipe{States: n, Inputs1: 2, Inputs2: inputs2, Radius: 0.9, Gamma: 0.9, Level: 30}
	s := gametest.Terms{Cross: true, Affine: true}.Add(random, recipe.Random(random)).Spec()
	added := func(base *mat.Dense, draw func() *mat.Dense) *mat.Dense {
		all := mat.NewDense(horizon*n, n, nil)
		for t := range horizon {
			all.Slice(t*n, (t+1)*n, 0, n).(*mat.Dense).Add(base, draw())
		}
		return all
	}
	positive := func() *mat.Dense { return gametest.Positive(random, n, 0.1) }
	s.A = added(s.A, func() *mat.Dense { return gametest.Normal(random, n, n, 0.1) })
	s.Horizon, s.Q, s.NoiseCov = horizon, added(s.Q, positive), added(s.NoiseCov, positive)
	s.Drift = gametest.Normal(random, horizon, n, 1).RawMatrix().Data
	s.QFinal, s.QFinalBar, s.QFinalLin = positive(), positive(), []float64{1, -2, 0.5}
	return gametest.Must(game.New(s))
}

func TestFiniteGradientMatchesDifferences(t *testing.T) {
	g := varyingGame(1, 1, 4)
	p := gametest.Must(game.Solve(g)).Policy
	entries := func(k1, l1, k2, l2 *mat.Dense, o1, o2 []float64) [][]float64 {
		return [][]float64{k1.RawMatrix().Data, l1.RawMatrix().Data, k2.RawMatrix().Data, l2.RawMatrix().Data, o1, o2}
	}
	parts := entries(p.K1, p.L1, p.K2, p.L2, p.Offset1, p.Offset2)
	for _, part := range parts {
		for e := range part {
			part[e] += 0.05 * math.Sin(float64(e+1))
		}
	}
	slopes := gametest.Must(game.Evaluate(g, p)).Gradient
	for i, exact := range entries(slopes.K1, slopes.L1, slopes.K2, slopes.L2, slopes.Offset1, slopes.Offset2) {
		for e, v := range parts[i] {
			const h = 1e-3 // the cost is quadratic in one entry
			parts[i][e] = v + h
			above := gametest.Must(game.Cost(g, p))
			parts[i][e] = v - h
			want := (above - gametest.Must(game.Cost(g, p))) / (2 * h)
			parts[i][e] = v
			if !(math.Abs(exact[e]-want) <= 1e-7*(1+math.Abs(want))) {
				t.Errorf("part %d, entry %d: the slope is %v, want %v", i, e, exact[e], want)
			}
		}
	}
}

func TestFiniteSolutionIsCertifiedAndCostsWhatItSimulates(t *testing.T) {
	for inputs2 := range 3 {
		g := varyingGame(2, inputs2, 7)
		s := gametest.Must(game.Solve(g))
		e := gametest.Must(game.Evaluate(g, s.Policy))
		if c := s.Certificate(); !c.Saddle || !(math.Abs(e.Cost-s.Cost) <= 1e-10*math.Abs(s.Cost)) || !(e.Exploitability <= 1e-9) {
			t.Errorf("%d: %+v, costs %v and %v, exploitability %v", inputs2, c, s.Cost, e.Cost, e.Exploitability)
		}
		s.Policy.Offset1[5] += 0.3
		if c := gametest.Must(game.Certify(g, s.Policy)); c.Saddle || !strings.Contains(c.Reason, "mean block at step 2, player 1") {
			t.Errorf("a changed offset gives %q", c.Reason)
		}
		for _, agents := range []int{0, 1, 11} {
			want := gametest.Must(game.Cost(g, s.Policy))
			if agents > 0 {
				want = gametest.Must(game.PopulationCost(g, s.Policy, agents))
			}
			run := gametest.Must(sim.Simulate(context.Background(), g, s.Policy, sim.Scenario{Options: sim.Options{Agents: agents}, Rollouts: 4000}))
			if !(math.Abs(run.Cost-want) <= 4*run.StdErr) || run.Steps != 7 {
				t.Errorf("%d, %d agents: simulated %v ± %v, want %v", inputs2, agents, run.Cost, run.StdErr, want)
			}
		}
	}
}

func TestFiniteFilesReadBackExactly(t *testing.T) {
	for _, horizon := range []int{1, 3, 600} {
		g, folder := varyingGame(3, 1, horizon), t.TempDir()
		for _, name := range []string{"game.yaml", "game.json"} {
			path := filepath.Join(folder, name)
			if err := g.Save(path); err != nil {
				t.Fatal(err)
			}
			if back := gametest.Must(game.Load(path)); string(back.Marshal()) != string(g.Marshal()) || !mat.Equal(back.Spec().A, g.Spec().A) {
				t.Errorf("%s of %d steps has changed", name, horizon)
			}
		}
		p := gametest.Must(game.Solve(g)).Policy
		if back := gametest.Must(control.ParsePolicy("p", gametest.Must(p.MarshalJSON()))); !reflect.DeepEqual(back, p) {
			t.Errorf("the policy of %d steps has changed", horizon)
		}
	}
}

func TestFiniteInputIsRefusedByName(t *testing.T) {
	const plain = "A: 1\nB: 1\nR: 1\n"
	for text, want := range map[string]string{
		"Q: 1\nQ_final: 1":                              "Q_final is given, but horizon is not",
		"Q: 1\nhorizon: 100001":                         "horizon is 100001, but the limit is 100000",
		"Q: [[[1]], [[2]]]\nhorizon: 3":                 "Q has 2 steps, but horizon is 3",
		"Q: [[[1]], [[2, 3]]]\nhorizon: 2":              "Q has the shape [1 2] at step 1",
		"Q: [[[1]], [[-2]]]\nhorizon: 2":                "set indefinite to true (at step 1)",
		"Q: [[[1]], [[.nan]]]\nhorizon: 2":              "is NaN (at step 1)",
		"Q: [[1], [2]]\nhorizon: 2":                     "a time axis is written in full",
		"Q: 1\nS1: [1, 2]\nhorizon: 2":                  "a time axis is written in full",
		"Q: 1\ndrift: [1, 2]\nhorizon: 2":               "a time axis is written in full",
		"Q: 1\nhorizon: 2\nQ_final: 1\nQ_final_bar: -2": "Q_final_bar + Q_final is not positive semi-definite",
		"Q: 1\nhorizon: 2\ndelay: 1":                    "delay needs a stationary game",
		"Q: 1\nhorizon: 2\nlookahead: 5":                "lookahead needs a stationary game",
	} {
		if _, err := game.Parse("f", []byte(plain+text)); !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestWhatNeedsAStationaryGameSaysSo(t *testing.T) {
	ctx, g := context.Background(), gametest.Parse("{A: 1, B: 1, Q: 1, R: 1, horizon: 3}")
	stationary := gametest.Parse("{A: 1, B: 1, Q: 1, R: 1}")
	p := gametest.Must(game.Solve(g)).Policy
	failure := func(_ any, err error) error { return err }
	for i, err := range []error{
		failure(train.Train(ctx, g, train.Options{})), failure(train.Train(ctx, stationary, train.Options{Start: p})),
		failure(train.SampledGradient(ctx, g, p.At(0), train.GradientOptions{})),
		failure(train.IdentifyEpisodes(ctx, g)), failure(train.IdentifyRecording(ctx, g, "", strings.NewReader(""))),
		failure(train.Learn(ctx, gametest.Must(sim.NewEnvironment(stationary, 1)), train.WithoutDynamics(g), train.LearnOptions{})),
		failure(sim.New(g, sim.Options{})), failure(sim.NewEnvironment(g, 1)), failure(sim.Simulate(ctx, stationary, p, sim.Scenario{})),
		failure(game.Margins(g, p)), failure(game.Stability(g, p)), failure(game.Assumptions(g)), failure(game.PLBounds(g, p)),
		failure(game.CostDifference(g, p, p)), failure(game.NewEvaluator(g).Cost(p)), failure(game.Evaluate(stationary, p)),
		failure(control.NewFleet(p, control.FleetOptions{})), p.CheckStable(), failure(game.Feedforward(g, []float64{1, 2}, 1)),
	} {
		if !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), "horizon is in this") {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}
