package identify

import (
	"errors"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mflq/mflq/internal/fault"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var (
	sweepSize = flag.Int("recordings", 100, "how many recordings the sweep of verdicts makes; 10000 is full size")
	noisySize = flag.Int("noisy", 5, "how many recordings the sweep of accuracy makes; 220 is full size")
	firstSeed = flag.Int("first-seed", 0, "the seed of each sweep's first recording")
)

// between draws a number whose logarithm is uniform.
func between(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

// The first three kinds of flight are sound.
var kinds = []string{"clean", "rounded", "nonlinear", "sensor noise", "delay", "two clocks", "outliers", "input outliers", "mixed", "sensor noise"}

func (f *flight) spoil(random *rand.Rand, kind string) {
	switch kind {
	case "rounded":
		f.digits = 4 + random.IntN(5)
	case "nonlinear":
		f.cubic = between(random, 1e-4, 0.1)
	case "sensor noise":
		f.sensor, f.oneSensor = between(random, 1e-3, 30), random.IntN(3) == 0
		f.colour = []float64{0, 0, 0.7}[random.IntN(3)]
	case "delay":
		f.delay = []float64{between(random, 0.02, 1), 1, 2, between(random, 1, 12)}[random.IntN(4)]
	case "two clocks":
		f.delay, f.drift = float64(random.IntN(2)), between(random, 1e-3, 0.3)
	case "outliers", "input outliers":
		f.outliers, f.outlier, f.inInputs = int(between(random, 1, 100)), between(random, 1, 1e4), kind != "outliers"
	case "mixed":
		f.sensor, f.delay, f.outliers, f.outlier = between(random, 1e-3, 1), between(random, 0.02, 2), random.IntN(4), between(random, 1, 100)
	}
	if slices.Index(kinds, kind) >= 3 && random.IntN(4) == 0 {
		f.steps = int(between(random, 100, 1000))
	}
}

func TestNoAcceptedFitLosesItsPlant(t *testing.T) {
	// These lie close to the verdict's limits.
	seeds := []int{1359, 2133, 2393, 4003, 4569, 6221, 7419, 8417, 9769, 21222, 800353}
	for i := range *sweepSize {
		seeds = append(seeds, *firstSeed+i)
	}
	slices.Sort(seeds)
	type tally struct{ made, accepted, close, barred int }
	tallies := map[string]*tally{}
	for _, seed := range slices.Compact(seeds) {
		random := seeded(seed)
		f, kind := randomFlight(random), kinds[seed%len(kinds)]
		f.spoil(random, kind)
		if !f.holds(f.gain) {
			continue // the flight itself would crash
		}
		if tallies[kind] == nil {
			tallies[kind] = &tally{}
		}
		tallies[kind].made++
		guess := f.plant
		if seed/len(kinds)%2 == 1 { // half of the games know nothing of their plant
			guess = f.blank()
		}
		runs := []*sim.Trajectory{f.record(random)}
		if kind == "mixed" {
			runs = withGaps(random, runs[0], random.IntN(20))
		}
		fit, err := fitRun(guess, runs...)
		sound := slices.Index(kinds, kind) < 3
		if err != nil {
			if sound || !errors.Is(err, fault.ErrNoSolution) {
				t.Errorf("seed %d, %s, %v: %v", seed, kind, f, err)
			}
			continue
		}
		held, gainError := f.outcome(fit.Game)
		if !held {
			t.Errorf("seed %d, %s, %v: the policy loses the plant", seed, kind, f)
		}
		if kind == "clean" && (fit.Game.MeanField() || fit.SensorNoise != nil || fit.Delay != 0 || fit.URef != nil) {
			t.Errorf("seed %d, %v: the fit has keys that the plant lacks:\n%s", seed, f, fit.Game.Marshal())
		}
		tallies[kind].accepted++
		if gainError < 0.05 {
			tallies[kind].close++
		}
		if fit.Game.MeanField() {
			tallies[kind].barred++
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(tallies)) {
		t.Logf("%s: %+v", kind, *tallies[kind])
	}
}

// faultyFlight has all the faults, and dither that moves each state at least three times as far as its sensor errs.
func faultyFlight(random *rand.Rand, n int) flight {
	f := flight{agents: 1, steps: 1000, dither: 0.1, units: slices.Repeat([]float64{1}, n)}
	for f.plant == nil || !f.holds(f.gain) {
		spec := Recipe{States: n, Inputs1: 1 + n/4, Radius: 0.8 + 0.3*random.Float64(), Gamma: 1}.Random(random).Discrete()
		f.plant = Must(game.New(game.Spec{A: spec.A, B1: spec.B1, Q: spec.Q, R1: spec.R1}))
		spec = f.plant.Spec()
		spec.R1.Scale(1000, spec.R1) // a gentle law bears a delay
		f.gain, f.delay = Must(game.Solve(Must(game.New(spec)))).Policy.K1, []float64{1, 2, 3 * random.Float64()}[random.IntN(3)]
	}
	f.measureUnits(random)
	f.agents = 1 + 2*random.IntN(2)
	f.steps, f.sensor, f.process = 9000/f.agents, between(random, 0.01, 0.3), between(random, 0.003, 0.1)
	f.outliers, f.outlier = 1+random.IntN(45), between(random, 3, 1000)
	return f
}

// fitFaulty fits the faulty flight of a seed, with gaps.
func fitFaulty(seed int) (flight, *Fit, error) {
	random := seeded(seed)
	f := faultyFlight(random, 2+seed%11)
	fit, err := fitRun(f.blank(), withGaps(random, f.record(random), 1+random.IntN(20))...)
	return f, fit, err
}

func TestNoisyDelayedRecordingsWithOutliersGiveTheGains(t *testing.T) {
	// Dither is adequate if it moves each state ten times as far as its sensor errs.
	// Below that, the standard error of the gains from so many rows often passes 5%.
	const adequateSensor = 0.1
	type tally struct{ made, accepted, close int }
	var adequate, weak tally
	for i := range *noisySize {
		seed, tally := *firstSeed+i, &adequate
		f, fit, err := fitFaulty(seed)
		if f.sensor > adequateSensor {
			tally = &weak
		}
		tally.made++
		if err != nil {
			t.Logf("seed %d, %v: %v", seed, f, err)
			continue
		}
		tally.accepted++
		switch held, gainError := f.outcome(fit.Game); {
		case !held:
			t.Errorf("seed %d, %v: the policy loses the plant", seed, f)
		case gainError < 0.05:
			tally.close++
		default:
			t.Logf("seed %d, %v: the gains are off by %.2g", seed, f, gainError)
		}
	}
	t.Logf("with adequate dither %+v, and with less %+v", adequate, weak)
	if 10*adequate.close < 9*adequate.made {
		t.Error("fewer than nine in ten gave the gains")
	}
}

// This delay of 2.04 has a second optimum at 1.92, where the search starts.
func TestADelayIsFoundBeyondAWholeStep(t *testing.T) {
	if f, fit, err := fitFaulty(700031); err != nil || !(math.Abs(fit.Delay-f.delay) <= 0.01) {
		t.Errorf("got %+v, %v for %v", fit, err, f)
	}
}
