package identify

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func fitGame(g *game.Game, run *sim.Trajectory) (*game.Game, error) {
	fit, err := Run(context.Background(), g, run)
	if err != nil {
		return nil, err
	}
	return fit.Game, nil
}

// plantAndGuess returns a plant that hovers far from zero, and a game with its
// weights and B2 but other dynamics and no noise.
func plantAndGuess(barred bool) (plant, guess *game.Game) {
	plant = Recipe{States: 4, Inputs1: 2, Inputs2: 2, Radius: 0.9, Gamma: 0.9, Level: 10}.Random(rand.New(rand.NewPCG(11, 5)))
	spec := plant.Spec()
	spec.NoiseCov, spec.NoiseCovCommon = game.Diag(0.04, 0.04, 0.03, 0.05), game.Diag(0.01, 0, 0.01, 0.02)
	spec.XRef, spec.URef, spec.UMax, spec.Dt = []float64{1e6, -5, 0, 30}, []float64{9.81, 0}, []float64{12, 2}, 0.1
	if !barred {
		spec.ABar, spec.B1Bar, spec.B2Bar, spec.NoiseCovCommon = nil, nil, nil, nil
	}
	plant = Must(game.New(spec))
	spec.A, spec.B1, spec.NoiseCov, spec.NoiseCovCommon = game.Diag(1, 1, 1, 1), mat.NewDense(4, 2, nil), nil, nil
	return plant, Must(game.New(spec))
}

func record(t *testing.T, plant *game.Game, agents int, sc sim.Scenario) *sim.Run {
	sc.Agents, sc.Rollouts = agents, 2
	return Must(sim.Simulate(t.Context(), plant, Must(game.Solve(plant)).Policy, sc))
}

func checkFit(t *testing.T, fit, plant *game.Game, tolerance float64) {
	t.Helper()
	for b, got := range block.Of(fit).Blocks {
		want := block.Of(plant).Blocks[b]
		for name, pair := range map[string][2]mat.Matrix{"A": {got.A, want.A}, "B1": {got.B[0], want.B[0]}, "B2": {got.B[1], want.B[1]}, "Q": {got.Q, want.Q}} {
			if !mat.EqualApprox(pair[0], pair[1], tolerance) {
				t.Errorf("%s of the %s block is\n%.4f\nwant\n%.4f", name, got.Name, mat.Formatted(pair[0]), mat.Formatted(pair[1]))
			}
		}
		if !mat.EqualApprox(got.Noise, want.Noise, tolerance/10) {
			t.Errorf("the noise of the %s block is\n%.4f", got.Name, mat.Formatted(got.Noise))
		}
	}
}

func TestIdentifyRecoversBothBlocks(t *testing.T) {
	plant, guess := plantAndGuess(true)
	// Three agents make the corrections for their number large.
	run := record(t, plant, 3, sim.Scenario{Steps: 20000, Adversary: sim.Silent, Dither: 1})
	fit := Must(fitGame(guess, &run.Trajectory))
	checkFit(t, fit, plant, 0.015)
	got, want := Must(game.Solve(fit)).Policy, Must(game.Solve(plant)).Policy
	if e := GainError(got, want); e > 0.01 || got.XRef[0] != 1e6 || got.UMax[0] != 12 || got.Dt != 0.1 {
		t.Errorf("the gains are off by %v, or the setpoint %v or time step %v is lost", e, got.Setpoint, got.Dt)
	}

	var csv bytes.Buffer
	if err := run.WriteCSV(&csv); err != nil {
		t.Fatal(err)
	}
	read := Must(Recording(t.Context(), guess, "run.csv", &csv))
	if !bytes.Equal(read.Game.Marshal(), fit.Marshal()) || read.Transitions != 60000 || read.Gaps != 0 {
		t.Errorf("the recording gave another fit than the arrays: %+v", read)
	}
}

