package observer

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// TestCorrectMatchesTheEquations follows the filter by hand, through dropouts and readings far off, at
// sizes on both sides of the fused kernel's, with one gain and with two.
func TestCorrectMatchesTheEquations(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		fused, resumed, clipped := 0, 0, 0
		for seed := range 60 {
			g := simdtest.NewGuards(seed)
			n, inputs, agents := 1+g.IntN(16), 1+g.IntN(5), []int{1, 3, 9, 150}[seed%4]
			if seed%5 == 0 {
				n, inputs = 12, 4
			}
			sensors := 1 + g.IntN(n)
			normal := func(rows, cols int) *mat.Dense {
				m := mat.NewDense(rows, cols, g.Normals(rows*cols))
				m.Scale(0.4/math.Sqrt(float64(max(rows, cols))), m)
				return m
			}
			own := Block{A: normal(n, n), B: normal(n, inputs), Gain: normal(n, sensors)}
			m := Model{Blocks: [2]Block{own, own}, C: normal(sensors, n), XRest: make([]float64, n)}
			if seed%3 == 0 {
				m.Blocks[1].Gain = normal(n, sensors)
			}
			const gate, clip = 1000, 10
			rules := Rules{Limit: slices.Repeat([]float64{check.MaxEntry}, sensors), Gate: slices.Repeat([]float64{gate}, sensors), Coast: 100, Safe: make([]float64, inputs)}
			carried := normal(inputs, n)
			o, inverse := New(m, rules, &Carried{Own: carried, OnMean: mat.NewDense(inputs, n, nil)}, agents), dense.PseudoInverse(m.C)
			y := normal(agents, sensors)
			o.Correct(y.RawMatrix().Data, m.XRest, slices.Repeat([]int{-1}, agents))
			x, coasting := dense.Product(y, inverse.T()), make([]bool, agents)
			for step := range 12 {
				u := normal(agents, inputs)
				o.Commit(u.RawMatrix().Data, nil)
				x = dense.Product(x, own.A.T())
				x.Add(x, dense.Product(u, own.B.T()))
				e := mat.NewDense(agents, sensors, g.Normals(agents*sensors))
				e.Scale(clip, e)
				if step%4 == 1 {
					outlier := 2.0 * gate
					if step < n {
						outlier *= settlingGate
					}
					e.Set(g.IntN(agents), g.IntN(sensors), []float64{math.NaN(), outlier}[g.IntN(2)])
				}
				if step%4 == 2 && agents > o.batch {
					e.Set(0, 0, math.NaN())
				}
				y.Add(e, dense.Product(x, m.C.T()))
				// After a dropout, only a later batch can call the fused kernel, which then sets its sum.
				afterDropout := o.open.fused != nil && !o.allMeasured
				if afterDropout {
					o.open.fused.Sum[0] = math.NaN()
				}
				if o.Correct(y.RawMatrix().Data, m.XRest, nil) && o.CanShift() && o.open.fused != nil && &o.total[0] == &o.open.fused.Sum[0] {
					fused++
				}
				if afterDropout && !math.IsNaN(o.open.fused.Sum[0]) {
					resumed++
				}
				mean, heard := make([]float64, sensors), 0.0
				for i := range agents {
					innovation, returned := e.RawRowView(i), coasting[i]
					coasting[i] = !Within(innovation, rules.Gate)
					if coasting[i] {
						continue
					}
					for j, v := range innovation {
						if returned && math.Abs(v) > clip {
							innovation[j] = math.Copysign(clip, v)
							floats.AddScaled(x.RawRowView(i), v-innovation[j], mat.Col(nil, j, inverse))
							clipped++
						}
					}
					floats.Add(mean, innovation)
					heard++
				}
				for i := range agents {
					want := x.RawRowView(i)
					if !coasting[i] {
						addProduct(want, 1, own.Gain, e.RawRowView(i))
						addProduct(want, -1/heard, own.Gain, mean)
						addProduct(want, 1/heard, m.Blocks[1].Gain, mean)
					}
					if got := o.Estimate(i); !floats.EqualApprox(got, want, 1e-9) || coasting[i] != (o.Knowledge()[i] == Coasting) {
						t.Fatalf("seed %d, step %d, agent %d: got %v, want %v", seed, step, i, got, want)
					}
				}
				if o.CanShift() {
					o.Shift(u.RawMatrix().Data, make([]float64, law.Padded(inputs)))
					if !mat.EqualApprox(u, dense.Product(x, carried.T()), 1e-9) {
						t.Fatalf("seed %d, step %d: the carried inputs are wrong", seed, step)
					}
				}
			}
		}
		if fused < 50 || resumed == 0 || clipped < 50 {
			t.Errorf("the fused kernel took %d steps and resumed in %d, and %d innovations were clipped", fused, resumed, clipped)
		}
	})
}
