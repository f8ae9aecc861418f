package fastmat

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func normalMatrix(random *rand.Rand, rows, cols int, deviation float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return deviation * random.NormFloat64() }, m)
	return m
}

// finiteHorizonGain iterates the Riccati recursion from zero, with gonum alone.
func (p problem) finiteHorizonGain(steps int) *mat.Dense {
	n, _ := p.a.Dims()
	x, k := mat.NewDense(n, n, nil), new(mat.Dense)
	for range steps {
		_ = k.Solve(sum(p.r, 1, dense.Product(p.b.T(), x, p.b)), dense.Product(p.b.T(), x, p.a))
		closed := sum(p.a, -1, dense.Product(p.b, k))
		x = sum(sum(p.q, 1, dense.Product(k.T(), p.r, k)), 1, dense.Product(closed.T(), x, closed))
	}
	return k
}

// drifting returns a cart that drives further, costless states, whose own dynamics are given.
func drifting(random *rand.Rand, costless *mat.Dense) problem {
	k, _ := costless.Dims()
	p := problem{a: mat.NewDense(2+k, 2+k, nil), b: normalMatrix(random, 2+k, 1, 0.1), q: mat.NewDense(2+k, 2+k, nil), r: square(1)}
	p.a.Copy(square(1, 0.1, 0, 1))
	p.a.Slice(2, 2+k, 0, 2).(*mat.Dense).Copy(normalMatrix(random, k, 2, 0.1))
	p.a.Slice(2, 2+k, 2, 2+k).(*mat.Dense).Copy(costless)
	p.b.Set(1, 0, 0.5)
	p.q.Copy(eye(2))
	return p
}

func TestFreeModesSurviveErrorsInA(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sin, cos := math.Sincos(0.7)
	for name, costless := range map[string]*mat.Dense{
		"a constant": square(1), "alternating": square(-1), "two constants": eye(2),
		"a chain of two": square(1, 0.1, 0, 1), "a chain of three": square(1, 0.01, 0, 0, 1, 0.01, 0, 0, 1),
		"an oscillator":            square(cos, -sin, sin, cos),
		"a chain of oscillators":   square(cos, -sin, 0.1, 0, sin, cos, 0, 0.1, 0, 0, cos, -sin, 0, 0, sin, cos),
		"a chain split either way": square(1+1e-5, 1, 0, 1-1e-5),
		"just outside":             square(1 + 1e-8),
	} {
		k, _ := costless.Dims()
		for trial := range 12 {
			p := drifting(random, costless)
			want := p.finiteHorizonGain(500)
			if trial%2 == 1 {
				var qr mat.QR
				var turn mat.Dense
				qr.Factorize(normalMatrix(random, 2+k, 2+k, 1))
				qr.QTo(&turn)
				p.a, p.b, p.q, want = dense.Product(&turn, p.a, turn.T()), dense.Product(&turn, p.b), dense.Product(&turn, p.q, turn.T()), dense.Product(want, turn.T())
			}
			size := []float64{0, 1e-13, 1e-9}[trial%3]
			p.a.Add(p.a, normalMatrix(random, 2+k, 2+k, size))
			got, _, err := DLQR(p.a, p.b, p.q, p.r, nil)
			free, _ := FreeModes(p.a, p.b, p.q, p.r, nil)
			if err != nil || len(free) != k {
				t.Errorf("%s, trial %d: got %d free modes, and the error %v", name, trial, len(free), err)
			} else if !(distance(got, want) <= 1e-6) {
				t.Errorf("%s, trial %d: the gain is off by %.2g", name, trial, distance(got, want))
			}
		}
	}
}

