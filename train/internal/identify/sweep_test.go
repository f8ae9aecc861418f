package identify

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var sweepSize = flag.Int("recordings", 200, "how many recordings the sweep of identification makes; 10000 is full size")

const pendulum = "{A: [[0,1],[9.81,0]], B: [0,1], continuous: true, dt: 0.01, Q: [4,1], R: 1}"

var sweptPlants = []string{
	pendulum,
	"{A: [[0,1,0,0],[0,0,-1,0],[0,0,0,1],[0,0,22,0]], B: [0,1,0,-2], continuous: true, dt: 0.02, Q: [1,1,10,1], R: 1}",
	"{A: [[0,1],[0,0]], B: [0,1], continuous: true, dt: 0.05, Q: 1, R: 1}",
	"{A: [[0,1],[-4,-0.1]], B: [0,1], continuous: true, dt: 0.05, Q: 1, R: 0.1}",
	"{A: [[0,1,0],[0,-1,20],[0,-0.5,-10]], B: [0,0,10], continuous: true, dt: 0.01, Q: [10,0,0], R: 1}",
	"{A: [[1.02]], B: [[0.1]], Q: 1, R: 10}",
	strings.Replace(pendulum, "0.01", "0.002", 1),
	"{A: [[1.01,0],[0,0.95]], B: [[0.1,0],[0,0.1]], Q: 1, R: 1}",
	"", "", // random
}

// A flight is a recording that this file makes by the definition of the plant.
type flight struct {
	plant         *game.Game
	gain          *mat.Dense // that flies it; nil for the optimum
	agents, steps int
	dither, start float64
	process       float64 // this and the next are in units of each state's spread under dither alone
	sensor        float64
	colour        float64 // the share of a sensor's error that lasts to the next step
	kicks         bool    // the process noise has heavy tails
	oneSensor     bool    // only the last state's sensor is noisy
	delay         float64 // in steps
	drift         float64 // of the delay, each step, as between two clocks
	outliers      int
	outlier       float64
	inInputs      bool    // the outliers are in the log of the inputs
	pull          float64 // of the mean on each agent's last state: an entry of A_bar
	cubic         float64 // the strength of a nonlinearity
	digits        int     // that the log keeps, or 0 for all
	units         []float64
}

func (f flight) record(random *rand.Rand) *sim.Trajectory {
	spec, gain := f.plant.Discrete(), cmp.Or(f.gain, Must(game.Solve(f.plant)).Policy.K1)
	n, m, _ := f.plant.Sizes()
	run := &sim.Trajectory{Steps: f.steps, Agents: f.agents}
	x, errs, wild := make([]float64, f.agents*n), make([]float64, f.agents*n), map[int]bool{}
	for e := range x {
		x[e] = f.start * f.units[e%n] * random.NormFloat64()
	}
	for range f.outliers {
		wild[random.IntN(f.steps*f.agents)] = true
	}
	sent := func(t, agent, i int) float64 {
		if t < 0 {
			return 0
		}
		return run.U1[(t*f.agents+agent)*m+i]
	}
	for t := 0; t <= f.steps; t++ {
		common, delay := Normal(random, 1, m, f.dither), f.delay+math.Mod(f.drift*float64(t), 1)
		whole, fraction := int(delay), math.Mod(delay, 1)
		var mean float64
		for agent := range f.agents {
			mean += x[agent*n] / float64(f.agents)
		}
		for agent := range f.agents {
			own := x[agent*n:][:n]
			y := slices.Clone(own)
			for i := range y {
				if !f.oneSensor || i == n-1 {
					errs[agent*n+i] = f.colour*errs[agent*n+i] + f.sensor*f.units[i]*random.NormFloat64()
					y[i] += errs[agent*n+i]
				}
			}
			if wild[t*f.agents+agent] && !f.inInputs {
				i := random.IntN(n)
				y[i] += f.outlier * f.units[i]
			}
			run.X = append(run.X, y...)
			if t == f.steps {
				continue
			}
			acting := make([]float64, m)
			for i := range m {
				run.U1 = append(run.U1, common.At(0, i)+f.dither*random.NormFloat64()-floats.Dot(gain.RawRowView(i), y))
				acting[i] = (1-fraction)*sent(t-whole, agent, i) + fraction*sent(t-whole-1, agent, i)
			}
			acting[0] -= f.cubic * f.dither * math.Pow(math.Tanh(own[0]/f.units[0]/3), 3)
			process := f.process
			if f.kicks && random.IntN(100) == 0 {
				process *= 10
			}
			for i := range y {
				y[i] = floats.Dot(spec.A.RawRowView(i), own) + floats.Dot(spec.B1.RawRowView(i), acting) + process*f.units[i]*random.NormFloat64()
			}
			y[n-1] += f.pull * mean
			copy(own, y)
		}
	}
	for _, row := range slices.Sorted(maps.Keys(wild)) {
		if f.inInputs {
			run.U1[row*m] += f.outlier * f.dither
		}
	}
	for _, values := range [][]float64{run.X, run.U1} {
		for e := 0; e < len(values) && f.digits > 0; e++ {
			values[e] = Must(strconv.ParseFloat(strconv.FormatFloat(values[e], 'g', f.digits, 64), 64))
		}
	}
	return run
}

