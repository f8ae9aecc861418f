package fastmat

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestRiccatiBundleMatchesRiccati(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 0))
		for n := 1; n <= 9; n++ {
			m := 1 + n/4
			bundle, q, r := NewRiccatiBundle(n, m), From(eye(n)), From(eye(m))
			var wantX, wantK [BundleSize]*Matrix
			for lane := range BundleSize {
				a, b, cross := From(withRadius(random, n, 0.7)), From(randomDense(random, n, m)), From(normalMatrix(random, n, m, 0.1*float64(lane%2)))
				bundle.A.SetLane(lane, a)
				bundle.B.SetLane(lane, b)
				bundle.Q.SetLane(lane, q)
				bundle.R.SetLane(lane, r)
				bundle.S.SetLane(lane, cross)
				wantX[lane], wantK[lane] = New(n, n), New(m, n)
				if err := NewRiccati(n, m).Solve(wantX[lane], wantK[lane], a, b, q, r, cross); err != nil {
					t.Fatal(err)
				}
			}
			x, k := New(n, n), New(m, n)
			for lane, solved := range bundle.Solve() {
				bundle.X.Lane(x, lane)
				bundle.K.Lane(k, lane)
				if !solved || !mat.EqualApprox(x, wantX[lane], 1e-10) || !mat.EqualApprox(k, wantK[lane], 1e-10) {
					t.Errorf("%d states, lane %d: solved is %v, and X or K may differ", n, lane, solved)
				}
			}
		}
	})
}