func TestModesThatAreNotFree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, p := range map[string]problem{
		"outside the circle":              drifting(random, square(1+1e-5)),
		"inside the circle":               drifting(random, square(1-1e-5)),
		"a chain whose mean is outside":   drifting(random, square(1+1e-5, 1, 0, 1+1e-5)),
		"a chain whose mean is inside":    drifting(random, square(1-1e-5, 1, 0, 1-1e-5)),
		"a weight in tiny units":          {a: square(1, 1e8, 0, 1), b: column(0, 1e-4), q: square(1e-24, 0, 0, 1), r: square(1)},
		"a velocity in tiny units":        {a: square(1, 1e-16, 0, 1), b: column(0, 1e8), q: square(1, 0, 0, 0), r: square(1)},
		"a very short step":               {a: square(1, 1e-8, 0, 1), b: column(0, 1e-8), q: square(1, 0, 0, 0), r: square(1)},
		"a light weight beside a stiff":   {a: eye(2), b: square(1e-3, 0, 0, 1e-3), q: square(1e7+1, -1e7, -1e7, 1e7+1), r: eye(2)},
		"a light weight, all of the cost": {a: square(1), b: square(1), q: square(1e-20), r: square(1)},
	} {
		free, _ := FreeModes(p.a, p.b, p.q, p.r, p.s)
		x, err := p.dare()
		if err != nil || free != nil {
			t.Errorf("%s: got the free modes %v, and the error %v", name, free, err)
			continue
		}
		t.Run(name, func(t *testing.T) { p.verify(t, x, 1e-9) })
	}
}

func TestAFreeModeBesideAWeightInTinyUnits(t *testing.T) {
	p := problem{a: square(1, 1e8, 0, 0, 1, 0, 0, 1, 1), b: column(0, 0.1, 0), q: square(1e-18, 0, 0, 0, 1, 0, 0, 0, 0), r: square(1)}
	if free, err := FreeModes(p.a, p.b, p.q, p.r, nil); err != nil || len(free) != 1 || free[0].State != 2 {
		t.Errorf("got %v and %v, want the last state alone", free, err)
	}
}

// At a step of 0.1 ms the loop is slow, and the search by eigenvalues is the oracle.
func TestFreeStatesNeedNoEigenvalues(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range []int{4, 7, 12} {
			random := rand.New(rand.NewPCG(7, uint64(n)))
			p := problem{a: sum(eye(n), 1e-4, randomDense(random, n, n)), b: normalMatrix(random, n, n/2, 1e-4), q: eye(n), r: eye(n / 2)}
			p.q.Set(1, 1, 0)
			p.a.SetCol(1, normalMatrix(random, n, 1, 1e-14).RawMatrix().Data)
			p.a.Set(1, 1, 1)
			r, e, x, k := NewRiccati(n, n/2), equation{a: From(p.a), b: From(p.b), q: From(p.q), r: From(p.r)}, New(n, n), New(n/2, n)
			want := r.findFree(x, k, e)
			if err := r.solve(x, k, e.without(want.Directions)); err != nil {
				t.Fatal(err)
			}
			wantK := k.Dense()
			r.solvePlain(x, k, e)
			if got := r.solveWithFreeStates(x, k, e); !reflect.DeepEqual(got.Directions, want.Directions) || !(distance(k, wantK) < 1e-10) {
				t.Errorf("size %d: got %v, with a gain that is off by %.2g", n, got.Directions, distance(k, wantK))
			}
		}
	})
}

func TestStacksTellWhichProblemsHaveFreeModes(t *testing.T) {
	const count = 40
	a, one := Stack{1, 1, slices.Repeat([]float64{0.5}, count)}, Stack{1, 1, []float64{1}}
	a.Data[3], a.Data[29] = 1, -1
	x := make([]float64, count)
	free, err := RiccatiStack(t.Context(), nil, x, a, one, Stack{1, 1, []float64{0}}, one, Stack{}, 0)
	if err != nil || len(free) != 2 || free[0].Problem != 3 || free[1].Problem != 29 || free[1].Pole != -1 || slices.Max(x) != 0 {
		t.Errorf("got %v, %v and %v", x, free, err)
	}
}

func TestAKeptSolverRefusesFreeModes(t *testing.T) {
	one := From(square(1))
	err := NewRiccati(1, 1).Solve(New(1, 1), New(1, 1), one, one, New(1, 1), one, nil)
	if mode, ok := errors.AsType[*ModeError](err); !ok || mode.Unreached {
		t.Errorf("got %v", err)
	}
}

