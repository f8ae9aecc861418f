package fastmat

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func TestSolversMatchGonum(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range simdtest.Sizes() {
			rng := rand.New(rand.NewPCG(7, uint64(n)))
			a, b, got := randomDense(rng, n, n), randomDense(rng, n, 3), New(n, 3)
			for i := range n - 1 {
				a.Set(i, i, 0) // so that nothing works without pivoting
			}
			var want mat.Dense
			if err := want.Solve(a, b); err != nil {
				t.Fatal(err)
			}
			solver := NewSolver(n, 3)
			if !solver.Solve(got, From(a), From(b)) || !(distance(got, &want) < 1e-10) {
				t.Errorf("the pivoted solve is wrong at size %d", n)
			}
			if n > 96 && (solver.pivotRows == nil || solver.pivotRows.MaxAbs() == 0) {
				t.Errorf("size %d was not swept in panels", n)
			}

			definite, cholesky := sum(dense.Product(a.T(), a), 1, eye(n)), NewCholesky(n)
			if !cholesky.Factor(From(definite)) {
				t.Fatalf("a definite matrix of size %d was refused", n)
			}
			if traced := simd.Active != simd.Generic && n > 1 && n <= 8; traced && cholesky.kernel(From(definite).first(), New(n, n).first(), cholesky.scratch) != 0 {
				t.Errorf("the kernel left a firmly definite matrix of size %d to the sweep", n)
			}
			cholesky.Solve(got, From(b))
			if !(distance(dense.Product(definite, got), b) < 1e-11) {
				t.Errorf("the Cholesky solve is wrong at size %d", n)
			}
		}
	})
}

func TestPanelsRefuseAndRecover(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		const n = 101
		good, x, solver := randomDense(rand.New(rand.NewPCG(3, n)), n, n), New(n, n), NewSolver(n, n)
		for _, row := range []int{0, n / 2, n - 1} {
			for _, fill := range []float64{0, math.NaN(), math.Inf(1)} {
				bad := mat.DenseCopyOf(good)
				bad.SetRow(row, slices.Repeat([]float64{fill}, n))
				if solver.Solve(x, From(bad), From(eye(n))) {
					t.Errorf("solved with a row %d of %v", row, fill)
				}
				if !solver.Solve(x, From(good), From(good)) || !(distance(x, eye(n)) < 1e-11) {
					t.Errorf("a row %d of %v spoiled the next solve", row, fill)
				}
			}
		}
	})
}

func TestSolversRefuse(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		singular, spoiled := square(1, 2, 2, 4), square(1, 0, 0, math.NaN())
		for _, a := range []*mat.Dense{singular, spoiled} {
			if NewSolver(2, 2).Solve(New(2, 2), From(a), From(eye(2))) {
				t.Errorf("solved with %v", a)
			}
		}
		for _, a := range []*mat.Dense{singular, spoiled, square(1, 2, 2, 1), square(-1, 0, 0, -1), square(math.Inf(1), 0, 0, 1)} {
			if NewCholesky(2).Factor(From(a)) {
				t.Errorf("factored %v", a)
			}
		}
	})
}