// holds reports whether u = −Kx stabilises the plant, at its mean delay.
func (f flight) holds(gain *mat.Dense) bool {
	spec, delay := f.plant.Discrete(), f.delay
	if f.drift > 0 {
		delay += 0.5
	}
	n, _, _ := f.plant.Sizes()
	whole, fraction := int(delay), math.Mod(delay, 1)
	loop := mat.NewDense(n*(whole+2), n*(whole+2), nil)
	loop.Copy(spec.A)
	var bk mat.Dense
	bk.Mul(spec.B1, gain)
	for lag, share := range map[int]float64{whole: 1 - fraction, whole + 1: fraction} {
		part := loop.Slice(0, n, lag*n, lag*n+n).(*mat.Dense)
		part.Apply(func(i, j int, v float64) float64 { return v - share*bk.At(i, j) }, part)
	}
	for e := range n * (whole + 1) {
		loop.Set(n+e, e, 1)
	}
	return SpectralRadius(loop) < 1
}

// randomFlight returns a clean flight of some plant, in units that may be far apart.
func randomFlight(random *rand.Rand) flight {
	var spec game.Spec
	if text := sweptPlants[random.IntN(len(sweptPlants))]; text != "" {
		spec = Parse(text).Discrete()
	} else {
		spec = Recipe{States: 2 + random.IntN(7), Inputs1: 2, Radius: 0.7 + 0.5*random.Float64(), Gamma: 1}.Random(random).Discrete()
	}
	n, _ := spec.A.Dims()
	scale, decades := make([]float64, n), float64(3*random.IntN(2))
	for i := range scale {
		scale[i] = math.Pow(10, decades*(2*random.Float64()-1))
	}
	spec.A.Apply(func(i, j int, v float64) float64 { return v * scale[i] / scale[j] }, spec.A)
	spec.B1.Apply(func(i, _ int, v float64) float64 { return v * scale[i] }, spec.B1)
	spec.Q.Apply(func(i, j int, v float64) float64 { return v / scale[i] / scale[j] }, spec.Q)
	f := flight{plant: Must(game.New(game.Spec{A: spec.A, B1: spec.B1, Q: spec.Q, R1: spec.R1})), agents: 1, steps: 1000, dither: 0.1, units: scale}
	calm := f.record(random)
	clear(f.units)
	for e, v := range calm.X {
		f.units[e%n] = math.Hypot(f.units[e%n], v/math.Sqrt(float64(f.steps)))
	}
	f.agents, f.steps = []int{1, 1, 2, 5}[random.IntN(4)], []int{1000, 3000, 6000}[random.IntN(3)]
	if spec.Dt > 0 {
		f.steps = max(f.steps, int(10/spec.Dt)) // a few swings show little of a plant in process noise
	}
	f.process, f.start = []float64{0, 0, 0.01, 0.1}[random.IntN(4)], []float64{0, 1, 30}[random.IntN(3)]
	f.kicks = random.IntN(4) == 0
	spec = f.plant.Spec()
	spec.R1.Scale([]float64{1, 0.1, 10}[random.IntN(3)], spec.R1)
	f.gain = Must(game.Solve(Must(game.New(spec)))).Policy.K1
	return f
}

