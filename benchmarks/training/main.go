// Command training times nested quasi-Newton training, from no start to a
// residual of 1e-8, beside the same steps on fixed-size Eigen. The peer is timed
// both evaluating every gain in full, and with mflq's shortcuts. Arguments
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
		libraries = append(libraries, library("", n), library("inlined_", n), library("shortcut_", n))
	}
	native.Build(libraries...)
	for _, n := range sizes {
		random := rand.New(rand.NewPCG(*seed, uint64(n)))
		for range measure.Draws {
			compare(random, n)
		}
	}
}

func library(form string, n int) string { return form + "training_" + strconv.Itoa(n) + ".so" }

func compare(random *rand.Rand, n int) {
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
	load := func(form string) []measure.Work {
		return native.Ways(library(form, n), "train", theirs.RawMatrix().Data, inputs...)
	}
	ways := append(load(""), load("inlined_")...)
	plain := len(ways)
	ways = append(ways, load("shortcut_")...)
	for _, way := range ways {
		theirs.Zero()
		if way(1); !(gametest.Distance(theirs, mat.NewDense(4*m, n, gains)) <= 1e-8) {
			log.Fatalf("training at %d states: the results differ", n)
		}
	}
	times := measure.Best(append(ways, ours)...)
	measured := measure.Measurement{
		Work: "nested training to 1e-8", Size: strconv.Itoa(n), Peer: "Eigen", Ours: times[len(ways)], Theirs: slices.Min(times[:plain]),
	}
	shortcuts := measured
	shortcuts.Peer, shortcuts.Theirs = "Eigen, with mflq's shortcuts", slices.Min(times[plain:len(ways)])
	if slices.Contains(measure.Judged, n) {
		measured.Target, measured.MeanTarget = 1.2, 2
	}
	measured.Report()
	shortcuts.Report()
}
