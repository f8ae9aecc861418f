package game_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

var populations = flag.Int("populations", 24, "how many random populations each sweep of Fleet's defaults flies")

// sweepNoise is the standard deviation of a sweep's sensors, and of its states' noise in a step.
const sweepNoise = 1e-3

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

// sweptPlant returns a random plant or a cart, with or without barred dynamics, whose formation
// matters from a hundred times less than its mean to a hundred times more.
func sweptPlant(random *rand.Rand) game.Spec {
	s := Recipe{States: 1 + random.IntN(4), Inputs1: 1 + random.IntN(2), Radius: 0.8 + 0.35*random.Float64(), Gamma: 1}.Random(random).Spec()
	if random.IntN(3) == 0 {
		s = Parse(carts + barred + "}").Spec()
		s.A.Set(1, 0, 0.1*float64(random.IntN(3)-1)) // on a spring, free, or falling over
	}
	if random.IntN(2) == 0 {
		s.ABar, s.B1Bar = nil, nil
	}
	s.QBar.Scale(logUniform(random, 0.01, 100)-1, s.Q)
	return s
}

// addSensors measures every state, or a random half of them.
func addSensors(s *game.Spec, random *rand.Rand, partly bool) {
	n, _ := s.A.Dims()
	sensors := n
	if partly {
		sensors = (n + 1) / 2
		s.C = Normal(random, sensors, n, 1)
	}
	variances := slices.Repeat([]float64{sweepNoise * sweepNoise}, n)
	s.SensorCov, s.NoiseCov = game.Diag(variances[:sensors]...), game.Diag(variances...)
}

// distanceAfter flies a population from x, with the noise that its game declares, and returns its largest final entry.
func distanceAfter(g *game.Game, x *mat.Dense, steps int, step func(u, y []float64) error) float64 {
	random, w := rand.New(rand.NewPCG(3, 4)), newWorld(g, x)
	disturb := func(values []float64) []float64 {
		for i := 0; w.SensorCov != nil && i < len(values); i++ {
			values[i] += sweepNoise * random.NormFloat64()
		}
		return values
	}
	_, inputs, _ := g.Sizes()
	u := make([]float64, x.RawMatrix().Rows*inputs)
	for range steps {
		if step(u, disturb(w.measure())) != nil || !(mat.Norm(w.x, math.Inf(1)) < 1e30) {
			return math.Inf(1)
		}
		w.step(u)
		w.sent = w.sent[:min(len(w.sent), int(w.Delay)+2)]
		disturb(w.x.RawMatrix().Data)
	}
	return mat.Norm(w.x, math.Inf(1))
}

// The plain law is a Controller or, where there are sensors, the same filter with every reading and agent believed.
func TestTheDefaultsLoseNoPopulationThatThePlainLawHolds(t *testing.T) {
	const steps, held, lost = 600, 0.1, 1
	for kind, name := range []string{"exact states", "noisy states", "half the states, and a delay"} {
		var flown, holds, clamps, strays, coasts, losses int
		for seed := range *populations {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(kind)))
			s := sweptPlant(random)
			n, inputs := s.B1.Dims()
			limit := logUniform(random, 0.3, 30)
			s.UMin, s.UMax = slices.Repeat([]float64{-limit}, inputs), slices.Repeat([]float64{limit}, inputs)
			if kind > 0 {
				addSensors(&s, random, kind == 2)
			}
			if kind == 2 {
				s.Delay = float64(random.IntN(5)) / 2
			}
			g := Must(game.New(s))
			solution, err := game.Solve(g)
			if err != nil {
				continue
			}
			agents := []int{3, 4, 6, 12, 30}[random.IntN(5)]
			x := Normal(random, agents, n, logUniform(random, 0.01, 1))
			for _, straggler := range dense.Rows(x)[:random.IntN((agents+1)/2)] {
				copy(straggler, Normal(random, 1, n, logUniform(random, 1, 30)).RawRowView(0))
			}
			x.Add(x, dense.Product(mat.NewDense(agents, 1, slices.Repeat([]float64{1}, agents)), Normal(random, 1, n, random.Float64())))

			flown++
			if !(distanceAfter(g, x, steps, plainLaw(solution.Policy, agents)) < held) {
				continue
			}
			holds++
			var seen [control.Failsafe + 1]int
			f := fleetOf(g, agents)
			end := distanceAfter(g, x, 2*steps, func(u, y []float64) error {
				err := f.Step(u, control.Reading{Y: y})
				for _, status := range f.Status() {
					seen[status] = 1
				}
				return err
			})
			clamps, strays, coasts = clamps+seen[control.Clamped], strays+seen[control.Stray], coasts+seen[control.Coasting]
			if !(end < lost) {
				losses++
				t.Errorf("%s, seed %d: %d agents of %d states end %.3g away; barred %v, strays %d, coasting %d", name, seed, agents, n, end, s.ABar != nil, seen[control.Stray], seen[control.Coasting])
			}
		}
		t.Logf("%s: of %d populations the plain law holds %d; of those %d clamp, %d have strays, %d coast, and the defaults lose %d", name, flown, holds, clamps, strays, coasts, losses)
		if clamps == 0 || strays == 0 {
			t.Errorf("%s: the sweep met no saturation or no stray", name)
		}
	}
}

func plainLaw(policy *control.Policy, agents int) func(u, y []float64) error {
	if policy.Filter == nil {
		return Must(control.NewController(policy)).StepAll
	}
	trusting, filter := *policy, *policy.Filter
	filter.InnovationSD = slices.Repeat([]float64{math.Inf(1)}, len(filter.InnovationSD))
	trusting.Filter, trusting.Stray = &filter, math.Inf(1)
	f := Must(control.NewFleet(&trusting, control.FleetOptions{Agents: agents}))
	return func(u, y []float64) error { return f.Step(u, control.Reading{Y: y}) }
}

func TestNoFractionalDelayLosesItsPlant(t *testing.T) {
	var flown int
	for seed := range 3 * *populations {
		random := rand.New(rand.NewPCG(uint64(seed), 9))
		s := sweptPlant(random)
		s.Delay = float64(random.IntN(4)) + []float64{random.Float64(), random.Float64(), 0.5, 1e-3, 0.999}[random.IntN(5)]
		if seed%3 > 0 {
			addSensors(&s, random, seed%3 == 2)
		}
		g := Must(game.New(s))
		solution, err := game.Solve(g)
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
			continue
		}
		flown++
		// The noise is declared but not applied, so a stable loop comes to rest, in a time that its slowest pole sets.
		const agents, start, shrinks = 3, 1e-3, 1e-4
		radius := float64(Must(game.LoopStability(g, solution.Policy)).SpectralRadius)
		w := newWorld(g, Normal(random, agents, s.A.RawMatrix().Rows, start))
		f := fleetOf(g, agents)
		for range 1 + int(0.5/(1-radius)) {
			w.fly(t, f, 50, nil)
			w.sent = w.sent[:int(s.Delay)+2]
		}
		if end := mat.Norm(w.x, math.Inf(1)); !(end < start*shrinks) {
			t.Errorf("seed %d: under a delay of %v and a radius of %v, it ends %.3g away", seed, s.Delay, radius, end)
		}
	}
	t.Logf("flew %d loops", flown)
}
