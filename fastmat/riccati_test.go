package fastmat

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func rows(values ...[]float64) *mat.Dense {
	if len(values) == 0 {
		return nil
	}
	return mat.NewDense(len(values), len(values[0]), slices.Concat(values...))
}

func square(values ...float64) *mat.Dense {
	n := int(math.Sqrt(float64(len(values))))
	return mat.NewDense(n, n, values)
}

func column(values ...float64) *mat.Dense { return mat.NewDense(len(values), 1, values) }

func sum(a mat.Matrix, alpha float64, b mat.Matrix) *mat.Dense {
	var result mat.Dense
	result.Scale(alpha, b)
	result.Add(a, &result)
	return &result
}

func distance(got, want mat.Matrix) float64 {
	return mat.Norm(sum(got, -1, want), 2) / max(mat.Norm(want, 2), math.SmallestNonzeroFloat64)
}

// A problem is a Riccati equation on gonum's matrices.
type problem struct{ a, b, q, r, s *mat.Dense }

func (p problem) dare() (*mat.Dense, error) { return DARE(p.a, p.b, p.q, p.r, p.s) }

// verify checks with gonum alone that x solves the equation and stabilises.
func (p problem) verify(t *testing.T, x *mat.Dense, tolerance float64) {
	t.Helper()
	slope := dense.Product(p.b.T(), x, p.a)
	if p.s != nil {
		slope.Add(slope, p.s.T())
	}
	var k mat.Dense
	if err := k.Solve(sum(p.r, 1, dense.Product(p.b.T(), x, p.b)), slope); err != nil {
		t.Fatal(err)
	}
	carried := dense.Product(p.a.T(), x, p.a)
	residual := sum(sum(sum(p.q, 1, carried), -1, dense.Product(slope.T(), &k)), -1, x)
	if size := mat.Norm(residual, 2) / (mat.Norm(x, 2) + mat.Norm(carried, 2) + mat.Norm(p.q, 2)); !(size <= tolerance) {
		t.Fatalf("the residual is %.2g", size)
	}
	if pole := radius(sum(p.a, -1, dense.Product(p.b, &k))); !(pole < 1) {
		t.Fatalf("a closed-loop pole has modulus %v", pole)
	}
	if !mat.Equal(x, x.T()) {
		t.Fatal("X is not symmetric")
	}
}

func randomProblem(rng *rand.Rand, n, m int, cross bool) problem {
	root := randomDense(rng, n+m, n+m)
	weights := sum(dense.Product(root.T(), root), 0.1, eye(n+m))
	part := func(i, k, j, l int) *mat.Dense { return mat.DenseCopyOf(weights.Slice(i, k, j, l)) }
	p := problem{a: withRadius(rng, n, 0.5+0.8*rng.Float64()), b: randomDense(rng, n, m), q: part(0, n, 0, n), r: part(n, n+m, n, n+m)}
	if cross {
		p.s = part(0, n, n, n+m)
	}
	return p
}

func TestDARESolvesRandomProblems(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range simdtest.Sizes() {
			rng := rand.New(rand.NewPCG(2, uint64(n)))
			p := randomProblem(rng, n, 1+n/4+rng.IntN(4), n%2 == 0)
			x, err := p.dare()
			if err != nil {
				t.Fatal(n, err)
			}
			p.verify(t, x, 1e-12)
		}
	})
}

