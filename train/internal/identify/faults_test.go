package identify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func TestFaultsAreFittedAndWrittenDown(t *testing.T) {
	for name, spoil := range map[string]func(*flight){
		"sensor noise":   func(f *flight) { f.sensor = 1e-3 },
		"whole delay":    func(f *flight) { f.delay = 1 },
		"fraction":       func(f *flight) { f.delay = 0.6 },
		"long delay":     func(f *flight) { f.delay = 5.25 },
		"outlier":        func(f *flight) { f.outliers, f.outlier = 1, 0.3 },
		"wild outliers":  func(f *flight) { f.outliers, f.outlier = 3, 30 },
		"input outliers": func(f *flight) { f.outliers, f.outlier, f.inInputs = 1, 1000, true },
		"all":            func(f *flight) { f.sensor, f.delay, f.outliers, f.outlier = 1e-3, 2, 20, 0.1 },
	} {
		for _, agents := range []int{1, 3} {
			f := pendulumFlight()
			f.agents = agents
			spoil(&f)
			fit, err := fitRun(f.blank(), f.record(seeded(1)))
			if err != nil {
				t.Errorf("%s, %d agents: %v", name, agents, err)
				continue
			}
			held, gainError := f.outcome(fit.Game)
			right := held && gainError < 0.03 && math.Abs(fit.Delay-f.delay) < 1e-3 && (fit.Outliers > 0) == (f.outliers > 0)
			right = right && (fit.SensorNoise != nil) == (f.sensor > 0) && !fit.Game.MeanField() && fit.URef == nil
			for _, noise := range fit.SensorNoise {
				right = right && math.Abs(noise/f.sensor-1) < 0.05
			}
			if !right {
				t.Errorf("%s, %d agents: the gains are off by %.2g in %+v", name, agents, gainError, fit)
			}
		}
	}
}

func TestAnOutlierOfAnySizeAndPlaceIsLeftOut(t *testing.T) {
	f := pendulumFlight()
	for _, size := range []float64{0.1, 9999, 1e30, 1e200} {
		for _, entry := range []int{0, 6001, 12000} {
			run := f.record(seeded(1))
			run.X[entry] += size
			fit, err := fitRun(f.plant, run)
			if err != nil || !mat.EqualApprox(fit.Game.Discrete().A, f.plant.Discrete().A, 1e-9) {
				t.Errorf("%v at %d gave %+v, %v", size, entry, fit, err)
			}
		}
	}
}

func TestBothNoisesAreToldApart(t *testing.T) {
	f := flight{plant: Parse("{A: [[0.9,0.2],[-0.1,0.8]], B: [0,1], Q: 1, R: 10}"), agents: 4, steps: 8000, dither: 0.2, process: 0.05, sensor: 0.1, oneSensor: true, units: []float64{1, 1}}
	spec := Must(fitGame(f.blank(), f.record(seeded(1)))).Discrete()
	if !mat.EqualApprox(spec.NoiseCov, game.Diag(0.0025, 0.0025), 3e-4) || !mat.EqualApprox(spec.SensorCov, game.Diag(0, 0.01), 5e-4) || !(mat.Norm(spec.NoiseCovCommon, 1) <= 3e-4) {
		t.Errorf("got %v, %v and %v", spec.NoiseCov, spec.NoiseCovCommon, spec.SensorCov)
	}
}

// writeCSV writes one agent's run, numbering its steps by a function that may drop one.
func writeCSV(run *sim.Trajectory, number func(step int) (int, bool)) *strings.Reader {
	var csv strings.Builder
	csv.WriteString("step,x1,x2,u1\n")
	for step, u := range run.U1 {
		if written, kept := number(step); kept {
			fmt.Fprintf(&csv, "%d,%v,%v,%v\n", written, run.X[2*step], run.X[2*step+1], u)
		}
	}
	return strings.NewReader(csv.String())
}

func TestNoiseAndDelayShowThroughGaps(t *testing.T) {
	f := pendulumFlight()
	f.sensor, f.delay, f.steps = 1e-3, 1.5, 12000
	fit := Must(fitCSV(f.blank(), "log", writeCSV(f.record(seeded(1)), func(step int) (int, bool) { return step, step%70 > 2 })))
	if held, gainError := f.outcome(fit.Game); !held || !(gainError <= 0.05) || !(math.Abs(fit.Delay-1.5) <= 0.1) || fit.Gaps != 171 {
		t.Errorf("the gains are off by %.2g in %+v", gainError, fit)
	}
}

