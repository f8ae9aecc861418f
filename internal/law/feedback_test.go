package law

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestFeedbackMatchesTwin(t *testing.T) { simdtest.EachSet(t, testFeedbackMatchesTwin) }

func testFeedbackMatchesTwin(t *testing.T) {
	for _, n := range simdtest.Sizes() {
		for _, m := range []int{1, 2, 3, 4, 7, 8, 11, n} {
			simdtest.Agree(t, fmt.Sprint(n, m), n, func(g *simdtest.Guards) []float64 {
				agents := []int{3, 8, 16, 37}[(n+m)%4]
				limit := g.Normals(m)
				for i := range limit {
					limit[i] = 2 * math.Sqrt(float64(n)) * (1 + math.Abs(limit[i]))
				}
				f := NewFeedback(mat.NewDense(m, n, g.Normals(m*n)), mat.NewDense(m, n, g.Normals(m*n)), g.Normals(n), g.Normals(m), nil, limit)
				u, all, x := g.Zeros(m), g.Zeros(agents*m), g.Normals(agents*n)
				one := f.Step(&u[0], &g.Normals(n)[0], &g.Normals(n)[0])
				mean := f.Mean(x)
				many := f.StepAround(all, x, mean)
				return append(append(append([]float64{float64(one), float64(many)}, u...), all...), mean...)
			})
		}
	}
}

func TestFeedbackMatchesGonumAndRefusesWhatIsNotFinite(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for seed := range 200 {
			g := simdtest.NewGuards(seed)
			n, m, agents := 1+g.IntN(20), 1+g.IntN(20), 1+g.IntN(40)
			k, l, xRef, uRef, x, u := mat.NewDense(m, n, g.Normals(m*n)), mat.NewDense(m, n, g.Normals(m*n)), g.Normals(n), g.Normals(m), g.Normals(agents*n), g.Zeros(agents*m)
			f := NewFeedback(k, l, xRef, uRef, slices.Repeat([]float64{-3}, m), nil)
			outcome, want := f.StepAround(u, x, f.Mean(x)), Free
			var mean, offset, own, shared mat.VecDense
			mean.MulVec(mat.NewDense(agents, n, x).T(), mat.NewVecDense(agents, slices.Repeat([]float64{1 / float64(agents)}, agents)))
			offset.SubVec(&mean, mat.NewVecDense(n, xRef))
			shared.MulVec(l, &offset)
			for agent := range agents {
				offset.SubVec(mat.NewVecDense(n, x[agent*n:][:n]), &mean)
				own.MulVec(k, &offset)
				for i := range m {
					v := uRef[i] - own.AtVec(i) - shared.AtVec(i)
					if v < -3 {
						want = Clamped
					}
					if !(math.Abs(u[agent*m+i]-max(v, -3)) < 1e-12) {
						t.Fatalf("seed %d: input %d of agent %d is wrong", seed, i, agent)
					}
				}
			}
			xbar := g.Normals(n)
			x[g.IntN(len(x))] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[seed%3]
			if outcome != want || f.StepAround(u, x, xbar) != NotFinite || u[len(u)-1] != max(uRef[m-1], -3) {
				t.Fatalf("seed %d: wrong outcome", seed)
			}
			g.Check(t)
		}
	})
}

// An outcome is the worst of the inputs', wherever in a group or among the groups each lies.
func TestStepReportsTheWorstInput(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := range 9 * 9 {
			g, n, m := simdtest.NewGuards(shape), 1+shape/9, 1+shape%9
			for pair := range (m + 1) * (m + 1) {
				// Either may be past the last input, which means none.
				clamped, overflowing := pair/(m+1), pair%(m+1)
				k, uRef, x, u, want := mat.NewDense(m, n, nil), make([]float64, m), g.Zeros(n), g.Zeros(m), Free
				if clamped < m {
					uRef[clamped], want = 2, Clamped
				}
				if overflowing < m {
					k.Set(overflowing, n-1, math.MaxFloat64)
					x[n-1], want = 2, NotFinite
				}
				f := NewFeedback(k, k, nil, uRef, nil, slices.Repeat([]float64{1}, m))
				if got := f.Step(&u[0], &x[0], &g.Zeros(n)[0]); got != want {
					t.Fatalf("%d x %d, input %d clamped and %d overflowing: outcome %d, want %d", n, m, clamped, overflowing, got, want)
				}
			}
			g.Check(t)
		}
	})
}

func BenchmarkPopulation(b *testing.B) {
	const agents = 10_000
	for _, size := range [][2]int{{2, 1}, {12, 4}, {32, 8}} {
		g, n, m := simdtest.NewGuards(1), size[0], size[1]
		gain, x, u := mat.NewDense(m, n, g.Normals(m*n)), g.Normals(agents*n), make([]float64, agents*m)
		feedback := NewFeedback(gain, gain, nil, nil, nil, nil)
		b.Run(fmt.Sprintf("%dx%d", n, m), func(b *testing.B) {
			for b.Loop() {
				feedback.StepAround(u, x, feedback.Mean(x))
			}
		})
	}
}

func BenchmarkStep(b *testing.B) {
	for _, size := range [][2]int{{2, 1}, {4, 2}, {12, 4}, {32, 12}} {
		n, m := size[0], size[1]
		gain, x, u := mat.NewDense(m, n, nil), make([]float64, n), make([]float64, m)
		feedback := NewFeedback(gain, gain, nil, nil, nil, nil)
		b.Run(fmt.Sprintf("%dx%d", n, m), func(b *testing.B) {
			for b.Loop() {
				feedback.Step(&u[0], &x[0], &x[0])
			}
		})
	}
}
