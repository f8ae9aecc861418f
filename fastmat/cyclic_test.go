package fastmat

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func (e equation) problem() problem {
	p := problem{a: e.a.Dense(), b: e.b.Dense(), q: e.q.Dense(), r: e.r.Dense()}
	if e.s != nil {
		p.s = e.s.Dense()
	}
	return p
}

// fastRegulator has an unstable plant that its inputs soon stop, and a diagonal Q.
func fastRegulator(g *simdtest.Guards, n, m int) equation {
	e := easyEquation(g, n, m)
	e.a.Load(withRadius(g.Rand, n, 0.7))
	e.a.Set(0, 0, e.a.At(0, 0)+0.5)
	e.b.Set(0, 0, 1)
	e.r.Set(m-1, m-1, 1)
	e.q.Zero()
	for i := range n {
		e.q.Set(i, i, 0.5+g.Float64())
	}
	e.s = nil
	return e
}

func TestTriangularSolveMatchesGonum(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 2 * panel; n <= 68; n += panel {
			g, f := simdtest.NewGuards(n), newTriangularFactor(n)
			root, first, second := guarded(g, n, n), guarded(g, n, n), guarded(g, n, n)
			f.m, f.roots = guarded(g, n, n), guarded(g, n, panel)
			f.m.TMul(root, root)
			f.m.AddDiagonal(1)
			var want mat.Dense
			if err := want.Solve(f.m.Dense(), second.Dense()); err != nil {
				t.Fatal(err)
			}
			want.Mul(first.Dense().T(), &want)
			f.factor(first)
			f.solve(second)
			if off := distance(dense.Product(first.Dense().T(), second.Dense()), &want); !(off < 1e-12) {
				t.Errorf("size %d is off by %g", n, off)
			}
			g.Check(t)
			f.m.TMul(root, root)
			f.m.AddDiagonal(-1)
			f.factor(first)
			if !math.IsNaN(first.MaxAbs()) {
				t.Errorf("size %d has a factor of an indefinite matrix", n)
			}
		}
	})
}

func TestCyclicReductionSolvesFastEquations(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range []int{7, 8, 10, 11, 12, 13, 16, 20, 23, 32, 36, 65} {
			for kind, pose := range []func(*simdtest.Guards, int, int) equation{fastRegulator, easyEquation} {
				for _, m := range []int{2, 4} {
					g, r := simdtest.NewGuards(n+m), NewRiccati(n, m)
					e, x, k := pose(g, n, m), guarded(g, n, n), guarded(g, m, n)
					if traced := simd.Active != simd.Generic && n <= 8; traced != (r.cyclic.general != nil) || traced && (r.cyclic.diagonal == nil || m == 2 && r.concludes == nil) {
						t.Fatalf("%d×%d has the wrong kernels", n, m)
					}
					r.scratch, r.cyclic.scratch, r.doubling.reach = guardedScratch(g, r.scratch), guardedScratch(g, r.cyclic.scratch), -1
					if near, accurate := r.solvePlain(x, k, e); !near || !accurate || r.doubling.reach != -1 {
						t.Fatalf("%d×%d, kind %d: near is %v, accurate is %v, and the doubling's reach %v", n, m, kind, near, accurate, r.doubling.reach)
					}
					e.problem().verify(t, x.Dense(), 1e-14)
					g.Check(t)
				}
			}
		}
	})
}

func TestRegulatorKernelsSolveAlone(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		if simd.Active == simd.Generic {
			return
		}
		for _, shape := range [][2]int{{2, 1}, {2, 2}, {5, 1}, {5, 2}, {6, 1}, {6, 2}, {6, 3}} {
			n, m := shape[0], shape[1]
			g, r := simdtest.NewGuards(n+m), NewRiccati(n, m)
			e, x, k, want := fastRegulator(g, n, m), guarded(g, n, n), guarded(g, m, n), New(m, n)
			r.whole, r.scratch = r.whole[:0], guardedScratch(g, r.scratch)
			if near, accurate := r.solvePlain(x, k, e); !near || !accurate {
				t.Fatalf("%d×%d: near is %v, and accurate is %v", n, m, near, accurate)
			}
			e.problem().verify(t, x.Dense(), 1e-14)
			if r.closeLoop(want, x, e); !(distance(k, want) < 1e-13) {
				t.Errorf("%d×%d has the wrong gain", n, m)
			}
			g.Check(t)
		}
	})
}

