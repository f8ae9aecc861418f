package law

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestStepperIsTheFilterAndThenTheShift(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		const gate = 1000
		shapes, outcomes := map[int]bool{}, map[int]bool{}
		for seed := range 2000 {
			g := simdtest.NewGuards(seed)
			n, agents := 1+g.IntN(6), 1+seed%11
			m, sensors, width := 1+g.IntN(min(n, 3)), 1+g.IntN(min(n, 3)), Padded(n)
			a, b, ownAt := normal(g, n, n), normal(g, n, m), g.IntN(n-m+1)
			for range g.IntN(n) {
				a.SetCol(g.IntN(n), make([]float64, n))
			}
			if seed%7 == 0 {
				b.SetCol(0, make([]float64, n))
			}
			_, constant := normalRows(g, 1, n, width)
			f := NewFilter(constant, Trimmed(a), Trimmed(b), normal(g, n, sensors), slices.Repeat([]float64{gate}, sensors))
			shift := NewShift(dense.Scaled(float64(seed%5), normal(g, m, n)), []float64{-3, -9, -5}[:m], []float64{8, 4, 6}[:m])
			s := NewStepper(f, shift, ownAt)
			_, x := normalRows(g, agents, n, width)
			u, sent, y, start := g.Zeros(agents*m), g.Normals(agents*m), g.Normals(agents*sensors), g.Normals(Padded(m))
			bad := agents
			switch seed % 9 {
			case 0:
				bad = g.IntN(agents)
				y[bad*sensors+g.IntN(sensors)] = []float64{math.NaN(), math.Inf(1), -1.1 * gate}[g.IntN(3)]
			case 1:
				start[g.IntN(m)] = math.Inf(1)
			}
			oldX, wantX, wantU, wantSent := slices.Clone(x), slices.Clone(x), slices.Clone(u), slices.Clone(sent)
			got := s.Step(agents, &u[0], &x[0], &sent[0], &y[0], &start[0])
			corrected := agents + min(got, 0)
			if corrected > bad || corrected < bad-3 || !slices.Equal(x[corrected*width:], oldX[corrected*width:]) {
				t.Fatalf("seed %d: with row %d bad, %d were corrected", seed, bad, corrected)
			}
			if corrected > 0 {
				f.Correct(corrected, wantX, wantSent, y)
			}
			if bad == agents {
				if want := shift.Apply(agents, wantU, wantSent, wantX[ownAt:], start, f.Sum); got != int(want) {
					t.Fatalf("seed %d: the outcome is %d, want %d", seed, got, want)
				}
			}
			if got != int(NotFinite) {
				all, want := slices.Concat(x, u, sent), slices.Concat(wantX, wantU, wantSent)
				wantClose(t, "estimates and inputs", mat.NewDense(1, len(all), all), mat.NewDense(1, len(want), want))
			}
			if s.Fused() {
				shapes[s.short.Shape], outcomes[max(got, -1)] = true, true
			}
			g.Check(t)
		}
		if simd.Active != simd.Generic && (len(shapes) < len(kernel.ShortShapes) || len(outcomes) < 4) {
			t.Errorf("the fused kernel saw only the shapes %v and the results %v", shapes, outcomes)
		}
	})
}