// A plant that is slower than --rate leaves a gap after every other state.
func TestADelayShowsAcrossGaps(t *testing.T) {
	for _, delay := range []float64{0, 1} {
		f := pendulumFlight()
		f.delay = delay
		fit, err := fitCSV(f.plant, "log", writeCSV(f.record(seeded(1)), func(step int) (int, bool) { return step + step/2, true }))
		if err != nil || fit.Delay != delay {
			t.Errorf("a delay of %v gave %+v, %v", delay, fit, err)
		}
	}
}

// tank runs x′ = 0.9x + 0.05u + 2 in open loop, with an input that changes every so many steps.
func tank(hold, delay int, noise float64) *sim.Trajectory {
	random, run, x := seeded(1), &sim.Trajectory{Steps: 4000, Agents: 1}, 40.0
	for step := range run.Steps {
		run.X, run.U1 = append(run.X, x+noise*random.NormFloat64()), append(run.U1, 40+10*random.NormFloat64())
		run.U1[step] = run.U1[step-step%hold]
		x = 0.9*x + 0.05*run.U1[max(step-delay, 0)] + 2
	}
	run.X = append(run.X, x)
	return run
}

// Only the few rows after each step of the input show the delay, and without it they look like outliers.
func TestStepsOfTheInputShowTheirDelay(t *testing.T) {
	for _, noise := range []float64{0, 0.01} {
		fit := Must(fitRun(Parse("{A: [[1]], B: [[0]], Q: 1, R: 1}"), tank(100, 4, noise)))
		if spec := fit.Game.Discrete(); fit.Delay != 4 || !(math.Abs(spec.B1.At(0, 0)-0.05) <= 1e-3) || fit.Outliers > 0 {
			t.Errorf("noise of %v gave %+v\n%s", noise, fit, fit.Game.Marshal())
		}
	}
}

func TestURefHoldsXRef(t *testing.T) {
	for keys, want := range map[string]struct {
		uRef []float64
		none bool
	}{
		"x_ref: 45":            {uRef: []float64{50}},
		"x_ref: 45, u_ref: 7":  {uRef: []float64{50}},
		"x_ref: 45, u_ref: 50": {},
		"x_ref: 20":            {},
		"x_ref: 0":             {uRef: []float64{-40}},
		"x_ref: 45, u_max: 30": {uRef: []float64{30}, none: true},
	} {
		for _, noise := range []float64{0, 0.1} {
			fit := Must(fitRun(Parse("{A: [[1]], B: [[0]], Q: 1, R: 1, "+keys+"}"), tank(1, 0, noise)))
			if !slices.EqualFunc(fit.URef, want.uRef, func(a, b float64) bool { return math.Abs(a-b) <= 1e-8+3*noise }) || fit.NoRest != want.none {
				t.Errorf("%s, with noise of %v, gave %+v", keys, noise, fit)
			}
			if want.uRef != nil && fit.Game.Spec().URef[0] != fit.URef[0] {
				t.Errorf("%s: the game lacks its u_ref", keys)
			}
		}
	}

	// No force keeps a cart in one place and moving.
	f := flight{plant: Parse(sweptPlants[2]), agents: 1, steps: 500, dither: 0.1, process: 1e-4, units: []float64{1, 1}}
	spec := f.plant.Spec()
	spec.XRef = []float64{3, 1}
	if fit := Must(fitRun(Must(game.New(spec)), f.record(seeded(1)))); !fit.NoRest {
		t.Errorf("got %+v", fit)
	}
}