func TestRegulatorLanesMatchSingleSolves(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := 0; shape < 11 && simd.Active != simd.Generic; shape++ {
			n, m, g := 2+shape/2, 1+shape%2, simdtest.NewGuards(shape)
			if n == 7 {
				n, m = 8, 4
			}
			s, w := newLaneSolver(n, m), newWorkspace(n, m)
			s.x, s.k, s.curvature, s.scratch, s.fast = guardedBundle(g, n, n), guardedBundle(g, m, n), guardedBundle(g, m, m), guardedScratch(g, s.scratch), true
			var equations [BundleSize]equation
			const bad = 6
			for lane := range equations {
				e := fastRegulator(g, n, m)
				if lane == bad {
					e.b.Zero()
					e.a.Scale(3/radius(e.a), e.a)
				}
				for i, a := range []*Matrix{e.a, e.b, e.q, e.r} {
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
				if lane != bad && !(distance(laneMatrices(s.x)[lane], w.x) < 1e-13 && distance(laneMatrices(s.k)[lane], w.k) < 1e-13) {
					t.Errorf("%d×%d differs in lane %d", n, m, lane)
				}
			}
		}
	})
}

// Cyclic reduction takes no power of the closed loop, so this seeks one that is not stable, or an answer that is not accurate.
func TestCyclicReductionAgreesWithRefinedDoubling(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		rng, solved, refused := rand.New(rand.NewPCG(3, 4)), 0, 0
		for trial := range 1200 {
			n, m := []int{5, 6, 8, 12, 16}[trial%5], 2+trial%3/2*2
			a, b, q, weight := withRadius(rng, n, 0.3+1.5*rng.Float64()), randomDense(rng, n, m), eye(n), eye(m)
			switch trial / 5 % 6 {
			case 0: // a mode that the inputs do not reach, or hardly
				for j := range n {
					a.Set(0, j, 0)
				}
				a.Set(0, 0, []float64{0.9, 0.999, 1, -1, 1.001, 2}[rng.IntN(6)])
				for j := range m {
					b.Set(0, j, []float64{0, 1e-9, 1e-3}[trial%3])
				}
			case 1:
				weight.Scale(math.Pow(10, 16*rng.Float64()-8), weight)
			case 2:
				weight.Set(0, 0, -math.Pow(10, 4*rng.Float64()-1))
			case 3:
				q.Set(0, 0, math.Pow(10, -20*rng.Float64()))
			case 4: // an indefinite Q with a positive diagonal
				q.Set(0, 1, 0.9+0.3*rng.Float64())
				q.Set(1, 0, q.At(0, 1))
			case 5: // other units
				for i := range n {
					unit := math.Pow(10, 12*rng.Float64()-6)
					for j := range n {
						a.Set(i, j, a.At(i, j)*unit)
						a.Set(j, i, a.At(j, i)/unit)
					}
					for j := range m {
						b.Set(i, j, b.At(i, j)*unit)
					}
					q.Set(i, i, 1/(unit*unit))
				}
			}
			e, x, want, k := equation{From(a), From(b), From(q), From(weight), nil}, New(n, n), New(n, n), New(m, n)
			doubling := NewRiccati(n, m)
			doubling.cyclic, doubling.regulates = nil, nil
			err, wantErr := NewRiccati(n, m).solve(x, k, e), doubling.solve(want, k, e)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("trial %d gives the error %v, and doubling %v", trial, err, wantErr)
			}
			if err != nil {
				refused++
				continue
			}
			solved++
			doubling.refinerFor(e).newton(want, k, e)
			if x.Sub(x, want); !x.smallBeside(want, 1e-11) {
				t.Errorf("trial %d is off by %g", trial, x.MaxAbs()/want.MaxAbs())
			}
		}
		if solved < 800 || refused < 50 {
			t.Errorf("%d were solved, and %d refused", solved, refused)
		}
	})
}
