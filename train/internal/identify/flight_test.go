package identify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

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

// withGaps cuts a run into episodes, and drops up to 20 steps at each of so many cuts.
func withGaps(random *rand.Rand, run *sim.Trajectory, gaps int) (episodes []*sim.Trajectory) {
	x, u, first := len(run.X)/(run.Steps+1), len(run.U1)/run.Steps, 0
	for _, last := range append(slices.Sorted(slices.Values(random.Perm(run.Steps)[:gaps])), run.Steps) {
		if last > first {
			episodes = append(episodes, &sim.Trajectory{Steps: last - first, Agents: run.Agents, X: run.X[first*x : (last+1)*x], U1: run.U1[first*u : last*u]})
			first = last + 2 + random.IntN(20)
		}
	}
	return episodes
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

// measureUnits sets the units from a flight under dither alone.
func (f *flight) measureUnits(random *rand.Rand) {
	calm := f.record(random)
	clear(f.units)
	for e, v := range calm.X {
		f.units[e%len(f.units)] = math.Hypot(f.units[e%len(f.units)], v/math.Sqrt(float64(f.steps)))
	}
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
	f.measureUnits(random)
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

func pendulumFlight() flight {
	return flight{plant: Parse(pendulum), agents: 1, steps: 6000, dither: 0.1, units: []float64{1, 1}}
}

// truth returns the plant at its mean delay.
func (f flight) truth() *game.Game {
	spec := f.plant.Spec()
	spec.Delay = f.delay
	if f.drift > 0 {
		spec.Delay += 0.5
	}
	return Must(game.New(spec))
}

// outcome returns whether a fit's policy, with its filter and delay, holds the plant,
// and how far its gains are from the plant's own, in units of the states' spreads.
func (f flight) outcome(fitted *game.Game) (held bool, gainError float64) {
	solution, err := game.Solve(fitted)
	if err != nil {
		return false, math.Inf(1)
	}
	got, want, units := solution.Policy, Must(game.Solve(f.truth())).Policy, game.Diag(f.units...)
	for _, gain := range []*mat.Dense{got.K1, got.L1} {
		gainError = max(gainError, Distance(dense.Product(gain, units), dense.Product(want.K1, units)))
	}
	return Must(game.LoopStability(f.truth(), got)).Stable, gainError
}

// blank returns the plant's game without its dynamics.
func (f flight) blank() *game.Game {
	n, m, _ := f.plant.Sizes()
	spec := f.plant.Spec()
	spec.A, spec.B1 = dense.Identity(n), mat.NewDense(n, m, nil)
	return Must(game.New(spec))
}

func (f flight) String() string {
	type figures flight
	n, m, _ := f.plant.Sizes()
	f.plant, f.gain, f.units = nil, nil, nil
	return fmt.Sprintf("%d x %d, %+v", n, m, figures(f))
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 12)) }

func fitRun(g *game.Game, runs ...*sim.Trajectory) (*Fit, error) {
	return Episodes(context.Background(), g, runs)
}

func fitCSV(g *game.Game, name string, csv io.Reader) (*Fit, error) {
	return Recording(context.Background(), g, name, csv, recording.Columns{})
}

func fitGame(g *game.Game, run *sim.Trajectory) (*game.Game, error) {
	fit, err := fitRun(g, run)
	if err != nil {
		return nil, err
	}
	return fit.Game, nil
}
