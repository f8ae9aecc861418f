package fastmat

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

// byKronecker solves X = Q + A X Aᵀ as n² linear equations.
func byKronecker(t *testing.T, a mat.Matrix, q *mat.Dense) *mat.Dense {
	n, _ := a.Dims()
	var system, x mat.Dense
	system.Kronecker(a, a)
	if err := x.Solve(sum(eye(n*n), -1, &system), mat.NewDense(n*n, 1, q.RawMatrix().Data)); err != nil {
		t.Fatal(err)
	}
	return mat.NewDense(n, n, x.RawMatrix().Data)
}

func TestLyapunovMatchesKronecker(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 1; n <= 13; n++ {
			rng := rand.New(rand.NewPCG(5, uint64(n)))
			a, root := withRadius(rng, n, 0.97), randomDense(rng, n, n)
			q := sum(root, 1, root.T())
			solver, p, x := NewLyapunov(n), New(n, n), New(n, n)
			if !solver.SolveT(p, From(a), From(q)) || !solver.Solve(x, From(a), From(q)) {
				t.Fatalf("no solution at size %d", n)
			}
			checked, err := DLyap(a, q)
			if err != nil {
				t.Fatal(err)
			}
			want := byKronecker(t, a, q)
			if d := max(distance(p, byKronecker(t, a.T(), q)), distance(x, want), distance(checked, want)); !(d < 1e-12) {
				t.Errorf("off by %.2g at size %d", d, n)
			}
		}
	})
}

func TestStabilityIsToldNearTheCircle(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range []int{1, 2, 6, 11} {
			rng := rand.New(rand.NewPCG(6, uint64(n)))
			for _, pole := range []float64{0, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 40} {
				a, solver := From(withRadius(rng, n, pole)), NewLyapunov(n)
				if solver.Stable(a) != (pole < 1) || solver.Solve(New(n, n), a, New(n, n)) != (pole < 1) {
					t.Errorf("wrong verdict on radius %v at size %d", pole, n)
				}
			}
		}
	})
}

func TestLyapunovKeepsSmallEntriesBesideLargeOnes(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		// A chain hands state 3's cost down to state 1 through minute entries.
		a, x := From(square(0, 0, 0, 1e-9, 0, 0, 0, 1e-9, 0)), New(3, 3)
		if !NewLyapunov(3).SolveT(x, a, From(square(1, 0, 0, 0, 0, 0, 0, 0, 1e36))) || math.Abs(x.At(0, 0)-2) > 1e-14 {
			t.Errorf("X₁₁ is %v, want 2", x.At(0, 0))
		}
	})
}

func TestDLyapIsExactOnASlowPole(t *testing.T) {
	const gap = 0x1p-30
	x, err := DLyap(square(1-gap), square(1))
	if want := 1 / (gap * (2 - gap)); err != nil || math.Abs(x.At(0, 0)/want-1) > 1e-15 {
		t.Errorf("got %v and %v, want %v", x, err, want)
	}
}

// The companion form of (z − 15/16)ⁿ has exact entries, and powers that grow
// by many orders before they decay.
func TestDLyapOnCompanionForms(t *testing.T) {
	const pole = 15.0 / 16
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 2; n <= 7; n++ {
			a, q, coefficient := mat.NewDense(n, n, nil), mat.NewDense(n, n, nil), -1.0
			for j := range n {
				coefficient = coefficient * -pole * float64(n-j) / float64(j+1)
				a.Set(0, j, coefficient)
				if j > 0 {
					a.Set(j, j-1, 1)
				}
			}
			q.Set(0, 0, 1)
			// X₁₁ is the energy of the impulse response, C(t+n−1, n−1) poleᵗ.
			want := 0.0
			for step, response := 0, 1.0; step < 4000; step++ {
				want += response * response
				response *= pole * float64(step+n) / float64(step+1)
			}
			if x, err := DLyap(a, q); err != nil || math.Abs(x.At(0, 0)/want-1) > 1e-10 {
				t.Errorf("order %d: got %v and %v, want %v", n, x, err, want)
			}
			// Other units for the later states leave X₁₁ as it is.
			exponents := []int{0, 20, -20, 10, -10, 25, -25}
			a.Apply(func(i, j int, v float64) float64 { return math.Ldexp(v, exponents[i]-exponents[j]) }, a)
			if x, err := DLyap(a, q); err != nil || math.Abs(x.At(0, 0)/want-1) > 1e-10 {
				t.Errorf("order %d in unlike units: got %v and %v, want %v", n, x, err, want)
			}
		}
	})
}

func TestDLyapRefusesAnUnstableA(t *testing.T) {
	for says, a := range map[string]*mat.Dense{"mode at -1.5 ": square(0.5, 1, 0, -1.5), "mode at 1 ": square(1, 1, 0, 1)} {
		if _, err := DLyap(a, eye(2)); !errors.Is(err, ErrNoSolution) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestLyapunovRefusesAnotherSize(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, size := range []int{1, 3, 4, 9} {
			func() {
				defer func() {
					if cause := recover(); cause != mat.ErrShape {
						t.Errorf("X and Q of size %d: got %v", size, cause)
					}
				}()
				NewLyapunov(2).Solve(New(size, size), From(square(0.5, 0, 0, 0.5)), From(eye(size)))
			}()
		}
	})
}

func TestDLyapTakesAnySquareQ(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range []int{2, 3, 5, 9} {
			for _, decay := range []float64{0.5, 1e-5} {
				var turn mat.Dense
				var qr mat.QR
				qr.Factorize(normalMatrix(random, n, n, 1))
				qr.QTo(&turn)
				turn.Scale(1-decay, &turn)
				general := normalMatrix(random, n, n, 1)
				for _, q := range []*mat.Dense{general, sum(general, -1, general.T())} {
					// (I − A⊗A) vec X = vec Q
					var both, want mat.Dense
					both.Kronecker(&turn, &turn)
					if err := want.Solve(sum(eye(n*n), -1, &both), column(q.RawMatrix().Data...)); err != nil {
						t.Fatal(err)
					}
					x := make([]float64, 9*n*n)
					err := DLyapStack(t.Context(), x, StackOf(&turn), Stack{n, n, slices.Repeat(q.RawMatrix().Data, 9)}, 1)
					if err != nil || !(distance(column(x[:n*n]...), &want) <= 1e-9) {
						t.Errorf("%d states, decay %g: got the error %v, and X off by %.2g", n, decay, err, distance(column(x[:n*n]...), &want))
					}
				}
			}
		}
	})
}
