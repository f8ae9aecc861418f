package fastmat

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

// guardedBundle returns random matrices that lie between two entries of NaN,
// and a function that reports whether those are intact.
func guardedBundle(rng *rand.Rand, rows, cols int) (Bundle, func() bool) {
	data := make([]Lanes, rows*cols+2)
	for e := range data {
		for lane := range BundleSize {
			data[e][lane] = rng.NormFloat64() / math.Sqrt(float64(cols))
		}
	}
	first, last := &data[0], &data[len(data)-1]
	for lane := range BundleSize {
		first[lane], last[lane] = math.NaN(), math.NaN()
	}
	return Bundle{rows, cols, data[1 : len(data)-1]}, func() bool {
		return math.IsNaN(first[BundleSize-1]) && math.IsNaN(last[0])
	}
}

func laneMatrices(b Bundle) (each [BundleSize]*mat.Dense) {
	stack := make([]float64, BundleSize*len(b.data))
	b.Scatter(stack, BundleSize)
	for lane := range each {
		each[lane] = mat.NewDense(b.rows, b.cols, stack[lane*len(b.data):][:len(b.data)])
	}
	return each
}

func TestBundleProductsMatchGonum(t *testing.T) { simdtest.EachSet(t, testBundleProducts) }

func testBundleProducts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 70} {
		for cols := 1; cols <= 35; cols++ {
			depth := 1 + rng.IntN(7)
			x, _ := guardedBundle(rng, rows, depth)
			xt, _ := guardedBundle(rng, depth, rows)
			y, _ := guardedBundle(rng, depth, cols)
			other, _ := guardedBundle(rng, rows, cols)
			sum, intact := guardedBundle(rng, rows, cols)
			gram := NewBundle(cols, cols)
			want := laneMatrices(sum)

			sum.AddMul(x, y)
			sum.AddTMul(xt, y)
			sum.AddScaled(-0.5, other)
			gram.AddUpperTMul(y, y)
			gram.Mirror()
			dot := sum.Dot(other)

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
					!(math.Abs(dot[lane]-mat.Sum(&term)) < 1e-11) || !intact() {
					t.Fatalf("%d×%d×%d, lane %d differs", rows, depth, cols, lane)
				}
			}
		}
	}
}

func TestPropagateMatchesItsTwinAndTheRecurrence(t *testing.T) { simdtest.EachSet(t, testPropagate) }

func testPropagate(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for n := 1; n <= 40; n++ {
		steps := 1 + n%5
		ft, _ := guardedBundle(rng, n, n)
		path, intact := guardedBundle(rng, steps+1, n)
		want, twin := laneMatrices(path), NewBundle(steps+1, n)
		twin.Copy(path)

		f := NewTransition(n)
		f.Load(1, ft)
		moments, fenced := guardedBundle(rng, n, n)
		before := laneMatrices(moments)
		f.Propagate(path, moments)
		moments.Mirror()
		f.propagateGo(twin)

		fts, paths, twins := laneMatrices(ft), laneMatrices(path), laneMatrices(twin)
		for lane, w := range want {
			for step := range steps {
				var next mat.VecDense
				next.MulVec(fts[lane].T(), w.RowView(step))
				next.AddVec(&next, w.RowView(step+1))
				w.SetRow(step+1, next.RawVector().Data)
			}
			var sum mat.SymDense
			sum.SymRankK(mat.NewSymDense(n, before[lane].RawMatrix().Data), 1, w.Slice(1, steps+1, 0, n).T())
			if !mat.EqualApprox(laneMatrices(moments)[lane], &sum, 1e-11) || !fenced() {
				t.Fatalf("%d states, the moments of lane %d differ", n, lane)
			}
			if !mat.EqualApprox(paths[lane], w, 1e-12) || !mat.EqualApprox(twins[lane], w, 1e-12) || !intact() {
				t.Fatalf("%d states, lane %d differs", n, lane)
			}
		}
	}
}

func TestGatherAndScatter(t *testing.T) {
	for size := 1; size <= 13; size++ {
		b, intact := guardedBundle(rand.New(rand.NewPCG(1, 1)), 1, size)
		stack, back := make([]float64, BundleSize*size), make([]float64, BundleSize*size)
		for i := range stack {
			stack[i] = float64(i)
		}
		b.Gather(stack, BundleSize)
		b.Scatter(back, BundleSize)
		if b.data[size/2][5] != float64(5*size+size/2) || !slices.Equal(back, stack) || !intact() {
			t.Errorf("%d entries: got %v", size, b.data)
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
