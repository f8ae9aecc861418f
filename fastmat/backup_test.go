package fastmat

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/floats"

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
