package fastmat

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// A fault in a traced kernel would hide behind the careful solver, so these tests call the plain ones.

// easyEquation has a cross term, and a last input that maximises if there are several.
func easyEquation(g *simdtest.Guards, n, m int) equation {
	e := equation{guarded(g, n, n), guarded(g, n, m), guarded(g, n, n), guarded(g, m, m), guarded(g, n, m)}
	e.a.Scale(0.5/math.Sqrt(float64(n)), e.a)
	e.b.Scale(0.3, e.b)
	e.s.Scale(0.05, e.s)
	for _, weight := range []*Matrix{e.q, e.r} {
		weight.Symmetrize()
		weight.Scale(0.05, weight)
		weight.AddDiagonal(1)
	}
	if m > 1 {
		e.r.Set(m-1, m-1, -100)
	}
	return e
}

// guardedScratch also fills the space with NaN, which a read before a write would spread.
func guardedScratch(g *simdtest.Guards, scratch []float64) []float64 {
	scratch = g.Zeros(len(scratch))
	for i := range scratch {
		scratch[i] = math.NaN()
	}
	return scratch
}

func TestRiccatiKernelsMatchTheirSource(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := range 9 * 5 {
			n, m := 1+shape/5, 1+shape%5
			simdtest.Agree(t, fmt.Sprint(n, m), shape, func(g *simdtest.Guards) (all []float64) {
				r, e, x, k := NewRiccati(n, m), easyEquation(g, n, m), guarded(g, n, n), guarded(g, m, n)
				r.closed, r.curvature, r.scratch = guarded(g, n, n), guarded(g, m, m), guardedScratch(g, r.scratch)
				if traced, few := simd.Active != simd.Generic && n <= 8, m <= []int{1: 2, 2, 3, 4, 2, 4, 2, 4, 0}[n]; (r.whole != nil) != (traced && few && n <= 6) ||
					(r.doubles != nil) != (traced && r.whole == nil) || (r.reaches != nil) != (traced && few && n > 6) {
					t.Fatalf("%d×%d has the wrong kernel", n, m)
				}
				r.whole, r.cyclic = r.whole[max(0, len(r.whole)-1):], nil // the closed form has no twin
				if near, accurate := r.solvePlain(x, k, e); !near || !accurate {
					t.Fatalf("%d×%d under %v: near is %v, and accurate is %v", n, m, simd.Active, near, accurate)
				}
				for _, result := range []*Matrix{x, k, r.closed, r.curvature} {
					all = append(all, entries(result)...)
				}
				return append(all, r.doubling.span)
			})
		}
	})
}

func TestTheClosedFormSolvesTwoStatesAlone(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		if simd.Active == simd.Generic {
			return
		}
		var equations []equation
		for seed := range 40 {
			equations = append(equations, easyEquation(simdtest.NewGuards(seed), 2, 1+seed%2))
		}
		for _, step := range []float64{1, 0.1, 0.01} { // a double integrator, whose loop is ever slower
			b := mat.NewDense(2, 1, []float64{step * step / 2, step})
			equations = append(equations, equation{From(square(1, step, 0, 1)), From(b), From(eye(2)), From(eye(1)), New(2, 1)})
		}
		for i, e := range equations {
			r, x := NewRiccati(2, e.b.cols), New(2, 2)
			r.whole = r.whole[:len(r.whole)-1]
			if near, accurate := r.solvePlain(x, New(e.b.cols, 2), e); len(r.whole) != 1 || !near || !accurate {
				t.Fatalf("equation %d: near is %v, and accurate is %v", i, near, accurate)
			}
			e.problem().verify(t, x.Dense(), 1e-14)
		}
	})
}