func TestDAREOnEachKindOfHardProblem(t *testing.T) {
	one, golden := square(1), (1+math.Sqrt(5))/2
	const tiny = 1e-7
	for name, c := range map[string]struct {
		problem
		x *mat.Dense
	}{
		"zero A":                   {problem{a: square(0), b: one, q: square(3), r: one}, square(3)},
		"zero R":                   {problem{a: square(5), b: one, q: square(2), r: square(0)}, square(2)},
		"singular R":               {problem{a: square(1, 0, 0, 3), b: eye(2), q: eye(2), r: square(1, 0, 0, 0)}, square(golden, 0, 0, 1)},
		"negative weights":         {problem{a: one, b: one, q: square(-1), r: square(-1)}, square(-golden)},
		"no cost at all":           {problem{a: square(0.5), b: one, q: square(0), r: one}, square(0)},
		"costless unstable mode":   {problem{a: square(3, 0, 0, 1), b: eye(2), q: square(0, 0, 0, 1), r: eye(2)}, square(8, 0, 0, golden)},
		"costless stable mode":     {problem{a: square(0.5, 0, 0, 3), b: column(1, 1), q: square(0, 0, 0, 0), r: one}, square(0, 0, 0, 8)},
		"stable mode out of reach": {problem{a: square(0.5, 0, 0, 1), b: column(0, 1), q: square(3, 0, 0, 1), r: one}, square(4, 0, 0, golden)},
		"cross term":               {problem{a: square(3), b: one, q: square(5), r: one, s: square(2)}, square(golden)},
		"pole near the circle":     {problem{a: one, b: square(tiny), q: one, r: one}, square(0.5 + math.Sqrt(0.25+1/(tiny*tiny)))},
		"huge weights":             {problem{a: one, b: one, q: square(1e200), r: square(1e200)}, square(golden * 1e200)},
		"minute weights":           {problem{a: square(3), b: one, q: square(0), r: square(1e-200)}, square(8e-200)},
		"weights far apart":        {problem{a: square(0, 0, 1e-9, 0), b: column(0, 0), q: square(1, 0, 0, 1e18), r: one}, square(2, 0, 0, 1e18)},
	} {
		t.Run(name, func(t *testing.T) {
			simdtest.EachSet(t, func(t *testing.T) {
				x, err := c.dare()
				if err != nil {
					t.Fatal(err)
				}
				for i, want := range c.x.RawMatrix().Data {
					if got := x.RawMatrix().Data[i]; !(math.Abs(got-want) <= 1e-13*math.Abs(want) || want == 0 && math.Abs(got) < 1e-20) {
						t.Fatalf("entry %d is %v, want %v", i, got, want)
					}
				}
			})
		})
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	one, turn := square(1), square(0.8, -0.9, 0.9, 0.8)
	for _, c := range []struct {
		problem
		kind error
		says string
	}{
		{problem{a: square(0.5, 1, 0, 1.04), b: column(1, 0), q: eye(2), r: one}, ErrNoSolution, "mode at 1.04 (mostly state 2) is not reached"},
		{problem{a: turn, b: column(0, 0), q: eye(2), r: one}, ErrNoSolution, "mode at 0.8±0.9i"},
		{problem{a: square(2, 0, 0, 2), b: column(1, 3), q: eye(2), r: one}, ErrNoSolution, "mode at 2 "},
		{problem{a: square(1, 1, 0, 1), b: column(1, 0), q: eye(2), r: one}, ErrNoSolution, "mode at 1 (mostly state 2) is not reached"},
		{problem{a: one, b: rows([]float64{1, 0}), q: one, r: square(1, 0, 0, 0)}, ErrNoSolution, "no effect (B) and no cost (R)"},
		{problem{a: square(2), b: one, q: one, r: one, s: one}, ErrNoSolution, "keeps a pole at 1,"},
		{problem{a: one, b: one, q: one, r: square(-1)}, ErrNoSolution, "no real root"},
		{problem{a: square(1e200), b: one, q: one, r: one}, ErrNoSolution, "float64"},
		{problem{a: square(1, 0, math.NaN(), 1), b: eye(2), q: eye(2), r: eye(2)}, ErrInput, "A is not finite: row 2, column 1"},
		{problem{a: square(0.5), b: one, q: one, r: square(math.Inf(1))}, ErrInput, "R is not finite"},
		{problem{a: turn, b: eye(2), q: square(1, 0.1, 0, 1), r: eye(2)}, ErrInput, "Q is not symmetric"},
		{problem{a: turn, b: one, q: eye(2), r: one}, ErrInput, "B has 1 rows, but A has 2"},
		{problem{a: turn, b: eye(2), q: eye(2), r: one}, ErrInput, "R is 1×1, but B is 2×2"},
		{problem{a: column(1, 2), b: one, q: one, r: one}, ErrInput, "A must be square"},
		{problem{a: one, q: one, r: one}, ErrInput, "B is empty"},
		{problem{a: eye(513), b: one, q: one, r: one}, ErrInput, "limit is 512"},
	} {
		simdtest.EachSet(t, func(t *testing.T) {
			if x, err := c.dare(); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v and %v, want an error with %q", x, err, c.says)
			}
		})
	}
}

