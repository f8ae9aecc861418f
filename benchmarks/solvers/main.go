// Command solvers times products, Lyapunov and Riccati solves and the control
// step beside fixed-size Eigen, BLASFEO and gonum.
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
	libraries := []string{peakLibrary(), blasfeo}
	for _, n := range sizes {
		libraries = append(libraries, eigenLibrary(n))
	}
	var machines []equation
	for _, d := range models {
		if slices.Contains(sizes, d.states) {
			machines = append(machines, d.sampled(50), d.sampled(1000))
			libraries = append(libraries, d.sampled(1).eigenLibrary())
		}
	}
	native.Build(libraries...)
	for _, work := range []struct {
		time  func(source, int)
		draws int
	}{{product, 1}, {lyapunov, measure.Draws}, {riccati, measure.Draws}, {step, 1}} {
		for _, n := range sizes {
			s := source{rand.New(rand.NewPCG(*seed, uint64(n)))}
			for range work.draws {
				work.time(s, n)
			}
		}
	}
	for _, e := range machines {
		e.contest("checked Riccati solve of a machine").run()
	}
}

const blasfeo = "blasfeo.so"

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
	size string
	ours measure.Work
	// result is where ours leaves its answer, and theirs where the peers leave theirs.
	result  mat.Matrix
	theirs  *mat.Dense
	eigen   []measure.Work
	blasfeo []measure.Work
	gonum   measure.Work
	// target and meanTarget are against the better of Eigen and BLASFEO.
	target, meanTarget float64
}

func (c contest) run() {
	peers := slices.Concat(c.eigen, c.blasfeo)
	if c.gonum != nil {
		peers = append(peers, c.gonum)
	}
	c.ours(1)
	for _, peer := range peers {
		c.theirs.Zero()
		peer(1)
		c.theirs.Sub(c.theirs, c.result)
		if !(mat.Norm(c.theirs, 2) <= 1e-10*mat.Norm(c.result, 2)) {
			log.Fatalf("%s, %s: the results differ", c.work, c.size)
		}
	}
	times := measure.Best(append(peers, c.ours)...)
	ours, compiled := times[len(peers)], len(c.eigen)+len(c.blasfeo)
	report := func(peer string, times []float64, target, meanTarget float64) {
		measure.Measurement{Work: c.work, Size: c.size, Peer: peer, Ours: ours, Theirs: slices.Min(times), Target: target, MeanTarget: meanTarget}.Report()
	}
	if c.blasfeo == nil {
		report("Eigen", times[:compiled], c.target, c.meanTarget)
	} else {
		report("the better of Eigen and BLASFEO", times[:compiled], c.target, c.meanTarget)
		report("Eigen", times[:len(c.eigen)], 0, 0)
		report("BLASFEO", times[len(c.eigen):compiled], 0, 0)
	}
	if c.gonum != nil {
		report("gonum", times[compiled:len(peers)], 0, 0)
	}
}

// judged sets the targets, if they hold at a size.
func (c contest) judged(n int, target, meanTarget float64) contest {
	if slices.Contains(measure.Judged, n) {
		c.target, c.meanTarget = target, meanTarget
	}
	return c
}

// shape is the start of the input to BLASFEO, which is built once for all sizes.
func shape(n, m int) *mat.Dense { return mat.NewDense(1, 2, []float64{float64(n), float64(m)}) }

func product(s source, n int) {
	a, b, theirs := s.normal(n, n), s.normal(n, n), mat.NewDense(n, n, nil)
	fastA, fastB, c := fastmat.From(a), fastmat.From(b), fastmat.New(n, n)
	ours := func(calls int) {
		for range calls {
			c.Mul(fastA, fastB)
		}
	}
	contest{
		work: "product", size: strconv.Itoa(n), ours: ours, result: c, theirs: theirs,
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
		work: "Lyapunov solve", size: strconv.Itoa(n), result: x, theirs: theirs,
		ours: func(calls int) {
			for range calls {
				solver.Solve(x, fastA, fastQ)
			}
		},
		eigen:   native.Ways(eigenLibrary(n), "lyapunov", theirs.RawMatrix().Data, a, q),
		blasfeo: native.Ways(blasfeo, "lyapunov", theirs.RawMatrix().Data, shape(n, 0), a, q),
		gonum:   gonumLyapunov(theirs, a, q),
	}.judged(n, 1, 1.6).run()
}

func riccati(s source, n int) {
	m := measure.Inputs(n)
	e := equation{strconv.Itoa(n), s.plant(n, 1.05), s.normal(n, m), dense.Identity(n), dense.Identity(m)}
	e.contest("checked Riccati solve").judged(n, 1.2, 2).run()
}

// An equation is a Riccati equation, with its label in a table.
type equation struct {
	size       string
	a, b, q, r *mat.Dense
}

func (e equation) eigenLibrary() string {
	n, m := e.b.Dims()
	if m == measure.Inputs(n) {
		return eigenLibrary(n)
	}
	return "one_input_" + strconv.Itoa(n) + ".so"
}

func (e equation) contest(work string) contest {
	n, m := e.b.Dims()
	solver, x, k, theirs := fastmat.NewRiccati(n, m), fastmat.New(n, n), fastmat.New(m, n), mat.NewDense(n, n, nil)
	a, b, q, r := fastmat.From(e.a), fastmat.From(e.b), fastmat.From(e.q), fastmat.From(e.r)
	return contest{
		work: work, size: e.size, result: x, theirs: theirs,
		ours: func(calls int) {
			for range calls {
				must(solver.Solve(x, k, a, b, q, r, nil))
			}
		},
		eigen:   native.Ways(e.eigenLibrary(), "riccati", theirs.RawMatrix().Data, e.a, e.b, e.q, e.r),
		blasfeo: native.Ways(blasfeo, "riccati", theirs.RawMatrix().Data, shape(n, m), e.a, e.b, e.q, e.r),
		gonum:   gonumRiccati(theirs, e.a, e.b, e.q, e.r),
	}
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
			work: []string{"control step", "control step on subnormal states"}[work], size: strconv.Itoa(n), result: u, theirs: theirs,
			ours: func(calls int) {
				for range calls {
					must(controller.Step(input, state, mean))
				}
			},
			eigen: native.Ways(eigenLibrary(n), "step", theirs.RawMatrix().Data, k, l, x, xbar, xRef, uRef, uMin, uMax),
		}
		if n >= 8 {
			c.target = 1
		}
		c.run()
	}
}
