package sim

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestPropagateFollowsTheRecurrence(t *testing.T) { simdtest.EachSet(t, testPropagate) }

func testPropagate(t *testing.T) {
	inLane := func(b fastmat.Bundle, lane int) *mat.Dense {
		m := fastmat.New(b.Dims())
		b.Lane(m, lane)
		return m.Dense()
	}
	for n := 1; n <= 40; n++ {
		g, steps := simdtest.NewGuards(n), 1+n%5
		// Each has a spare row at either end, which must stay as it is.
		random := func(rows int) (all, before fastmat.Bundle) {
			all, before = fastmat.NewBundle(rows+2, n), fastmat.NewBundle(rows+2, n)
			all.Gather(g.Normals((rows+2)*n*fastmat.BundleSize), fastmat.BundleSize)
			before.Copy(all)
			return all, before
		}
		ft, _ := random(n)
		path, noise := random(steps + 1)
		moments, earlier := random(n)
		scale := 1 / math.Sqrt(float64(n))

		f := newTransition(n)
		f.load(scale, ft.Rows(0, n))
		f.propagate(path.Rows(1, steps+2), moments.Rows(1, n+1))
		moments.Rows(1, n+1).Mirror()

		for lane := range fastmat.BundleSize {
			states, sums := inLane(noise, lane), inLane(earlier, lane)
			for row := 2; row < steps+2; row++ {
				var next mat.VecDense
				next.MulVec(inLane(ft.Rows(0, n), lane).T(), states.RowView(row-1))
				next.AddScaledVec(states.RowView(row), scale, &next)
				states.SetRow(row, next.RawVector().Data)
			}
			var sum mat.SymDense
			sum.SymRankK(mat.NewSymDense(n, sums.RawMatrix().Data[n:][:n*n]), 1, states.Slice(2, steps+2, 0, n).T())
			sums.Slice(1, n+1, 0, n).(*mat.Dense).Copy(&sum)
			if !mat.EqualApprox(inLane(path, lane), states, 1e-12) || !mat.EqualApprox(inLane(moments, lane), sums, 1e-11) {
				t.Fatalf("%d states, lane %d differs", n, lane)
			}
		}
	}
}