func TestAsymmetryAtRoundOffIsAccepted(t *testing.T) {
	p := problem{a: square(1, 0.1, 0, 1), b: column(0, 1), q: square(2, 1, math.Nextafter(1, 2), 2), r: square(1)}
	x, err := p.dare()
	if err != nil {
		t.Fatal(err)
	}
	p.verify(t, x, 1e-14)
}

func TestDLQRGivesOnlyMinimisers(t *testing.T) {
	one := square(1)
	k, _, err := DLQR(one, one, one, one, nil)
	if err != nil || math.Abs(k.At(0, 0)-(math.Sqrt(5)-1)/2) > 1e-15 {
		t.Errorf("got %v and %v", k, err)
	}
	if _, _, err := DLQR(one, one, square(-1), square(-1), nil); !errors.Is(err, ErrNoSolution) {
		t.Errorf("a maximiser gave %v", err)
	}
	for seed := range uint64(200) {
		// Three free inputs on two states leave the gain open.
		rng := rand.New(rand.NewPCG(10, seed))
		if _, _, err := DLQR(randomDense(rng, 2, 2), randomDense(rng, 2, 3), eye(2), mat.NewDense(3, 3, nil), nil); !errors.Is(err, ErrNoSolution) {
			t.Fatalf("seed %d: a singular R + B'XB gave %v", seed, err)
		}
	}
}

func randomUnits(rng *rand.Rand, n int, orders float64) (units, inverse *mat.Dense) {
	units, inverse = mat.NewDense(n, n, nil), mat.NewDense(n, n, nil)
	for i := range n {
		units.Set(i, i, math.Pow(10, orders*(rng.Float64()-0.5)))
		inverse.Set(i, i, 1/units.At(i, i))
	}
	return units, inverse
}

// awkward turns a problem into one of the kinds that plain doubling cannot solve.
func (p problem) awkward(rng *rand.Rand, kind int) {
	n, m := p.b.Dims()
	switch kind {
	case 1: // few weighted outputs
		c := randomDense(rng, 1, n)
		p.q.Copy(dense.Product(c.T(), c))
	case 2:
		p.q.Zero()
	case 3:
		if m <= n {
			p.r.Zero()
		}
	case 4: // an unstable mode that is barely reached
		for j := range n {
			p.a.Set(0, j, 0)
		}
		p.a.Set(0, 0, 1.2)
		for j := range m {
			p.b.Set(0, j, 1e-5*p.b.At(0, j))
		}
	case 5: // slow poles
		p.a.Copy(sum(eye(n), 1e-5, p.a))
		p.b.Scale(1e-5, p.b)
	}
}