func TestNoAcceptedFitLosesItsPlant(t *testing.T) {
	type tally struct{ made, accepted, barred, lost int }
	kinds := []string{"clean", "rounded", "nonlinear", "sensor noise", "delay", "two clocks", "outliers", "input outliers", "mixed", "sensor noise"}
	tallies, lost, refused := map[string]*tally{}, 0, 0
	for seed := range *sweepSize {
		random := rand.New(rand.NewPCG(uint64(seed), 12))
		between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
		f, kind := randomFlight(random), kinds[seed%len(kinds)]
		switch kind {
		case "rounded":
			f.digits = 4 + random.IntN(5)
		case "nonlinear":
			f.cubic = between(1e-4, 0.1)
		case "sensor noise":
			f.sensor, f.oneSensor = between(1e-3, 30), random.IntN(3) == 0
			f.colour = []float64{0, 0, 0.7}[random.IntN(3)]
		case "delay":
			f.delay = []float64{between(0.02, 1), 1, 2, between(1, 12)}[random.IntN(4)]
		case "two clocks":
			f.delay, f.drift = float64(random.IntN(2)), between(1e-3, 0.3)
		case "outliers", "input outliers":
			f.outliers, f.outlier, f.inInputs = int(between(1, 100)), between(1, 1e4), kind != "outliers"
		case "mixed":
			f.sensor, f.delay, f.outliers, f.outlier = between(1e-3, 1), between(0.02, 2), random.IntN(4), between(1, 100)
		}
		sound := slices.Index(kinds, kind) < 3
		if !sound && random.IntN(4) == 0 {
			f.steps = int(between(100, 1000))
		}
		if !f.holds(f.gain) {
			continue // the flight itself would crash
		}
		if tallies[kind] == nil {
			tallies[kind] = &tally{}
		}
		tallies[kind].made++
		n, m, _ := f.plant.Sizes()
		shown := f
		shown.plant, shown.gain, shown.units = nil, nil, nil
		name := fmt.Sprintf("seed %d, %s, %d x %d, %+v", seed, kind, n, m, shown)
		guess := f.plant.Spec()
		if seed/len(kinds)%2 == 1 { // half of the games know nothing of their plant
			guess.A, guess.B1 = game.Diag(slices.Repeat([]float64{1}, n)...), mat.NewDense(n, m, nil)
		}
		fit, err := fitGame(Must(game.New(guess)), f.record(random))
		if err != nil {
			if kind == "clean" || !errors.Is(err, fault.ErrNoSolution) {
				t.Errorf("%s: %v", name, err)
			} else if sound {
				refused++
				t.Logf("%s: %v", name, err)
			}
			continue
		}
		tallies[kind].accepted++
		if fit.MeanField() {
			tallies[kind].barred++
			if kind == "clean" || kind == "rounded" {
				t.Errorf("%s: the fit has barred terms", name)
			}
		}
		if solution, err := game.Solve(fit); err == nil && (!f.holds(solution.Policy.K1) || !f.holds(solution.Policy.L1)) {
			tallies[kind].lost++
			lost++
			t.Logf("%s: the policy loses the plant", name)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(tallies)) {
		t.Logf("%s: %+v", kind, *tallies[kind])
	}
	// Chance alone misleads a few fits in strong noise, so a long sweep may have
	// one in a thousand of each. A quick one may have none.
	if most := *sweepSize / 1000; lost > most || refused > most {
		t.Errorf("%d policies lose their plant, and %d sound recordings are refused", lost, refused)
	}
}

func pendulumFlight() flight {
	return flight{plant: Parse(pendulum), agents: 1, steps: 6000, dither: 0.1, units: []float64{1, 1}}
}

func TestABiasedFitIsRefusedWithItsCause(t *testing.T) {
	for i, c := range []struct {
		cause string
		spoil func(*flight)
	}{
		{"sensor noise", func(f *flight) { f.sensor = 1e-3 }},
		{"a delay", func(f *flight) { f.delay = 1 }},
		{"a delay", func(f *flight) { f.delay = 0.6 }},
		{"a delay", func(f *flight) { f.delay = 5 }},
		{"--rate", func(f *flight) { f.drift = 0.01 }},
		{"outliers", func(f *flight) { f.outliers, f.outlier = 1, 0.3 }},
		{"outliers", func(f *flight) { f.outliers, f.outlier, f.inInputs = 1, 1000, true }},
	} {
		for _, agents := range []int{1, 3} {
			f := pendulumFlight()
			f.agents = agents
			c.spoil(&f)
			_, err := fitGame(f.plant, f.record(rand.New(rand.NewPCG(1, 2))))
			if !errors.Is(err, fault.ErrNoSolution) || !strings.Contains(err.Error(), "is biased") || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("case %d, %d agents: got %v, want %q", i, agents, err, c.cause)
			}
		}
	}
}