func TestIdentifyIsExactWithoutNoiseAndFitsB2WhenItMoves(t *testing.T) {
	plant, guess := plantAndGuess(true)
	spec, rng := plant.Spec(), rand.New(rand.NewPCG(1, 1))
	spec.NoiseCov, spec.NoiseCovCommon = nil, nil
	plant = Must(game.New(spec))
	// A signal that is common to all agents reveals only the mean block's B2.
	for _, rows := range []int{1, 4} {
		spec = guess.Spec()
		if spec.B2Bar = nil; rows > 1 {
			spec.B2 = mat.NewDense(4, 2, nil)
		}
		run := record(t, plant, 4, sim.Scenario{Steps: 40, Dither: 1, Signal: Normal(rng, 40*rows, 2, 1).RawMatrix().Data})
		checkFit(t, Must(fitGame(Must(game.New(spec)), &run.Trajectory)), plant, 1e-8)
	}
}

func TestOneAgentFitsTheMeanBlock(t *testing.T) {
	sc := sim.Scenario{Steps: 10000, Adversary: sim.Silent, Dither: 1}
	plant, guess := plantAndGuess(false)
	checkFit(t, Must(fitGame(guess, &record(t, plant, 1, sc).Trajectory)), plant, 0.02)

	plant, guess = plantAndGuess(true)
	fit := block.Of(Must(fitGame(guess, &record(t, plant, 1, sc).Trajectory))).Blocks
	if !mat.Equal(fit[block.Deviation].A, block.Of(guess).Blocks[block.Deviation].A) || !mat.EqualApprox(fit[block.Mean].A, block.Of(plant).Blocks[block.Mean].A, 0.02) {
		t.Error("with barred terms, one agent must change the mean block alone")
	}
}

func TestGapsAreNotTransitions(t *testing.T) {
	g := Parse("{A: [[0]], B: [[0]], Q: 1, R: 1}")
	// x' = x/2 + 2u, but for a jump after step 5.
	fit := Must(Recording(t.Context(), g, "log", strings.NewReader(
		"step,x1,u1\n0,0,1\n1,2,0\n2,1,3\n3,6.5,-1\n4,1.25,0\n5,0.625,1\n7,64,2\n8,36,-4\n9,10,1\n10,7,0\n")))
	if spec := fit.Game.Discrete(); fit.Gaps != 1 || math.Abs(spec.A.At(0, 0)-0.5) > 1e-12 || math.Abs(spec.B1.At(0, 0)-2) > 1e-12 {
		t.Errorf("got %+v\n%s", fit, fit.Game.Marshal())
	}
}

func TestIdentifyRefusesWhatItCannotFit(t *testing.T) {
	plant, guess := plantAndGuess(true)
	spec := plant.Spec()
	spec.Setpoint = control.Setpoint{}
	plant = Must(game.New(spec))
	rounded := record(t, plant, 5, sim.Scenario{Adversary: sim.Silent})
	for i, u := range rounded.U1 {
		rounded.U1[i] = math.Round(u*1e4) / 1e4
	}
	for want, run := range map[string]*sim.Run{
		"input 1 of player 1 is all but fixed": record(t, plant, 5, sim.Scenario{Adversary: sim.Silent}),
		"input 1 of player 2 is all but fixed": record(t, plant, 5, sim.Scenario{Dither: 1}),
		"too little on its own":                record(t, plant, 5, sim.Scenario{Adversary: sim.Silent, Dither: 0.003}),
		"too short":                            record(t, plant, 5, sim.Scenario{Steps: 8, Adversary: sim.Silent, Dither: 1}),
		"--dither":                             rounded,
	} {
		if _, err := fitGame(guess, &run.Trajectory); !errors.Is(err, fault.ErrNoSolution) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	var csv bytes.Buffer
	_ = record(t, plant, 0, sim.Scenario{Adversary: sim.Silent, Dither: 1}).WriteCSV(&csv)
	if _, err := Recording(t.Context(), guess, "part.csv", &csv); err == nil || !strings.Contains(err.Error(), "part.csv:2: xbar is not the mean") {
		t.Errorf("part of a population gave %v", err)
	}

	rounded.X[29] = math.NaN()
	for want, run := range map[string]*sim.Trajectory{
		"NaN at index [1, 2, 1]": &rounded.Trajectory,
		"x has 4 numbers":        {Steps: 1, Agents: 1, X: make([]float64, 4)},
		"empty":                  nil,
	} {
		if _, err := fitGame(guess, run); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
