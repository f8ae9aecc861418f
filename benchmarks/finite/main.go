// Command finite times a certified solve over 1,000 steps beside the bare recursion on
// fixed-size Eigen, and beside a tenth of its own time and memory over 10,000.
// mflq stops working once the recursion settles, so a plant too slow for that is timed too.
// Arguments give the numbers of states.
package main

import (
	"flag"
	"log"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// steps is the peer's too.
const steps = 1000

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the plants; fresh by default")
	flag.Parse()
	sizes := measure.Sizes(flag.Args())
	var libraries []string
	for _, n := range sizes {
		libraries = append(libraries, "finite_"+strconv.Itoa(n)+".so")
	}
	native.Build(libraries...)
	for i, n := range sizes {
		for _, slow := range []bool{false, true} {
			compare(rand.New(rand.NewPCG(*seed, uint64(n))), n, libraries[i], slow)
		}
	}
}

func compare(random *rand.Rand, n int, library string, slow bool) {
	m := measure.Inputs(n)
	a, b, q, r := gametest.Normal(random, n, n, 1), gametest.Normal(random, n, m, 1), gametest.Positive(random, n, 1), gametest.Positive(random, m, 1)
	a.Scale(1.05/gametest.SpectralRadius(a), a)
	work := "finite solve of 1,000 steps"
	if slow {
		const dt = 1.0 / steps
		work += " that never settle"
		a.Scale(dt, a)
		b.Scale(dt, b)
		for i := range n {
			a.Set(i, i, 1+a.At(i, i))
		}
	}
	var solution *game.Solution
	solver := func(horizon int) measure.Work {
		g := gametest.Must(game.New(game.Spec{A: a, B1: b, Q: q, R1: r, QFinal: q, Horizon: horizon}))
		return func(calls int) {
			for range calls {
				solution = gametest.Must(game.Solve(g))
			}
		}
	}
	ours, longer := solver(steps), solver(10*steps)
	ours(1)
	theirs := mat.NewDense(steps*m, n, nil)
	ways := native.Ways(library, "recursion", theirs.RawMatrix().Data, a, q, b, r)
	for _, way := range ways {
		theirs.Zero()
		way(1)
		if !(gametest.Distance(theirs, solution.Policy.K1) <= 1e-8) {
			log.Fatalf("the finite solve at %d states: the results differ", n)
		}
	}
	times, size := measure.Best(append(ways, ours)...), strconv.Itoa(n)
	own, long := times[len(ways)], measure.Best(longer)[0]
	measure.Measurement{Work: work, Size: size, Peer: "Eigen", Ours: own, Theirs: slices.Min(times[:len(ways)]), Target: 1, MeanTarget: 1.5}.Report()
	log.Printf("%d states, at ten times the steps: %.1f times the time and %.1f times the memory", n, long/own, allocated(longer)/allocated(ours))
}

func allocated(work measure.Work) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work(1)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}
