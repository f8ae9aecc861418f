package observer

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// TestShortcutsKeepTheEstimates runs an observer that takes Step and the closed predictor wherever it can, beside one
// that carries nothing and is told the same inputs. Between steps comes all that must end a shortcut.
func TestShortcutsKeepTheEstimates(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		stepped, resumed, closed := 0, 0, 0
		for seed := range 80 {
			g := simdtest.NewGuards(seed)
			n, agents := []int{2, 4, 7, 12, 20}[seed%5], []int{1, 5, 40, 150}[seed%4]
			inputs, sensors := 1+g.IntN((n+1)/2), 1+g.IntN((n+1)/2)
			normal := func(rows, cols int) *mat.Dense {
				m := mat.NewDense(rows, cols, g.Normals(rows*cols))
				m.Scale(0.4/math.Sqrt(float64(max(rows, cols))), m)
				return m
			}
			own := Block{A: normal(n, n), B: normal(n, inputs), Gain: normal(n, sensors)}
			m := Model{Blocks: [2]Block{own, own}, C: normal(sensors, n), XRest: g.Normals(n), URest: g.Normals(inputs)}
			if seed%3 == 0 {
				m.Blocks[1].A = normal(n, n)
			}
			rules := Rules{Limit: slices.Repeat([]float64{check.MaxEntry}, sensors), Gate: slices.Repeat([]float64{1000}, sensors), Coast: 100, Safe: make([]float64, inputs)}
			carried := &Carried{Own: normal(inputs, n), OnMean: normal(inputs, n), High: slices.Repeat([]float64{8}, inputs)}
			quick, plain := New(m, rules, carried, agents), New(m, rules, nil, agents)
			for step := range 60 {
				u, y, start := g.Normals(agents*inputs), g.Normals(agents*sensors), g.Normals(law.Padded(inputs))
				var from []int
				event := g.IntN(20)
				switch {
				case step == 0:
					from = slices.Repeat([]int{-1}, agents)
				case event == 0:
					y[g.IntN(len(y))] = math.NaN()
				case event == 1:
					start[0] = -20
				case event == 2:
					quick.Hold()
					plain.Hold()
				case event == 3:
					quick.Amend(u)
					plain.Amend(u)
				case event == 4:
					from = g.Perm(agents)
				case event == 5:
					from = g.Perm(agents)
					from[0] = -1
				}
				if from == nil && quick.choosePredictor() == &quick.closed {
					closed++
				}
				done := false
				if from == nil && quick.CanStep() {
					_, done = quick.Step(&u[0], &y[0], &start[0])
					resumed += min(quick.begun, 1)
				}
				if done {
					stepped++
				} else if quick.Correct(y, m.XRest, from); quick.CanShift() {
					quick.Shift(u, start)
				} else {
					quick.Commit(u, nil)
				}
				plain.Correct(y, m.XRest, from)
				plain.Commit(u, nil)
				for i := range agents {
					if got, want := quick.Estimate(i), plain.Estimate(i); !floats.EqualApprox(got, want, 1e-9) || quick.Knowledge()[i] != plain.Knowledge()[i] {
						t.Fatalf("seed %d, step %d, agent %d: got %v, want %v", seed, step, i, got, want)
					}
				}
			}
		}
		if stepped < 500 || resumed < 20 || closed < 500 {
			t.Errorf("Step took %d steps and began %d more, and the closed predictor served %d", stepped, resumed, closed)
		}
	})
}