// Doubling converges beside an unstable mode without cost only if cheap control lets round-off stand in for a cost.
func TestDoublingProvesNoUnstableLoopStable(t *testing.T) {
	const n, m = 12, 4
	rng, r, x, k := rand.New(rand.NewPCG(1, 2)), NewRiccati(n, m), New(n, n), New(m, n)
	r.cyclic = nil
	proofs := 0
	for trial := range 600 {
		a, q, weight := withRadius(rng, n, 0.9), eye(n), eye(m)
		for i := range n {
			a.Set(i, 0, 0)
		}
		a.Set(0, 0, []float64{0.5, 1, 1.01, -1.5, 3, 100}[trial%6])
		q.Set(0, 0, 0)
		weight.Scale(math.Pow(10, -float64(trial/6%20)), weight)
		var qr mat.QR
		var basis mat.Dense
		qr.Factorize(randomDense(rng, n, n))
		qr.QTo(&basis)
		a.Product(&basis, a, basis.T())
		q.Product(&basis, q, basis.T())
		e := equation{From(a), From(randomDense(rng, n, m)), From(q), From(weight), nil}
		e.q.Symmetrize()
		if near, accurate := r.solvePlain(x, k, e); near && accurate && r.doubling.provesStable() {
			proofs++
			if rho := radius(r.closed); !(rho < 0.9) {
				t.Errorf("trial %d has a loop of radius %v", trial, rho)
			}
		}
	}
	if proofs == 0 {
		t.Error("no proof was given")
	}
}

func TestLyapunovKernelsMatchTheirSource(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 1; n <= 9; n++ {
			simdtest.Agree(t, fmt.Sprint(n), n, func(g *simdtest.Guards) (all []float64) {
				l, e, x := NewLyapunov(n), easyEquation(g, n, 1), guarded(g, n, n)
				l.power, l.scratch = guarded(g, n, n), guardedScratch(g, l.scratch)
				if n == 2 {
					e.a.Load(square(0.97, 0.01, 0.002, 0.96)) // too slow for the closed form
				}
				if traced := simd.Active != simd.Generic && n <= 8; (l.kernels.sum != nil) != traced || (l.kernelsT.sum != nil) != traced {
					t.Fatalf("size %d has the wrong kernel", n)
				}
				for _, solve := range []func(x, a, q *Matrix) bool{l.Solve, l.SolveT} {
					if !solve(x, e.a, e.q) {
						t.Fatalf("size %d was refused", n)
					}
					all = append(append(all, entries(x)...), math.Ceil(math.Log2(l.span))) // a kernel doubles where its source may triple
				}
				return all
			})
		}
	})
}

func TestLyapunovInClosedFormMatchesDoubling(t *testing.T) {
	rng, l, x, want := rand.New(rand.NewPCG(1, 2)), NewLyapunov(2), New(2, 2), New(2, 2)
	if l.kernelsT.closedForm == nil {
		t.Skip("the closed form is a kernel")
	}
	solved := 0
	l.tolerance = rootRoundOff
	for trial := range 2000 {
		rho := []float64{0.1, 0.6, 0.95, 0.99, 1, 1.01, 5}[trial%7]
		a, q, units := From(withRadius(rng, 2, rho)), New(2, 2), math.Pow(10, float64(trial%9))
		root := From(randomDense(rng, 2, 2))
		q.TMul(root, root)
		a.Row(0)[1] *= units
		a.Row(1)[0] /= units
		if l.kernelsT.closedForm(a.first(), q.first(), x.first(), &l.scratch[0]) != 0 {
			continue
		}
		solved++
		l.power.Copy(a)
		stable := l.solveFromPower(want, q)
		x.Sub(x, want)
		if !stable || rho >= 1 || !x.smallBeside(want, 1e-12) {
			t.Errorf("trial %d, of radius %v, is off by %v", trial, rho, x.MaxAbs())
		}
	}
	if solved < 1000 {
		t.Errorf("it solved only %d", solved)
	}
}

func TestEstimateErrsByItsToleranceSquared(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 3; n <= 13; n++ {
			l, a, q, x, want := NewLyapunov(n), From(withRadius(rand.New(rand.NewPCG(1, 2)), n, 0.9)), From(eye(n)), New(n, n), New(n, n)
			l.SolveT(want, a, q)
			span := l.span
			const tolerance = 0.01
			solved := l.EstimateT(x, a, q, tolerance)
			if x.Sub(x, want); !solved || l.span >= span || !x.smallBeside(want, tolerance*tolerance) {
				t.Errorf("size %d is off by %g after a span of %v, where %v is exact", n, x.MaxAbs(), l.span, span)
			}
		}
	})
}

func TestStableFollowsTheSpectralRadius(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 2))
		for n := 1; n <= 10; n++ {
			l := NewLyapunov(n)
			if (l.stableKernel != nil) != (simd.Active != simd.Generic && n <= 8) {
				t.Fatalf("size %d has the wrong kernel", n)
			}
			for _, rho := range []float64{0.1, 0.9, 1 - 1e-9, 1 + 1e-9, 1.02, 1e100} {
				if l.Stable(From(withRadius(rng, n, rho))) != (rho < 1) {
					t.Errorf("size %d has the wrong verdict on a radius of %v", n, rho)
				}
			}
		}
	})
}

