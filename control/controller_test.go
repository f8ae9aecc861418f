package control

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func normals(random *rand.Rand, count int) []float64 {
	v := make([]float64, count)
	for i := range v {
		v[i] = random.NormFloat64()
	}
	return v
}

func randomPolicy(random *rand.Rand, n, m int) *Policy {
	matrix := func(r, c int) *mat.Dense { return mat.NewDense(r, c, normals(random, r*c)) }
	p := &Policy{K1: matrix(m, n), L1: matrix(m, n), K2: matrix(2, n), L2: matrix(2, n), Dt: random.Float64()}
	p.Setpoint = Setpoint{normals(random, n), normals(random, m), slices.Repeat([]float64{-2}, m), slices.Repeat([]float64{3}, m)}
	p.Clamp(p.URef)
	p.UMax[0] = math.Inf(1)
	p.Plant = &Plant{A: matrix(n, n), ABar: matrix(n, n), B1: matrix(n, m), B2: matrix(n, 2)}
	return p
}

// pull is K(x − x̄) + L(x̄ − x_ref), by gonum.
func pull(k, l *mat.Dense, x, xbar, xRef []float64) []float64 {
	var own, common mat.VecDense
	own.MulVec(k, mat.NewVecDense(len(x), floats.SubTo(make([]float64, len(x)), x, xbar)))
	common.MulVec(l, mat.NewVecDense(len(x), floats.SubTo(make([]float64, len(x)), xbar, xRef)))
	own.AddVec(&own, &common)
	return own.RawVector().Data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBothPlayersFollowTheLaw(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		n, m, agents := 1+random.IntN(14), 1+random.IntN(6), 1+random.IntN(40)
		p, x, xbar := randomPolicy(random, n, m), normals(random, n*agents), make([]float64, n)
		for row := range slices.Chunk(x, n) {
			floats.AddScaled(xbar, 1/float64(agents), row)
		}
		var want1, want2 []float64
		clamped := false
		for row := range slices.Chunk(x, n) {
			for i, v := range pull(p.K1, p.L1, row, xbar, p.XRef) {
				free := p.URef[i] - v
				want1 = append(want1, min(max(free, p.UMin[i]), p.UMax[i]))
				clamped = clamped || want1[len(want1)-1] != free
			}
			want2 = append(want2, pull(p.K2, p.L2, row, xbar, p.XRef)...)
		}
		one, u1, u2, lone := must(NewController(p)), make([]float64, m*agents), make([]float64, 2*agents), make([]float64, m)
		if err := errors.Join(one.Step(lone, x[:n], xbar), one.StepAll(u1, x), must(NewAdversary(p)).StepAround(u2, x, xbar)); err != nil {
			t.Fatal(err)
		}
		if !floats.EqualApprox(u1, want1, 1e-12) || !floats.EqualApprox(u2, want2, 1e-12) || !floats.EqualApprox(lone, want1[:m], 1e-12) || one.Clamped() != clamped {
			t.Fatalf("%d states, %d inputs, %d agents: got %v, %v; want %v, %v", n, m, agents, u1, u2, want1, want2)
		}
	}
}

func scalarPolicy(k, l float64) *Policy {
	return &Policy{K1: mat.NewDense(1, 1, []float64{k}), L1: mat.NewDense(1, 1, []float64{l})}
}

func TestSmallSpreadAboutLargeMeanKeepsItsDigits(t *testing.T) {
	u := make([]float64, 2)
	if err := must(NewController(scalarPolicy(0.1, 0))).StepAll(u, []float64{1e15 + 1, 1e15 - 1}); err != nil || u[0] != -0.1 || u[1] != 0.1 {
		t.Error(u, err)
	}
}

func TestReferenceMovesAndReturns(t *testing.T) {
	p := scalarPolicy(1, 2)
	p.XRef, p.URef = []float64{1}, []float64{10}
	c, u, x := must(NewController(p)), []float64{0}, []float64{3}
	for _, step := range []struct {
		xRef, uRef []float64
		want       float64
		refused    bool
	}{{[]float64{3}, nil, 10, false}, {[]float64{math.NaN()}, nil, 10, true}, {nil, []float64{0}, -4, false}, {nil, nil, 6, false}} {
		if err := c.SetReference(step.xRef, step.uRef); (err != nil) != step.refused || c.Step(u, x, x) != nil || u[0] != step.want {
			t.Errorf("%+v: got %v, %v", step, u, err)
		}
	}
}

func TestBadStatesNeverGiveAnInput(t *testing.T) {
	p := scalarPolicy(10, 0)
	p.Setpoint = Setpoint{URef: []float64{1}, UMin: []float64{-1}, UMax: []float64{1}}
	c, u, zero := must(NewController(p)), []float64{7, 7}, []float64{0}
	expect := func(err error, want string, after float64) {
		t.Helper()
		if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) || u[0] != after {
			t.Errorf("got %v and %v, want %q and %v", err, u, want, after)
		}
		u[0] = 7
	}
	expect(c.Step(u[:1], []float64{math.Inf(1)}, zero), "x is not finite: entry 1 is +Inf", 1)
	expect(c.Step(u[:1], zero, []float64{math.NaN()}), "xbar is not finite", 1)
	expect(c.Step(u[:1], []float64{1e308}, zero), "overflows", 1)
	expect(c.StepAll(u, []float64{0, math.NaN()}), "row 2, column 1 is NaN", 1)
	expect(c.Step(u, zero, zero), "u has 2 entries, but must have 1", 7)
	expect(c.Step(u[:1], zero, nil), "xbar has 0 entries", 7)
	expect(c.StepAll(u, nil), "x has 0 entries", 7)
	expect(c.StepAll(u, u), "shares memory", 7)
}

func TestStepsDoNotAllocate(t *testing.T) {
	c, x := must(NewController(randomPolicy(rand.New(rand.NewPCG(1, 2)), 5, 3))), make([]float64, 500)
	allocations := testing.AllocsPerRun(10, func() {
		var u [300]float64
		if c.SetReference(x[:5], nil) != nil || c.Step(u[:3], x[:5], x[:5]) != nil || c.StepAll(u[:], x) != nil {
			t.Fail()
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkStep(b *testing.B) {
	c, x, u := must(NewController(randomPolicy(rand.New(rand.NewPCG(1, 2)), 12, 4))), make([]float64, 24), make([]float64, 4)
	for b.Loop() {
		_ = c.Step(u, x[:12], x[12:])
	}
}
