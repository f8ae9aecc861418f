package fastmat

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func stackOf(matrices []*mat.Dense) Stack {
	s := Stack{}
	s.Rows, s.Cols = matrices[0].Dims()
	for _, m := range matrices {
		s.Data = append(s.Data, m.RawMatrix().Data...)
	}
	return s
}

func TestStacksMatchSingleSolves(t *testing.T) {
	const count = 301
	simdtest.EachSet(t, func(t *testing.T) {
		for n := 1; n <= simd.LargestByLane+1; n++ {
			rng, m := rand.New(rand.NewPCG(8, uint64(n))), 1+n/3
			shared := randomProblem(rng, n, m, true)
			var as, bs, qs []*mat.Dense
			for range count {
				as, bs, qs = append(as, withRadius(rng, n, 0.9)), append(bs, randomDense(rng, n, m)), append(qs, sum(shared.q, rng.Float64(), eye(n)))
			}
			// One has no solution, one is not finite, and one needs refining.
			as[3], bs[3] = sum(as[3], 3, eye(n)), mat.NewDense(n, m, nil)
			qs[17].Set(0, 0, math.NaN())
			as[40], bs[40] = sum(mat.NewDense(n, n, nil), 1-1e-7, eye(n)), mat.NewDense(n, m, nil)
			a, b, q, r, s := stackOf(as), stackOf(bs), stackOf(qs), StackOf(shared.r), StackOf(shared.s)

			check := func(name string, size int, stack func(out []float64, workers int) error, single func(i int) (*mat.Dense, error)) {
				out, again := make([]float64, count*size*n), make([]float64, count*size*n)
				var failed *StackError
				if err := stack(out, 1); !errors.As(err, &failed) || len(failed.Failures) != 2 || failed.Failures[0].Index != 3 || !errors.Is(failed.Failures[1].Err, ErrInput) {
					t.Fatalf("%s at size %d: got %v", name, n, err)
				}
				if stack(again, 3) == nil || !slices.EqualFunc(out, again, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) }) {
					t.Fatalf("%s at size %d depends on the workers", name, n)
				}
				for i := range count {
					got := mat.NewDense(size, n, out[i*size*n:][:size*n])
					if want, err := single(i); err != nil && !math.IsNaN(got.At(0, 0)) || err == nil && !(distance(got, want) < 1e-11) {
						t.Fatalf("%s at size %d differs at index %d", name, n, i)
					}
				}
			}
			j := riccatiJob(a, b, q, r, s, "N")
			j.count, j.x, j.k = count, make([]float64, count*n*n), make([]float64, count*m*n)
			if alone := j.solveRange(0, count).alone; hasLaneKernel(n, m) && alone > count/10 {
				t.Errorf("at size %d, %d problems were solved outside the lanes", n, alone)
			}
			check("DARE", n,
				func(x []float64, workers int) error { return DAREStack(t.Context(), x, a, b, q, r, s, workers) },
				func(i int) (*mat.Dense, error) { return DARE(as[i], bs[i], qs[i], shared.r, shared.s) })
			check("DLQR", m,
				func(k []float64, workers int) error {
					return DLQRStack(t.Context(), k, make([]float64, count*n*n), a, b, q, r, s, workers)
				},
				func(i int) (*mat.Dense, error) {
					k, _, err := DLQR(as[i], bs[i], qs[i], shared.r, shared.s)
					return k, err
				})
			check("DLyap", n,
				func(x []float64, workers int) error { return DLyapStack(t.Context(), x, a, q, workers) },
				func(i int) (*mat.Dense, error) { return DLyap(as[i], qs[i]) })
		}
	})
}

func TestStacksRefuseUnequalLengthsAndStopWhenCancelled(t *testing.T) {
	many := Stack{1, 1, make([]float64, 10_000)}
	if err := DLyapStack(t.Context(), many.Data, many, Stack{1, 1, []float64{1, 2}}, 0); !errors.Is(err, ErrInput) {
		t.Errorf("unequal stacks gave %v", err)
	}
	if err := DLyapStack(t.Context(), nil, Stack{2, 2, nil}, StackOf(eye(2)), 0); err != nil {
		t.Errorf("an empty stack gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := DLyapStack(ctx, make([]float64, 10_000), many, many, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
}

func TestOnlyBadProblemsLeaveTheirLanes(t *testing.T) {
	const count = 3 * BundleSize
	unreached := func(pole float64) func(a, b, q *mat.Dense) {
		return func(a, b, _ *mat.Dense) {
			a.Scale(pole, eye(a.RawMatrix().Rows))
			b.Zero()
		}
	}
	faults := []func(a, b, q *mat.Dense){
		unreached(4), unreached(1.001), unreached(1), unreached(1 - 1e-7),
		func(a, _, _ *mat.Dense) { a.Set(0, 0, math.Inf(1)) },
		func(_, _, q *mat.Dense) { q.Set(0, 0, math.NaN()) },
		func(a, b, q *mat.Dense) { unreached(2)(a, b, q); q.Zero() },
		func(_, _, q *mat.Dense) { q.Set(0, 1, 0.5) },
	}
	simdtest.EachSet(t, func(t *testing.T) {
		if simd.Active == simd.Generic {
			t.Skip("the twins solve each problem alone")
		}
		for n := 2; n <= 6; n++ {
			// Each fault by itself, then several in a bundle, then none.
			cases := [][]int{{0, 2, 3, 5, 7}, {}}
			for fault := range faults {
				cases = append(cases, []int{fault})
			}
			for _, bad := range cases {
				rng, m := rand.New(rand.NewPCG(9, uint64(n))), 1+n/4
				var as, bs, qs []*mat.Dense
				for range count {
					as, bs, qs = append(as, withRadius(rng, n, 0.7)), append(bs, randomDense(rng, n, m)), append(qs, eye(n))
				}
				for _, fault := range bad {
					faults[fault](as[BundleSize+fault], bs[BundleSize+fault], qs[BundleSize+fault])
				}
				a, b, q := stackOf(as), stackOf(bs), stackOf(qs)
				for name, j := range map[string]job{"Riccati": riccatiJob(a, b, q, StackOf(eye(m)), Stack{}, "S"), "Lyapunov": lyapunovJob(a, q)} {
					j.count, j.x = count, make([]float64, count*n*n)
					if alone := j.solveRange(0, count).alone; alone != len(bad) {
						t.Errorf("%s at size %d, with faults %v: %d problems were solved alone", name, n, bad, alone)
					}
				}
			}
		}
	})
}
