package fastmat

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestBackupKernelsMatchTheirSource(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := range 13 * 4 {
			n, m := 1+shape/4, 1+shape%4
			simdtest.Agree(t, fmt.Sprint(n, m), shape, func(g *simdtest.Guards) []float64 {
				w, e, p, sT, gains := NewBackup(n, m), easyEquation(g, n, m), guarded(g, n, n), guarded(g, m, n), g.Zeros(3*m*n)
				if want := simd.Active != simd.Generic && (n <= 8 && m <= 2 || n == 12 && m == 4 && simd.For(n) != simd.Wide); want && w.traced == nil {
					t.Fatalf("%d×%d has no kernel", n, m)
				}
				w.k, w.spare, w.scratch = guarded(g, m, n), guarded(g, n, n), guardedScratch(g, w.scratch)
				sT.Transpose(e.s)
				for _, last := range []float64{-100, 1} {
					p.Copy(e.q)
					e.r.Set(m-1, m-1, last)
					if w.Run(gains, p, e.a, e.b, e.q, e.r, sT) != (last > 0) {
						t.Fatalf("%d×%d has the wrong verdict on an R that ends in %v", n, m, last)
					}
				}
				return append(p.Dense().RawMatrix().Data, gains...)
			})
		}
	})
}

func TestBackupStaysSymmetricOnAnUnstablePlant(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 2; n <= 12; n++ {
			m := min(n, 2+n/8*2)
			simdtest.Agree(t, fmt.Sprint(n), n, func(g *simdtest.Guards) []float64 {
				e, p, x, k, gains := easyEquation(g, n, m), New(n, n), New(n, n), New(m, n), make([]float64, 500*m*n)
				e.r.Set(m-1, m-1, 1)
				e.a.Set(0, 0, 3)
				e.a.Set(1, 1, -4)
				if err := NewRiccati(n, m).Solve(x, k, e.a, e.b, e.q, e.r, nil); err != nil || !NewBackup(n, m).Run(gains, p, e.a, e.b, e.q, e.r, New(m, n)) {
					t.Fatalf("%d states have no solution: %v", n, err)
				}
				p.Sub(p, x)
				if !(p.MaxAbs() <= 1e-9*x.MaxAbs()) {
					t.Errorf("at %d states the recursion ends %g from its fixed point", n, p.MaxAbs())
				}
				return nil
			})
		}
	})
}

func TestBackupRepeatsOnlyASettledGain(t *testing.T) {
	const steps = 701
	for _, c := range []struct {
		name    string
		a, q    [4]float64
		settles bool
	}{
		{"a quick loop", [4]float64{1.1, 0.3, 0.2, 0.5}, [4]float64{1, 0, 0, 1}, true},
		{"a slow state in small units", [4]float64{0.5, 0, 0, 0.999}, [4]float64{1, 0, 0, 1e-30}, false},
		// The cost (x₁ − x₂)² is blind to the mode that grows, but for Q's last digits.
		{"growth hidden by a larger cost", [4]float64{0, 1.03125, 0, 1.03125}, [4]float64{1, -1, -1, 1 + 0x1p-48}, false},
	} {
		a, b, q, r, sT := New(2, 2), New(2, 1), New(2, 2), New(1, 1), New(1, 2)
		a.loadRows(c.a[:], 2)
		q.loadRows(c.q[:], 2)
		b.Set(0, 0, 1)
		r.Set(0, 0, 1)
		w, p, every := NewBackup(2, 1), From(q), From(q)
		got, want := make([]float64, 2*steps), make([]float64, 2*steps)
		if !w.Run(got, p, a, b, q, r, sT) || !NewBackup(2, 1).stepThrough(want, every, a, b, q, r, sT) {
			t.Fatalf("%s is refused", c.name)
		}
		every.Sub(every, p)
		if !floats.EqualApprox(got, want, 1e-13) || !every.smallBeside(p, 1e-13) {
			t.Errorf("%s differs from the recursion in full", c.name)
		}
		if c.settles && !w.change.smallBeside(p, settledChange) {
			t.Errorf("%s did not settle", c.name)
		}
	}
}

