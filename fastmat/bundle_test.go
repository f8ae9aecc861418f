package fastmat

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

func guardedBundle(g *simdtest.Guards, rows, cols int) Bundle {
	b := NewBundle(rows, cols)
	b.data = g.Normals(len(b.data))
	return b
}

func laneMatrices(b Bundle) (each [BundleSize]*mat.Dense) {
	stack := make([]float64, len(b.data))
	b.Scatter(stack, BundleSize)
	for lane := range each {
		each[lane] = mat.NewDense(b.rows, b.cols, stack[lane*len(b.Entries()):][:len(b.Entries())])
	}
	return each
}

func TestBundleProductsMatchGonum(t *testing.T) { simdtest.EachSet(t, testBundleProducts) }

func testBundleProducts(t *testing.T) {
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 70} {
		for cols := 1; cols <= 35; cols++ {
			g := simdtest.NewGuards(rows * cols)
			depth := 1 + g.IntN(7)
			x := guardedBundle(g, rows, depth)
			xt := guardedBundle(g, depth, rows)
			y := guardedBundle(g, depth, cols)
			other := guardedBundle(g, rows, cols)
			sum := guardedBundle(g, rows, cols)
			gram := NewBundle(cols, cols)
			want := laneMatrices(sum)

			sum.AddMul(x, y)
			sum.AddTMul(xt, y)
			sum.AddScaled(-0.5, other)
			gram.AddUpperTMul(y, y)
			gram.Mirror()
			dot := sum.Dot(other)
			g.Check(t)

			xs, xts, ys, others := laneMatrices(x), laneMatrices(xt), laneMatrices(y), laneMatrices(other)
			sums, grams := laneMatrices(sum), laneMatrices(gram)
			for lane, w := range want {
				var term, square mat.Dense
				term.Mul(xs[lane], ys[lane])
				w.Add(w, &term)
				term.Mul(xts[lane].T(), ys[lane])
				w.Add(w, &term)
				term.Scale(-0.5, others[lane])
				w.Add(w, &term)
				term.MulElem(w, others[lane])
				square.Mul(ys[lane].T(), ys[lane])
				if !mat.EqualApprox(sums[lane], w, 1e-12) || !mat.EqualApprox(grams[lane], &square, 1e-12) ||
					!(math.Abs(dot[lane]-mat.Sum(&term)) < 1e-11) {
					t.Fatalf("%d×%d×%d, lane %d differs", rows, depth, cols, lane)
				}
			}
		}
	}
}

func TestGatherAndScatter(t *testing.T) {
	for size := 1; size <= 13; size++ {
		g := simdtest.NewGuards(size)
		b := guardedBundle(g, 1, size)
		stack, back := make([]float64, BundleSize*size), make([]float64, BundleSize*size)
		for i := range stack {
			stack[i] = float64(i)
		}
		b.Gather(stack, BundleSize)
		b.Scatter(back, BundleSize)
		g.Check(t)
		if b.Entries()[size/2][5] != float64(5*size+size/2) || !slices.Equal(back, stack) {
			t.Errorf("%d entries: got %v", size, b.Entries())
		}
	}
}

func TestGatherFillsOnlyTheLanesAskedFor(t *testing.T) {
	b := Repeat(mat.NewDense(1, 2, []float64{7, 8}))
	b.Gather([]float64{1, 2, 3, 4}, 2)
	if got := b.Entries(); got[0] != (Lanes{1, 3, 7, 7, 7, 7, 7, 7}) || got[1] != (Lanes{2, 4, 8, 8, 8, 8, 8, 8}) {
		t.Errorf("got %v", got)
	}
}

func TestBundleProductsDoNotAllocate(t *testing.T) {
	for _, n := range []int{3, 33, 70} {
		sum, x := NewBundle(n, n), NewBundle(n, n)
		if allocations := testing.AllocsPerRun(2, func() {
			sum.Rows(1, n).AddMul(x.Rows(1, n), x)
			sum.AddUpperTMul(x, x)
			sum.Dot(x)
		}); allocations != 0 {
			t.Errorf("size %d allocates %v times", n, allocations)
		}
	}
}