func TestUnitsChangeNoAnswer(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for seed := range uint64(600) {
			rng := rand.New(rand.NewPCG(3, seed))
			n := 1 + rng.IntN(10)
			m := 1 + n/4 + rng.IntN(3)
			p := randomProblem(rng, n, m, seed%6 == 0)
			p.awkward(rng, int(seed%6))
			want, err := p.dare()
			if err != nil {
				t.Fatal(seed, err)
			}
			if mat.Norm(want, 2) == 0 {
				continue
			}
			p.verify(t, want, 1e-9)

			states, back := randomUnits(rng, n, 12)
			inputs, _ := randomUnits(rng, m, 12)
			price := math.Pow(10, 40*(rng.Float64()-0.5))
			priced := func(factors ...mat.Matrix) *mat.Dense {
				weight := dense.Product(factors...)
				weight.Scale(price, weight)
				return weight
			}
			scaled := problem{a: dense.Product(back, p.a, states), b: dense.Product(back, p.b, inputs), q: priced(states, p.q, states), r: priced(inputs, p.r, inputs)}
			if p.s != nil {
				scaled.s = priced(states, p.s, inputs)
			}
			x, err := scaled.dare()
			if err != nil {
				t.Fatal(seed, err)
			}
			x.Scale(1/price, dense.Product(back, x, back))
			if d := distance(x, want); !(d < 1e-9) {
				t.Fatalf("seed %d: X moved by %.2g", seed, d)
			}
		}
	})
}

func TestRiccatiSolveDoesNotAllocate(t *testing.T) {
	for kind, n := range []int{3, 7, 12, 40} {
		rng := rand.New(rand.NewPCG(4, 0))
		p := randomProblem(rng, n, n/2, true)
		p.s.Zero()
		p.awkward(rng, kind)
		solver, x, k := NewRiccati(n, n/2), New(n, n), New(n/2, n)
		a, b, q, r, s := From(p.a), From(p.b), From(p.q), From(p.r), From(p.s)
		if count := testing.AllocsPerRun(3, func() {
			if err := solver.Solve(x, k, a, b, q, r, s); err != nil {
				t.Fatal(err)
			}
		}); count != 0 {
			t.Errorf("%v allocations at %d states", count, n)
		}
	}
}

// TestOutsideCases runs the published and reported problems in the folder that MFLQ_CASES names.
func TestOutsideCases(t *testing.T) {
	folder := os.Getenv("MFLQ_CASES")
	if folder == "" {
		t.Skip("MFLQ_CASES is not set")
	}
	text, err := os.ReadFile(filepath.Join(folder, "riccati.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name, Expect     string
		A, B, Q, R, S, X [][]float64
		Maximisers       int `json:"maximiser_inputs"`
	}
	if err := json.Unmarshal(text, &cases); err != nil {
		t.Fatal(err)
	}
	simdtest.EachSet(t, func(t *testing.T) {
		for _, c := range cases {
			x, err := DARE(rows(c.A...), rows(c.B...), rows(c.Q...), rows(c.R...), rows(c.S...))
			switch {
			case c.Expect == "solve" && err != nil:
				t.Errorf("%s: %v", c.Name, err)
			case c.Expect == "solve" && !(distance(x, rows(c.X...)) <= 1e-11):
				t.Errorf("%s: X is off by %.2g", c.Name, distance(x, rows(c.X...)))
			case c.Expect == "refuse" && c.Maximisers == 0 && err == nil: // games are the game solver's to refuse
				t.Errorf("%s: solved, but must be refused", c.Name)
			case err != nil:
				t.Logf("%s: %v", c.Name, err)
			}
		}
	})
}

// No change of units helps when the weak direction is a mix of the states.
func TestBarelyReachedModeInAnyBasis(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for seed := range uint64(20) {
			rng := rand.New(rand.NewPCG(9, seed))
			p := randomProblem(rng, 4, 2, false)
			p.awkward(rng, 4)
			want, err := p.dare()
			if err != nil {
				t.Fatal(seed, err)
			}
			var qr mat.QR
			var u mat.Dense
			qr.Factorize(randomDense(rng, 4, 4))
			qr.QTo(&u)
			x, err := DARE(dense.Product(&u, p.a, u.T()), dense.Product(&u, p.b), dense.Product(&u, p.q, u.T()), p.r, nil)
			if err != nil {
				t.Fatal(seed, err)
			}
			if d := distance(dense.Product(u.T(), x, &u), want); !(d < 1e-8) {
				t.Fatalf("seed %d: X moved by %.2g", seed, d)
			}
		}
	})
}