// fly runs a policy, with dither, on three of a plant under a steady load on its input. It returns the
// readings and inputs, and the root mean square of the first state's error in the later half.
func fly(plant *game.Game, policy *control.Policy, load, dither float64) (*sim.Trajectory, float64) {
	const agents, steps = 3, 4000
	spec, random := plant.Discrete(), seeded(1)
	n, _, _ := plant.Sizes()
	sensors, _ := spec.C.Dims()
	fleet, run := Must(control.NewFleet(policy, control.FleetOptions{Agents: agents})), &sim.Trajectory{Steps: steps, Agents: agents}
	x, squares := mat.NewDense(agents, n, slices.Repeat(spec.XRef, agents)), 0.0
	for step := 0; ; step++ {
		y := dense.Plus(dense.Product(x, spec.C.T()), 1, Normal(random, agents, sensors, math.Sqrt(spec.SensorCov.At(0, 0)))).RawMatrix().Data
		run.X = append(run.X, y...)
		if step == steps {
			return run, math.Sqrt(squares / (agents * steps / 2))
		}
		u, acting := make([]float64, agents), mat.NewDense(agents, 1, nil)
		Must(0, fleet.Step(u, control.Reading{Y: y}))
		for agent := range u {
			u[agent] += dither * random.NormFloat64()
		}
		Must(0, fleet.Sent(u))
		run.U1 = append(run.U1, u...)
		for agent := range agents {
			acting.Set(agent, 0, run.U1[max(step-int(spec.Delay), 0)*agents+agent]-load+0.02*random.NormFloat64())
			if step >= steps/2 {
				squares += math.Pow(x.At(agent, 0)-spec.XRef[0], 2)
			}
		}
		x = dense.Plus(dense.Product(x, spec.A.T()), 1, dense.Product(acting, spec.B1.T()))
	}
}

func TestTheFitOfAGameWithSensorsFliesBetter(t *testing.T) {
	const cart = "{A: [[0,1],[0,0]], continuous: true, dt: 0.05, Q: [4,1], R: 1, x_ref: [3,0], noise_cov: [1e-8,1e-5], "
	for name, c := range map[string]string{"hidden": "[[1,0]]", "mixed": "[[1,0],[1,2]]", "spare": "[[1,0],[0,1],[1,0]]"} {
		plant := Parse(cart + "C: " + c + ", sensor_cov: 1e-4, B: [0,0.8], delay: 2}")
		guess := Parse(cart + "C: " + c + ", sensor_cov: 1e-3, B: [0,1]}")
		run, _ := fly(plant, Must(game.Solve(guess)).Policy, 0.5, 1)
		fit := Must(fitRun(guess, run))
		spec := fit.Game.Discrete()
		if name == "hidden" && !mat.Equal(spec.A, guess.Discrete().A) {
			t.Errorf("A changed to %v", spec.A)
		}
		if Distance(spec.B1, plant.Discrete().B1) > 0.03 || fit.Delay != 2 || !(math.Abs(fit.URef[0]-0.5) <= 0.01) || fit.NoRest || math.Abs(fit.SensorNoise[0]/0.01-1) > 0.05 && name != "spare" {
			t.Errorf("%s: got %+v\n%s", name, fit, fit.Game.Marshal())
		}
		_, before := fly(plant, Must(game.Solve(guess)).Policy, 0.5, 0)
		if _, after := fly(plant, Must(game.Solve(fit.Game)).Policy, 0.5, 0); after > before/10 {
			t.Errorf("%s: the error went from %.3g to %.3g", name, before, after)
		}
	}
}

func TestBarredDynamicsShowThroughNoiseAndDelay(t *testing.T) {
	f := pendulumFlight()
	f.agents, f.pull, f.sensor, f.delay, f.outliers, f.outlier = 4, 0.02, 5e-4, 1, 10, 1
	fit := Must(fitRun(f.blank(), f.record(seeded(1))))
	if spec := fit.Game.Discrete(); !(math.Abs(spec.ABar.At(1, 0)-f.pull) <= 2e-3) || fit.Delay != 1 || Distance(spec.A, f.plant.Discrete().A) > 2e-3 {
		t.Errorf("got\n%s", fit.Game.Marshal())
	}
}

func TestABiasOnTheInputsFollowsB(t *testing.T) {
	spec := pendulumFlight().plant.Spec()
	spec.B1.Scale(2, spec.B1)
	spec.Bias = spec.B1
	if got := Must(fitGame(Must(game.New(spec)), pendulumFlight().record(seeded(1)))).Discrete(); !mat.Equal(got.Bias, got.B1) {
		t.Errorf("the bias is %v, and B1 is %v", got.Bias, got.B1)
	}
}