func TestLaneKernelsMatchSingleSolves(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := 0; shape < 6*3 && simd.Active != simd.Generic; shape++ {
			n, m, g := 1+shape/3, shape%3, simdtest.NewGuards(shape)
			s, w := newLaneSolver(n, m), newWorkspace(n, m)
			s.x, s.k, s.curvature, s.scratch = guardedBundle(g, n, n), guardedBundle(g, m, n), guardedBundle(g, m, m), guardedScratch(g, s.scratch)
			var equations [BundleSize]equation
			const bad = 6
			for lane := range equations {
				e := easyEquation(g, n, m)
				e.a.Scale(0.6, e.a)
				if lane == bad {
					e.a.Set(n-1, 0, math.NaN())
				}
				for i, a := range []*Matrix{e.a, e.b, e.q, e.r, e.s} {
					s.arguments[i].SetLane(lane, a)
				}
				equations[lane] = e
			}
			if open := s.solve(); open != 1<<bad {
				t.Fatalf("%d×%d left the lanes %08b open", n, m, open)
			}
			g.Check(t)
			for lane, e := range equations {
				w.solvePlain(e)
				if lane != bad && !(distance(laneMatrices(s.x)[lane], w.x) < 1e-13 && (m == 0 || distance(laneMatrices(s.k)[lane], w.k) < 1e-13)) {
					t.Errorf("%d×%d differs in lane %d", n, m, lane)
				}
			}
		}
	})
}

func TestNaNInPaddingFailsNoKernel(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 1; n <= 7; n++ {
			e, x := easyEquation(simdtest.NewGuards(n), n, 3), New(n, n)
			for _, m := range []*Matrix{e.a, e.b, e.q, e.r, e.s} {
				for i := range m.data {
					if i%m.stride >= m.cols {
						m.data[i] = math.NaN()
					}
				}
			}
			if near, accurate := NewRiccati(n, 3).solvePlain(x, New(3, n), e); !near || !accurate || !NewLyapunov(n).SolveT(x, e.a, e.q) {
				t.Errorf("size %d failed", n)
			}
		}
	})
}

// The determinant of such an R overflows. A gain of zero then solves another equation, with a perfect residual.
func TestAnInverseThatOverflowsIsNotTrusted(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		p := problem{a: square(0.5, 0.1, 0, 0.5), b: eye(2), q: eye(2), r: eye(2)}
		want, err := p.dare()
		if err != nil {
			t.Fatal(err)
		}
		p.b.Scale(1e100, p.b)
		p.r.Scale(1e200, p.r)
		if got, err := p.dare(); err != nil || !(distance(got, want) < 1e-13) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestLargerSizesPassPlainDoubling(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range []int{12, 16, 24, 32, 48} {
			e, r, x := easyEquation(simdtest.NewGuards(n), n, 3), NewRiccati(n, 3), New(n, n)
			r.cyclic = nil
			if len(r.lowRank) < 2 || r.unpivoted == nil && simd.Active == simd.Narrow {
				t.Errorf("size %d lacks a shortcut", n)
			}
			if near, accurate := r.solvePlain(x, New(3, n), e); !near || !accurate {
				t.Fatalf("size %d: near is %v, and accurate is %v", n, near, accurate)
			}
			e.problem().verify(t, x.Dense(), 1e-14)
		}
	})
}

func TestNewtonFinishesASlowLoop(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		const reach = 1e-5
		one, x, k, r := From(square(1)), New(1, 1), New(1, 1), NewRiccati(1, 1)
		e := equation{a: one, b: From(square(reach)), q: one, r: one}
		if near, accurate := r.solvePlain(x, k, e); !near || accurate || !r.refinerFor(e).newton(x, k, e) {
			t.Fatalf("near is %v, and accurate is %v", near, accurate)
		}
		if want := 0.5 + math.Sqrt(0.25+1/(reach*reach)); !(math.Abs(x.At(0, 0)-want) <= 4e-16*want) {
			t.Errorf("got %v, want %v", x.At(0, 0), want)
		}
	})
}