// recursionByGonum returns the gains of some steps, and leaves the value matrix in p.
func recursionByGonum(t *testing.T, p *mat.Dense, e problem, steps int) (gains []float64) {
	for range steps {
		var k mat.Dense
		slope := sum(e.s.T(), 1, dense.Product(e.b.T(), p, e.a))
		if err := k.Solve(sum(e.r, 1, dense.Product(e.b.T(), p, e.b)), slope); err != nil {
			t.Fatal(err)
		}
		next := sum(sum(e.q, 1, dense.Product(e.a.T(), p, e.a)), -1, dense.Product(slope.T(), &k))
		p.Scale(0.5, sum(next, 1, next.T()))
		gains = append(k.RawMatrix().Data, gains...)
	}
	return gains
}

func TestBackupInSegmentsMatchesGonum(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := range 6 * 2 {
			n, m, g := 1+shape/2, 1+shape%2, simdtest.NewGuards(shape)
			e, sT, steps := easyEquation(g, n, m), New(m, n), 450+137*shape
			e.r.Set(m-1, m-1, 1)
			e.a.Scale(1e-3, e.a)
			e.a.AddDiagonal(1)
			e.b.Scale(1e-3, e.b)
			sT.Transpose(e.s)
			p, gains, wantP := From(e.q), g.Zeros(steps*m*n), e.q.Dense()
			if simd.Active != simd.Generic {
				if rest, ok := stepInSegments(gains, From(e.q), e.a, e.b, e.q, e.r, sT); !ok || len(rest) >= len(gains) {
					t.Fatalf("%d×%d took no segments", n, m)
				}
			}
			if !NewBackup(n, m).Run(gains, p, e.a, e.b, e.q, e.r, sT) {
				t.Fatalf("%d×%d is refused", n, m)
			}
			if want := recursionByGonum(t, wantP, e.problem(), steps); !floats.EqualApprox(gains, want, 1e-11) || !(distance(p, wantP) < 1e-12) {
				t.Errorf("%d×%d is off by %g", n, m, distance(p, wantP))
			}
			g.Check(t)
		}
	})
}

// The map of a segment needs R⁻¹, and here loses every digit to it.
func TestBackupLeavesSegmentsThatDoNotJoin(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		const steps = 600
		a, b, q, r, sT := From(square(1, 1e-3, 0, 1)), From(mat.NewDense(2, 1, []float64{0.3, 1})), From(eye(2)), From(square(1e-12)), New(1, 2)
		p, gains, wantP := From(q), make([]float64, 2*steps), q.Dense()
		if simd.Active != simd.Generic {
			if _, ok := stepInSegments(gains, p, a, b, q, r, sT); ok {
				t.Fatal("the segments joined")
			}
		}
		solved := NewBackup(2, 1).Run(gains, p, a, b, q, r, sT)
		want := recursionByGonum(t, wantP, problem{a.Dense(), b.Dense(), q.Dense(), r.Dense(), mat.DenseCopyOf(sT.T())}, steps)
		if !solved || !floats.EqualApprox(gains, want, 1e-11) {
			t.Errorf("solved is %v, and P is off by %g", solved, distance(p, wantP))
		}
	})
}

func TestBackupTakesAGameOnlyAtASaddlePoint(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, shape := range [][3]int{{1, 1, 1}, {2, 1, 1}, {3, 2, 1}, {3, 1, 2}, {4, 2, 2}, {6, 1, 3}, {7, 1, 1}, {8, 3, 1}} {
			n, m, maximisers := shape[0], shape[1]+shape[2], shape[2]
			w, e, sT, gains := NewBackup(n, m), easyEquation(simdtest.NewGuards(n), n, m), New(m, n), make([]float64, 5*m*n)
			sT.Transpose(e.s)
			for i := m - maximisers; i < m; i++ {
				e.r.Set(i, i, -20)
			}
			for w.Maximisers = range m + 1 {
				p, wantP := From(e.q), e.q.Dense()
				solved := w.Run(gains, p, e.a, e.b, e.q, e.r, sT)
				if solved != (w.Maximisers == maximisers && simd.Active != simd.Generic) {
					t.Fatalf("%v has the verdict %v for %d maximisers", shape, solved, w.Maximisers)
				}
				if solved && !(floats.EqualApprox(gains, recursionByGonum(t, wantP, e.problem(), 5), 1e-13) && distance(p, wantP) < 1e-14) {
					t.Errorf("%v differs from the recursion", shape)
				}
			}
		}
	})
}