// The draws must scatter about a fit as fits scatter about the plant.
func TestDrawsHaveTheFitsOwnError(t *testing.T) {
	for _, sensor := range []float64{0, 0.1} {
		f := flight{plant: Parse("{A: [[0.9,0.2],[-0.1,0.8]], B: [0,1], Q: 1, R: 10}"), agents: 1, steps: 1000, dither: 0.2, process: 0.03, sensor: sensor, units: []float64{1, 1}}
		var fitted, drawn []float64
		for seed := range 60 {
			random := seeded(seed)
			fit := Must(fitRun(f.blank(), f.record(random)))
			entry := fit.Game.Spec().A.At(1, 0)
			fitted, drawn = append(fitted, entry+0.1), append(drawn, Must(fit.Draw(random)).Spec().A.At(1, 0)-entry)
		}
		if mean, spread := stat.MeanStdDev(fitted, nil); !(math.Abs(mean) <= spread/2) || !(math.Abs(math.Log(stat.StdDev(drawn, nil)/spread)) <= 0.4) {
			t.Errorf("noise of %v: the fits err by %.2g ± %.2g, and the draws by %.2g", sensor, mean, spread, stat.StdDev(drawn, nil))
		}
	}
}

func TestShortEpisodesAddUp(t *testing.T) {
	f, random := pendulumFlight(), seeded(1)
	var runs []*sim.Trajectory
	for episode := range 200 {
		f.steps, f.agents, f.start, f.sensor, f.delay = 20+episode%30, 1+episode%2, 0.01, 1e-3, 1
		runs = append(runs, f.record(random))
	}
	fit := Must(fitRun(f.blank(), runs...))
	if held, gainError := f.outcome(fit.Game); !held || !(gainError <= 0.05) || fit.Gaps != 199 {
		t.Errorf("the gains are off by %.2g in %+v", gainError, fit)
	}
}

func TestWhatTheModelCannotExpressIsRefusedWithItsFit(t *testing.T) {
	f := pendulumFlight()
	f.sensor, f.colour = 3e-3, 0.9
	fit, err := fitRun(f.plant, f.record(seeded(1)))
	if !errors.Is(err, fault.ErrNoSolution) || !strings.Contains(err.Error(), "sensor noise that lasts") || !errors.Is(fit.Refusal, err) {
		t.Errorf("got %+v, %v", fit, err)
	}
}

func TestACancelledFitStops(t *testing.T) {
	f := pendulumFlight()
	f.sensor = 1e-3
	run, id := f.record(seeded(1)), newIdentifier(f.plant)
	for step := range run.Steps {
		id.add(run.X[2*step:][:2], run.U1[step:][:1], nil, step > 0, step > 0)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if fit, err := id.fit(ctx); fit != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", fit, err)
	}
}

func TestMemoryIsBoundedHoweverLongOrWideTheRun(t *testing.T) {
	const numbers = 6 * maxStored
	for _, agents := range []int{1, 2, 50_000} {
		var before, after runtime.MemStats
		random, id := seeded(1), newIdentifier(Parse("{A: [[0.5]], B: [[1]], Q: 1, R: 1}"))
		x, u := make([]float64, agents), make([]float64, agents)
		runtime.GC()
		runtime.ReadMemStats(&before)
		for step := range numbers / 2 / agents {
			for i := range u {
				x[i], u[i] = 0.5*x[i]+u[i], random.Float64()
			}
			id.add(x, u, nil, step > 0, step > 0)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		// Each block has 8 bytes a number, with room to append.
		if held := float64(after.HeapAlloc) - float64(before.HeapAlloc); held > 2*12*maxStored {
			t.Errorf("%d agents took %v bytes", agents, held)
		}
		if fit := Must(id.fit(t.Context())); !(math.Abs(fit.Game.Spec().A.At(0, 0)-0.5) <= 1e-9) {
			t.Errorf("%d agents gave\n%s", agents, fit.Game.Marshal())
		}
	}
}

// The second state moves less than its sensor errs, so each episode's first reading of it is mostly noise.
func TestGapsDoNotBiasAStateThatHardlyMoves(t *testing.T) {
	f := flight{plant: Parse("{A: [[0.5,0],[0.01,0.8]], B: [1,0], Q: 1, R: 10}"), agents: 1, steps: 20000, dither: 1, sensor: 0.1, process: 1e-3, units: []float64{1, 1}}
	random := seeded(1)
	fit, err := fitRun(f.blank(), withGaps(random, f.record(random), 400)...)
	if err != nil || !(math.Abs(fit.Game.Spec().A.At(1, 1)-0.8) <= 0.02) {
		t.Errorf("got %+v, %v", fit, err)
	}
}
