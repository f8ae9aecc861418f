package identify

import (
	"bytes"
	"errors"
	"fmt"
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
	if e := GainError(got, want); !(e <= 0.01) || got.XRef[0] != 1e6 || got.UMax[0] != 12 || got.Dt != 0.1 {
		t.Errorf("the gains are off by %v, or the setpoint %v or time step %v is lost", e, got.Setpoint, got.Dt)
	}

	var csv bytes.Buffer
	if err := run.WriteCSV(&csv); err != nil {
		t.Fatal(err)
	}
	read := Must(fitCSV(guess, "run.csv", &csv))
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
		spec.B2Bar = nil
		if rows > 1 {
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
	fit := Must(fitCSV(g, "log", strings.NewReader(
		"step,x1,u1\n0,0,1\n1,2,0\n2,1,3\n3,6.5,-1\n4,1.25,0\n5,0.625,1\n7,64,2\n8,36,-4\n9,10,1\n10,7,0\n")))
	if spec := fit.Game.Discrete(); fit.Gaps != 1 || !(math.Abs(spec.A.At(0, 0)-0.5) <= 1e-12) || !(math.Abs(spec.B1.At(0, 0)-2) <= 1e-12) {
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
	if _, err := fitCSV(guess, "part.csv", &csv); err == nil || !strings.Contains(err.Error(), "part.csv:2: xbar is not the mean") {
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

func TestBarredDynamicsThatTheDataShowsAreKept(t *testing.T) {
	for i, spoil := range []func(*flight){
		func(*flight) {},
		func(f *flight) { f.digits = 6 },
		func(f *flight) { f.process = 1e-5 },
		func(f *flight) { f.sensor = 1e-6 },
	} {
		f := pendulumFlight()
		f.agents, f.pull = 3, 0.005
		spoil(&f)
		if got := Must(fitGame(f.plant, f.record(rand.New(rand.NewPCG(1, 2))))).Discrete().ABar.At(1, 0); !(math.Abs(got-f.pull) <= 5e-4) {
			t.Errorf("case %d: A_bar has %v, want %v", i, got, f.pull)
		}
	}
}

func TestSlowSensorNoiseIsNotTakenForAStablePlant(t *testing.T) {
	for seed := range uint64(20) {
		f := pendulumFlight()
		f.steps, f.sensor, f.colour = 300, 0.01, 0.7
		if fit, err := fitGame(f.plant, f.record(rand.New(rand.NewPCG(seed, 2)))); err == nil {
			t.Errorf("seed %d gave\n%s", seed, fit.Marshal())
		}
	}
}

// In most steps the angle changes by less than its last decimal, so the others look like outliers.
func TestACoarseLogHasNoOutliers(t *testing.T) {
	f, random := pendulumFlight(), rand.New(rand.NewPCG(1, 2))
	f.steps, f.start, f.dither = 200, 0.002, 0.07
	var csv strings.Builder
	csv.WriteString("step,x1,x2,u1\n")
	for episode := range 30 {
		run := f.record(random)
		for step, u := range run.U1 {
			fmt.Fprintf(&csv, "%d,%.4f,%.4f,%.4f\n", 1000*episode+step, run.X[2*step], run.X[2*step+1], u)
		}
	}
	fit, err := fitCSV(f.plant, "log", strings.NewReader(csv.String()))
	if err != nil || GainError(Must(game.Solve(fit.Game)).Policy, Must(game.Solve(f.plant)).Policy) > 0.1 {
		t.Errorf("got %+v, %v", fit, err)
	}
}

func TestAPlainGameStaysPlainAndOneAgentRefitsIt(t *testing.T) {
	f, random := pendulumFlight(), rand.New(rand.NewPCG(3, 4))
	f.agents, f.process = 4, 1e-4
	first := Must(fitGame(f.plant, f.record(random)))
	f.agents, f.plant = 1, Parse(strings.Replace(pendulum, "9.81", "20", 1))
	second := Must(fitGame(first, f.record(random)))
	if e := GainError(Must(game.Solve(second)).Policy, Must(game.Solve(f.plant)).Policy); first.MeanField() || !(e <= 0.05) {
		t.Errorf("the gains are off by %v after\n%s", e, first.Marshal())
	}
}
