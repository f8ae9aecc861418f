// Command solvers times products, Lyapunov and Riccati solves and the control
// step beside fixed-size Eigen and gonum.
package main

import (
	"flag"
	"log"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the inputs; fresh by default")
	flag.Parse()
	runtime.GOMAXPROCS(1) // gonum would spread large products over the cores
	sizes := measure.Sizes(flag.Args())
	libraries := []string{peakLibrary()}
	for _, n := range sizes {
		libraries = append(libraries, eigenLibrary(n))
	}
	native.Build(libraries...)
	for _, work := range []func(source, int){product, lyapunov, riccati, step} {
		for _, n := range sizes {
			work(source{rand.New(rand.NewPCG(*seed, uint64(n)))}, n)
		}
	}
}

func eigenLibrary(states int) string { return "eigen_" + strconv.Itoa(states) + ".so" }

// lanes is the width of the widest kernels in use.
func lanes() int {
	if strings.Contains(fastmat.Kernels(), "avx512") {
		return 8
	}
	return 4
}

func peakLibrary() string { return "peak_" + strconv.Itoa(lanes()) + ".so" }

// A contest is one piece of work at one size.
type contest struct {
	work string
	n    int
	ours measure.Work
	// result is where ours leaves its answer, and theirs where the peers leave theirs.
	result mat.Matrix
	theirs *mat.Dense
	eigen  []measure.Work
	gonum  measure.Work
	// target and meanTarget are against Eigen, from 2 to 32 states.
	target, meanTarget float64
}

func (c contest) run() {
	peers := slices.Clone(c.eigen)
	if c.gonum != nil {
		peers = append(peers, c.gonum)
	}
	c.ours(1)
	for _, peer := range peers {
		c.theirs.Zero()
		peer(1)
		c.theirs.Sub(c.theirs, c.result)
		if !(mat.Norm(c.theirs, 2) <= 1e-10*mat.Norm(c.result, 2)) {
			log.Fatalf("%s at %d states: the results differ", c.work, c.n)
		}
	}
	times := measure.Best(append(peers, c.ours)...)
	line := measure.Measurement{Work: c.work, Size: strconv.Itoa(c.n), Peer: "Eigen", Ours: times[len(peers)], Theirs: slices.Min(times[:len(c.eigen)])}
	if c.n >= 2 && c.n <= 32 {
		line.Target, line.MeanTarget = c.target, c.meanTarget
	}
	line.Report()
	if c.gonum != nil {
		measure.Measurement{Work: c.work, Size: line.Size, Peer: "gonum", Ours: line.Ours, Theirs: times[len(c.eigen)]}.Report()
	}
}

func product(s source, n int) {
	a, b, theirs := s.normal(n, n), s.normal(n, n), mat.NewDense(n, n, nil)
	fastA, fastB, c := fastmat.From(a), fastmat.From(b), fastmat.New(n, n)
	ours := func(calls int) {
		for range calls {
			c.Mul(fastA, fastB)
		}
	}
	contest{
		work: "product", n: n, ours: ours, result: c, theirs: theirs,
		eigen: native.Ways(eigenLibrary(n), "product", theirs.RawMatrix().Data, a, b),
		gonum: func(calls int) {
			for range calls {
				theirs.Mul(a, b)
			}
		},
	}.run()

	if slices.Contains([]int{8, 12, 16, 32}, n) {
		peakFlops, factor := float64(2400*lanes()), mat.NewDense(1, lanes(), slices.Repeat([]float64{0.5}, lanes()))
		times := measure.Best(ours, native.Ways(peakLibrary(), "peak", make([]float64, lanes()), factor)[0])
		measure.Measurement{
			Work: "product", Size: strconv.Itoa(n), Peer: "the " + strconv.Itoa(64*lanes()) + "-bit FMA peak",
			Ours: times[0], Theirs: times[1] / peakFlops * float64(2*n*n*n), Target: 0.85,
		}.Report()
	}
}

func lyapunov(s source, n int) {
	a, q, theirs := s.plant(n, 0.95), dense.Identity(n), mat.NewDense(n, n, nil)
	solver, fastA, fastQ, x := fastmat.NewLyapunov(n), fastmat.From(a), fastmat.From(q), fastmat.New(n, n)
	contest{
		work: "Lyapunov solve", n: n, result: x, theirs: theirs, target: 1, meanTarget: 2,
		ours: func(calls int) {
			for range calls {
				solver.Solve(x, fastA, fastQ)
			}
		},
		eigen: native.Ways(eigenLibrary(n), "lyapunov", theirs.RawMatrix().Data, a, q),
		gonum: gonumLyapunov(theirs, a, q),
	}.run()
}

func riccati(s source, n int) {
	m := measure.Inputs(n)
	a, b, q, r, theirs := s.plant(n, 1.05), s.normal(n, m), dense.Identity(n), dense.Identity(m), mat.NewDense(n, n, nil)
	solver, x, k := fastmat.NewRiccati(n, m), fastmat.New(n, n), fastmat.New(m, n)
	fastA, fastB, fastQ, fastR := fastmat.From(a), fastmat.From(b), fastmat.From(q), fastmat.From(r)
	contest{
		work: "checked Riccati solve", n: n, result: x, theirs: theirs, target: 1, meanTarget: 3,
		ours: func(calls int) {
			for range calls {
				must(solver.Solve(x, k, fastA, fastB, fastQ, fastR, nil))
			}
		},
		eigen: native.Ways(eigenLibrary(n), "riccati", theirs.RawMatrix().Data, a, b, q, r),
		gonum: gonumRiccati(theirs, a, b, q, r),
	}.run()
}

func step(s source, n int) {
	m := measure.Inputs(n)
	k, l, uRef, uMin, uMax := s.normal(m, n), s.normal(m, n), s.normal(1, m), mat.NewDense(1, m, nil), mat.NewDense(1, m, nil)
	for i := range m {
		uMin.Set(0, i, -1e3)
		uMax.Set(0, i, 1e3)
	}
	for work, scale := range []float64{1, 1e-310} {
		if work == 1 && n != 12 {
			break
		}
		x, xbar, xRef, u, theirs := s.normal(1, n), s.normal(1, n), s.normal(1, n), mat.NewDense(1, m, nil), mat.NewDense(1, m, nil)
		for _, state := range []*mat.Dense{x, xbar, xRef} {
			state.Scale(scale, state)
		}
		controller, err := control.NewController(&control.Policy{K1: k, L1: l, Setpoint: control.Setpoint{
			XRef: xRef.RawRowView(0), URef: uRef.RawRowView(0), UMin: uMin.RawRowView(0), UMax: uMax.RawRowView(0),
		}})
		must(err)
		input, state, mean := u.RawRowView(0), x.RawRowView(0), xbar.RawRowView(0)
		c := contest{
			work: []string{"control step", "control step on subnormal states"}[work], n: n, result: u, theirs: theirs,
			ours: func(calls int) {
				for range calls {
					must(controller.Step(input, state, mean))
				}
			},
			eigen: native.Ways(eigenLibrary(n), "step", theirs.RawMatrix().Data, k, l, x, xbar, xRef, uRef, uMin, uMax),
		}
		if n >= 12 {
			c.target = 1
		}
		c.run()
	}
}
