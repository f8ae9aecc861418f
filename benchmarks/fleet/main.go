// Command fleet times a Fleet's step beside the same filter and law in C++ on fixed-size Eigen,
// a Fleet under other keys and readings beside itself or a Controller, and a small Controller beside an empty call.
// Arguments are numbers of states.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/train/game"
)

// The targets are for this many states.
const targetStates = 12

// limit bounds each input. Readings of the usual spread stay within it.
const limit, usualSpread = 5, 1e-3

var populations = []int{1, 8, 100, 1000, 10_000}

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the inputs; fresh by default")
	flag.Parse()
	rng, sizes := rand.New(rand.NewPCG(*seed, 0)), []int{2, 5, targetStates, 30}
	if flag.NArg() > 0 {
		sizes = measure.Sizes(flag.Args())
	}
	for n := 2; n <= 4; n++ {
		compareWithEmptyCall(rng, n)
	}
	for _, n := range sizes {
		library := fmt.Sprintf("fleet_%d.so", n)
		native.Build(library)
		compare(rng, "fleet step", randomPlant(rng, n), library)
		if n == targetStates {
			compare(rng, "fleet step, quadrotor", quadrotor(), library)
			compareVariants(rng, randomPlant(rng, n))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func normals(rng *rand.Rand, rows, cols int, spread float64) *mat.Dense {
	a := mat.NewDense(rows, cols, nil)
	a.Apply(func(int, int, float64) float64 { return spread * rng.NormFloat64() }, a)
	return a
}

func solve(s game.Spec) *control.Policy {
	_, inputs := s.B1.Dims()
	s.UMin, s.UMax = slices.Repeat([]float64{-limit}, inputs), slices.Repeat([]float64{limit}, inputs)
	return must(game.Solve(must(game.New(s)))).Policy
}

// stepper returns the work of stepping a new fleet through some readings in turn, and the inputs that it sets.
func stepper(p *control.Policy, agents int, readings ...control.Reading) (measure.Work, []float64) {
	f := must(control.NewFleet(p, control.FleetOptions{Agents: agents}))
	_, _, inputs := f.Dims()
	u, turn := make([]float64, agents*inputs), 0
	return func(calls int) {
		for range calls {
			turn = (turn + 1) & (len(readings) - 1)
			if err := f.Step(u, readings[turn]); err != nil {
				log.Fatal(err)
			}
		}
	}, u
}

func compare(rng *rand.Rand, work string, s game.Spec, library string) {
	p := solve(s)
	sensors, n := s.C.Dims()
	for _, agents := range populations {
		y := normals(rng, agents, sensors, usualSpread)
		ours, u := stepper(p, agents, control.Reading{Y: y.RawMatrix().Data})
		theirU := make([]float64, len(u))
		ways := native.Ways(library, "fleet", theirU, mat.NewDense(1, 2, []float64{float64(agents), limit}), p.Plant.A, p.Plant.B1, s.C, p.Filter.Deviation, p.K1, p.L1, y)
		// Under a steady reading both forget how they started.
		const settling = 1500
		ours(settling)
		ways[0](settling)
		for i, way := range ways {
			way(1)
			if off := floats.Distance(u, theirU, math.Inf(1)); !(off <= 1e-6*floats.Norm(u, math.Inf(1))) {
				log.Fatalf("%s, %d states, %d agents: way %d of the peer is off by %v", work, n, agents, i, off)
			}
		}
		times := measure.Best(append(ways, ours)...)
		m := measure.Measurement{Work: work, Size: fmt.Sprintf("%d, %d agents", n, agents), Peer: "Eigen", Ours: times[len(ways)], Theirs: slices.Min(times[:len(ways)])}
		if n == targetStates {
			m.Target = min(2, float64(agents))
		}
		m.Report()
	}
}

// compareVariants shows what each feature costs. The peer is the step without it.
func compareVariants(rng *rand.Rand, s game.Spec) {
	sensors, n := s.C.Dims()
	changed := func(change func(*game.Spec)) *control.Policy {
		other := s
		change(&other)
		return solve(other)
	}
	filtered, plain := solve(s), changed(func(s *game.Spec) { s.C, s.SensorCov = nil, nil })
	for _, agents := range populations {
		rows := func(width int, spread float64) []float64 { return normals(rng, agents, width, spread).RawMatrix().Data }
		report := func(work, peer string, theirs measure.Work, p *control.Policy, readings ...control.Reading) {
			ours, _ := stepper(p, agents, readings...)
			times := measure.Best(ours, theirs)
			measure.Measurement{Work: "fleet step, " + work, Size: fmt.Sprintf("%d, %d agents", n, agents), Peer: peer, Ours: times[0], Theirs: times[1]}.Report()
		}
		controller, x, u := must(control.NewController(plain)), rows(n, usualSpread), make([]float64, agents*measure.Inputs(n))
		bare := func(calls int) {
			for range calls {
				_ = controller.StepAll(u, x)
			}
		}
		report("no memory", "Controller", bare, plain, control.Reading{Y: x})
		report("no memory, saturated", "Controller", bare, plain, control.Reading{Y: rows(n, 4*limit)})

		y, ids, shuffled := rows(sensors, usualSpread), make([]int64, agents), make([]int64, agents)
		for i, place := range rng.Perm(agents) {
			ids[i], shuffled[place] = int64(i), int64(i)
		}
		usual, peer := control.Reading{Y: y}, "the filter alone"
		base, _ := stepper(filtered, agents, usual)
		report("saturated", peer, base, filtered, control.Reading{Y: rows(sensors, 10*limit)})
		report("ids", peer, base, filtered, control.Reading{Y: y, IDs: ids})
		report("ids in a new order", peer, base, filtered, control.Reading{Y: y, IDs: ids}, control.Reading{Y: y, IDs: shuffled})
		report("a reference each", peer, base, filtered, control.Reading{Y: y, XRef: rows(n, usualSpread)})
		report("one dropout", peer, base, filtered, control.Reading{Y: append([]float64{math.NaN()}, y[1:]...)})
		report("bias", peer, base, changed(func(s *game.Spec) { s.Bias = s.B1 }), usual)
		report("delay of 3", peer, base, changed(func(s *game.Spec) { s.Delay = 3 }), usual)
		report("bias and delay of 3", peer, base, changed(func(s *game.Spec) { s.Bias, s.Delay = s.B1, 3 }), usual)
		report("barred", peer, base, changed(func(s *game.Spec) { s.ABar = normals(rng, n, n, 0.01) }), usual)
	}
}