func TestARefusalPointsAtAnOutlier(t *testing.T) {
	for _, size := range []float64{0.1, 9999, 1e30} {
		for state := range 2 {
			f := pendulumFlight()
			run := f.record(rand.New(rand.NewPCG(1, 2)))
			run.X[2*3000+state] += size
			if _, err := fitGame(f.plant, run); !errors.Is(err, fault.ErrNoSolution) || !regexp.MustCompile(`outlier.* steps (2999 and )?3000`).MatchString(err.Error()) {
				t.Errorf("%v in state %d gave %v", size, state+1, err)
			}
		}
	}
}

func TestMemoryOfAFitDoesNotGrowWithTheRun(t *testing.T) {
	allocated := func(steps int) float64 {
		f := pendulumFlight()
		f.agents, f.steps, f.process = 2, steps, 1e-4
		run := f.record(rand.New(rand.NewPCG(1, 2)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Must(fitGame(f.plant, run))
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if short, long := allocated(5000), allocated(200_000); long > 1.2*short {
		t.Errorf("a short run took %v bytes, and a long one %v", short, long)
	}
}

// A plant that is slower than --rate leaves a gap after every other state.
func TestADelayShowsAcrossGaps(t *testing.T) {
	for _, delay := range []float64{0, 1} {
		f := pendulumFlight()
		f.delay = delay
		run := f.record(rand.New(rand.NewPCG(1, 2)))
		var csv strings.Builder
		csv.WriteString("step,x1,x2,u1\n")
		for step, u := range run.U1 {
			fmt.Fprintf(&csv, "%d,%v,%v,%v\n", step+step/2, run.X[2*step], run.X[2*step+1], u)
		}
		_, err := Recording(t.Context(), f.plant, "log", strings.NewReader(csv.String()))
		if (err != nil) != (delay > 0) || err != nil && !strings.Contains(err.Error(), "a delay") {
			t.Errorf("a delay of %v gave %v", delay, err)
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
		if got := Must(fitGame(f.plant, f.record(rand.New(rand.NewPCG(1, 2))))).Discrete().ABar.At(1, 0); math.Abs(got-f.pull) > 5e-4 {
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
	fit, err := Recording(t.Context(), f.plant, "log", strings.NewReader(csv.String()))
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
	if e := GainError(Must(game.Solve(second)).Policy, Must(game.Solve(f.plant)).Policy); first.MeanField() || e > 0.05 {
		t.Errorf("the gains are off by %v after\n%s", e, first.Marshal())
	}
}
