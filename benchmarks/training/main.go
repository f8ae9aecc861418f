// Command training times nested quasi-Newton training, from no start to a
// residual of 1e-8, beside the same steps on fixed-size Eigen. The peer evaluates
// every gain, while mflq spares most responses their last evaluation. Arguments
// give the numbers of states; the default is 2 to 32.
package main

import (
	"context"
	"flag"
	"log"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the games; fresh by default")
	flag.Parse()
	sizes := slices.DeleteFunc(measure.Sizes(flag.Args()), func(n int) bool { return n < 2 || n > 32 })
	var libraries []string
	for _, n := range sizes {
		libraries = append(libraries, "training_"+strconv.Itoa(n)+".so")
	}
	native.Build(libraries...)
	for i, n := range sizes {
		compare(rand.New(rand.NewPCG(*seed, uint64(n))), n, libraries[i])
	}
}

func compare(random *rand.Rand, n int, library string) {
	m := measure.Inputs(n)
	g := gametest.Recipe{States: n, Inputs1: m, Inputs2: m, Radius: 1.05, Gamma: 0.95, Level: 2}.Random(random)
	inputs := []*mat.Dense{game.Diag(g.Gamma())}
	for _, b := range block.Of(g).Blocks {
		inputs = append(inputs, b.A.Dense(), b.Q.Dense(), b.B[0].Dense(), b.R[0].Dense(), b.B[1].Dense(), b.R[1].Dense())
	}
	var result *train.Result
	ours := func(calls int) {
		for range calls {
			result = gametest.Must(train.Train(context.Background(), g, train.Options{Tolerance: 1e-8}))
		}
	}
	ours(1)
	var gains []float64
	for _, k := range []*mat.Dense{result.Policy.K1, result.Policy.K2, result.Policy.L1, result.Policy.L2} {
		gains = append(gains, k.RawMatrix().Data...)
	}
	theirs := mat.NewDense(4*m, n, nil)
	ways := native.Ways(library, "train", theirs.RawMatrix().Data, inputs...)
	for _, way := range ways {
		theirs.Zero()
		if way(1); !(gametest.Distance(theirs, mat.NewDense(4*m, n, gains)) <= 1e-8) {
			log.Fatalf("training at %d states: the results differ", n)
		}
	}
	times := measure.Best(append(ways, ours)...)
	measured := measure.Measurement{
		Work: "nested training to 1e-8", Size: strconv.Itoa(n), Peer: "Eigen", Ours: times[len(ways)], Theirs: slices.Min(times[:len(ways)]),
	}
	if slices.Contains(measure.Judged, n) {
		measured.Target, measured.MeanTarget = 1.2, 2
	}
	measured.Report()
}
