package fastmat

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
)

func randomDense(rng *rand.Rand, rows, cols int) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
	return m
}

func radius(a mat.Matrix) (largest float64) {
	var eigen mat.Eigen
	if !eigen.Factorize(a, mat.EigenNone) {
		return math.NaN()
	}
	for _, v := range eigen.Values(nil) {
		largest = max(largest, cmplx.Abs(v))
	}
	return largest
}

func withRadius(rng *rand.Rand, n int, wanted float64) *mat.Dense {
	a := randomDense(rng, n, n)
	a.Scale(wanted/radius(a), a)
	return a
}

func eye(n int) *mat.Dense {
	m := New(n, n)
	m.AddDiagonal(1)
	return m.Dense()
}

func BenchmarkKernels(b *testing.B) {
	for _, n := range []int{2, 3, 4, 5, 8, 12, 16, 21, 32, 64, 256} {
		rng, m := rand.New(rand.NewPCG(1, uint64(n))), min(max(1, n/2), 4+4*(n/16))
		stable, a, input := From(withRadius(rng, n, 0.95)), From(withRadius(rng, n, 1.05)), From(randomDense(rng, n, m))
		q, r, x, k := From(eye(n)), From(eye(m)), New(n, n), New(m, n)
		lyapunov, riccati, solver := NewLyapunov(n), NewRiccati(n, m), NewSolver(n, n)
		shifted := From(a)
		shifted.AddDiagonal(3)
		for name, work := range map[string]func(){
			"product":  func() { x.Mul(a, stable) },
			"invert":   func() { x.Copy(shifted); solver.invert(x) },
			"lyapunov": func() { lyapunov.SolveT(x, stable, q) },
			"riccati":  func() { _ = riccati.Solve(x, k, a, input, q, r, nil) },
		} {
			b.Run(fmt.Sprintf("%s/%03d", name, n), func(b *testing.B) {
				for b.Loop() {
					work()
				}
			})
		}
	}
}

func BenchmarkStacks(b *testing.B) {
	const count = 1024
	for n := 2; n <= simd.LargestByLane; n++ {
		rng, m := rand.New(rand.NewPCG(1, uint64(n))), 1<<(n/4)
		var as, bs []*mat.Dense
		for range count {
			as, bs = append(as, withRadius(rng, n, 1.05)), append(bs, randomDense(rng, n, m))
		}
		a, input, q, r, x := stackOf(as), stackOf(bs), StackOf(eye(n)), StackOf(eye(m)), make([]float64, count*n*n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_ = DAREStack(b.Context(), x, a, input, q, r, Stack{}, 1)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/problem")
		})
	}
}
