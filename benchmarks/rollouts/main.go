// Command rollouts times both simulators beside C++ on fixed-size Eigen. Every
// rollout has its own gains, as in learning. Times are for one sample: a step
// of one agent, or of one (y, z) pair.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// The peer has the first two built in.
const horizon, agents, gamma, deviation = 100, 8, 0.99, 0.3

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the inputs; fresh by default")
	flag.Parse()
	sizes := measure.Sizes(flag.Args())
	var libraries []string
	for _, n := range sizes {
		libraries = append(libraries, fmt.Sprintf("rollouts_%d.so", n))
	}
	native.Build(libraries...)
	for _, population := range []int{0, agents} {
		for i, n := range sizes {
			newProblem(rand.New(rand.NewPCG(*seed, uint64(n))), n).compare(libraries[i], population)
		}
	}
}

type problem struct {
	n     int
	game  *game.Game
	batch sim.Batch
}

func newProblem(rng *rand.Rand, n int) *problem {
	m, count := (n+3)/4, max(8, 256/n/8*8)
	random := func(rows, cols int, norm float64) *mat.Dense {
		a := mat.NewDense(rows, cols, nil)
		a.Apply(func(int, int, float64) float64 { return norm * rng.NormFloat64() / math.Sqrt(float64(n+3)) }, a)
		return a
	}
	diagonal := func(size int, v float64) *mat.Dense {
		return mat.DenseCopyOf(mat.NewDiagDense(size, slices.Repeat([]float64{v}, size)))
	}
	noise := diagonal(n, deviation*deviation)
	g, err := game.New(game.Spec{
		A: random(n, n, 0.4), ABar: random(n, n, 0.1), B1: random(n, m, 1), B2: random(n, m, 1),
		Q: diagonal(n, 1), R1: diagonal(m, 1), R2: diagonal(m, 5), NoiseCov: noise, NoiseCovCommon: noise, Gamma: gamma,
	})
	if err != nil {
		log.Fatal(err)
	}
	gains := func() []float64 { return random(count*m, n, 0.1).RawMatrix().Data }
	return &problem{n, g, sim.Batch{K1: gains(), L1: gains(), K2: gains(), L2: gains(), Seeds: make([]uint64, count), Gamma: gamma, Horizon: horizon}}
}

// inputs lays the problem out for the peer.
func (p *problem) inputs() []*mat.Dense {
	row := func(values ...float64) *mat.Dense { return mat.NewDense(1, len(values), values) }
	in := []*mat.Dense{row(float64(len(p.batch.Seeds)), gamma, deviation)}
	for _, b := range block.Of(p.game).Blocks {
		in = append(in, b.A.Dense(), b.B[0].Dense(), b.B[1].Dense(), b.Q.Dense(), b.R[0].Dense(), b.R[1].Dense())
	}
	return append(in, row(p.batch.K1...), row(p.batch.L1...), row(p.batch.K2...), row(p.batch.L2...))
}

func (p *problem) compare(library string, population int) {
	simulator, err := sim.New(p.game, sim.Options{Agents: population, Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	costs := make([]float64, len(p.batch.Seeds))
	works := []measure.Work{func(calls int) {
		for range calls {
			for i := range p.batch.Seeds {
				p.batch.Seeds[i] = rand.Uint64()
			}
			out, err := simulator.Rollouts(context.Background(), &p.batch)
			if err != nil {
				log.Fatal(err)
			}
			copy(costs, out.Cost)
		}
	}}
	work, symbol := "mean-field rollouts", "mean_field"
	if population > 0 {
		work, symbol = fmt.Sprintf("rollouts of %d agents", population), "population"
	}
	works = append(works, native.Ways(library, symbol+"_ziggurat", costs, p.inputs()...)...)
	split := len(works)
	works = append(works, native.Ways(library, symbol+"_box_muller", costs, p.inputs()...)...)
	p.checkAgreement(works, costs)

	times, samples := measure.Best(works...), float64(len(costs)*horizon*max(population, 1))
	for i, theirs := range [][]float64{times[1:split], times[split:]} {
		m := measure.Measurement{
			Work: work, Size: strconv.Itoa(p.n), Peer: []string{"Eigen, ziggurat", "Eigen, vector Box-Muller"}[i],
			Ours: times[0] / samples, Theirs: slices.Min(theirs) / samples,
		}
		if slices.Contains(measure.Judged, p.n) {
			m.Target, m.MeanTarget = 1.5, 2
		}
		m.Report()
	}
}

// checkAgreement compares mean costs, since each side draws its own noise.
func (p *problem) checkAgreement(works []measure.Work, costs []float64) {
	var ours, ourError float64
	for i, work := range works {
		var all []float64
		for range max(2, 32/p.n) {
			work(1)
			all = append(all, costs...)
		}
		mean, variance := stat.MeanVariance(all, nil)
		stdErr := math.Sqrt(variance / float64(len(all)))
		if i == 0 {
			ours, ourError = mean, stdErr
		} else if !(math.Abs(mean-ours) < 6*math.Hypot(stdErr, ourError)) {
			log.Fatalf("at %d states, way %d of the peer costs %v ± %v, but ours %v ± %v", p.n, i, mean, stdErr, ours, ourError)
		}
	}
}