func TestExtremeEntriesGetAnAnswerOrAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	extreme := func(rows, cols int) *mat.Dense {
		sizes := []float64{0, 0, 1, 1, -1, 0.1, 1e150, -1e150, 1e308, 1e-150, 1e-308}
		m := mat.NewDense(rows, cols, nil)
		m.Apply(func(int, int, float64) float64 { return sizes[random.IntN(len(sizes))] }, m)
		return m
	}
	problems := []problem{{a: square(1e308, 1e308, 1e308, 1e308), b: column(0, 0.1), q: eye(2), r: square(1)}}
	for range 3000 {
		n := 2 + random.IntN(3)
		p := problem{a: extreme(n, n), b: extreme(n, 1), q: eye(n), r: square(1)}
		p.q.Set(0, 0, math.Abs(extreme(1, 1).At(0, 0)))
		problems = append(problems, p)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, p := range problems {
			for _, solve := range []func() (*mat.Dense, error){p.dare, func() (*mat.Dense, error) { return DLyap(p.a, p.q) }} {
				if x, err := solve(); !errors.Is(err, ErrNoSolution) && (err != nil || !check.IsFinite(From(x).MaxAbs())) {
					t.Errorf("A = %v: got %v and %v", p.a.RawMatrix().Data, x, err)
				}
			}
		}
	}()
	select {
	case <-done:
	case <-time.After(5 * time.Minute):
		t.Fatal("a solve never returned")
	}
}

// A − I is all but singular in these units, though the nearest pole is far from 1.
func TestBadUnitsMakeNoFreeMode(t *testing.T) {
	a := square(0.619, 4.51e-10, -2.02e-12, -8.4e8, -0.241, -0.0118, -1.29e10, 68, -0.909)
	b, q := mat.NewDense(3, 1, []float64{1.09e-6, -366, 7.46e4}), square(2.76e11, 0, 0, 0, 1.05e-6, 0, 0, 0, 1.35e-10)
	cross := mat.NewDense(3, 1, []float64{-0.0257, -0.0188, 0.0494})
	if modes, err := FreeModes(a, b, q, square(1.45), cross); modes != nil || err != nil {
		t.Errorf("got the modes %v and the error %v", modes, err)
	}
	if k, _, err := DLQR(a, b, q, square(1.45), cross); !errors.Is(err, ErrNoSolution) {
		t.Errorf("got the gain %v and the error %v", k, err)
	}
}

// The equation has no solution. In these units a direction seems free, and the gain that ignores it leaves a pole at 1.02.
func TestAFreeModeMustLeaveNoUnstablePole(t *testing.T) {
	a := square(-0.0915, 4.59, -2.28e-9, 0.151, -0.458, 2.69e-10, 1.36e8, 6.11e7, 0.697)
	b, q := mat.NewDense(3, 1, []float64{6.95e-5, 4.27e-6, -4.03e4}), square(4.43e8, 0, 0, 0, 4.99e10, 0, 0, 0, 1.45e-9)
	if k, _, err := DLQR(a, b, q, square(0.747), mat.NewDense(3, 1, []float64{-0.0614, -0.0855, 0.0042})); !errors.Is(err, ErrNoSolution) {
		t.Errorf("got the gain %v and the error %v", k, err)
	}
}

// Negating A leaves X as it is, but moves slow poles from 1 to −1.
func TestSlowPolesAtMinusOneAreNoMoreFreeThanAtOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for trial := range 50 {
		const n, step = 3, 1e-3
		a, b, q, units := randomDense(rng, n, n), randomDense(rng, n, 1), eye(n), [n]float64{1, math.Pow(10, -20*rng.Float64()), 1e-20}
		a.Apply(func(i, j int, v float64) float64 { return q.At(i, j) + step*v*units[j]/units[i] }, a)
		b.Apply(func(i, _ int, v float64) float64 { return step * v / units[i] }, b)
		q.Apply(func(i, j int, v float64) float64 { return v * units[i] * units[j] }, q)
		want, err := DARE(a, b, q, eye(1), nil)
		a.Scale(-1, a)
		got, negatedErr := DARE(a, b, q, eye(1), nil)
		if err != nil || negatedErr != nil || !(distance(got, want) < 1e-9) {
			t.Errorf("trial %d gives %v and %v, for %v and %v", trial, got, negatedErr, want, err)
		}
	}
}
