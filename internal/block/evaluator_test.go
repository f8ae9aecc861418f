package block

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// easyBlock returns a block and gains that are admissible, with both H firmly definite.
func easyBlock(g *simdtest.Guards, n, m1, m2 int, crossed bool) (*Block, Gains) {
	random := func(rows, cols int, size float64) *fastmat.Matrix {
		m := fastmat.New(rows, cols)
		for e := range rows * cols {
			m.Set(e/cols, e%cols, size*(2*g.Float64()-1)/math.Sqrt(float64(n)))
		}
		return m
	}
	weight := func(size int, diagonal float64) *fastmat.Matrix {
		w := random(size, size, 0.1)
		w.Symmetrize()
		w.AddDiagonal(diagonal)
		return w
	}
	b := &Block{Gamma: 0.9, A: random(n, n, 0.6), Q: weight(n, 1), B: Gains{random(n, m1, 0.5), random(n, m2, 0.5)}, R: Gains{weight(m1, 1), weight(m2, 9)}}
	if crossed {
		b.S = Gains{random(n, m1, 0.1), random(n, m2, 0.1)}
	}
	b.Prepare()
	return b, Gains{random(m1, n, 0.1), random(m2, n, 0.1)}
}

func TestKernelsMatchTheProducts(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for shape := range 12 * 5 * 5 {
			n, m1, m2 := 1+shape/25, 1+shape/5%5, shape%5
			simdtest.Agree(t, fmt.Sprint(n, m1, m2), shape, func(g *simdtest.Guards) (all []float64) {
				first, _ := easyBlock(g, n, m1, m2, false)
				b, k := easyBlock(g, n, m1, m2, shape%2 == 0)
				e := NewEvaluator(first)
				e.Use(b)
				if !e.Evaluate(k) {
					t.Fatalf("%d×%d×%d is not admissible", n, m1, m2)
				}
				for _, p := range Players[:1+min(m2, 1)] {
					h, definite := e.H(p)
					o, reaction, ok := e.O(p)
					s := &e.sides[p]
					if traced := simd.Active != simd.Generic && n <= 8; !definite || !ok ||
						traced && max(m1, m2) <= 2 && (!s.fused || s.kernels.include == nil || m2 > 0 && s.kernels.react == nil ||
							n <= 6 && (s.kernels.vary == nil || (e.share == 1) == b.Crossed()) || n <= 6 && m2 > 0 && s.kernels.lead == nil) {
						t.Fatalf("%d×%d×%d: player %d was refused, or missed a kernel", n, m1, m2, p+1)
					}
					for _, result := range []*fastmat.Matrix{e.P, h, e.E(p), s.improved, o, reaction} {
						if copied := result.Dense(); copied != nil {
							all = append(all, copied.RawMatrix().Data...)
						}
					}
					all = append(all, e.Residual(p))
				}
				if m2 > 0 {
					length, ok := e.Lead(Player(shape / 2 % 2))
					if !ok {
						t.Fatalf("%d×%d×%d has no Newton step", n, m1, m2)
					}
					all = append(Flatten(all, [2]Gains{k, k}), length)
				}
				return all
			})
		}
	})
}

func TestKernelsLeaveDoubtfulCurvatureToTheProducts(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, c := range []struct {
			r        []float64
			definite bool
		}{
			{[]float64{1, 1, 1, 1 + 1e-9}, true}, {[]float64{1e-170, 0, 0, 1e-170}, true}, {[]float64{1e170, 0, 0, 1e170}, true},
			{[]float64{1, 1, 1, 1}, false}, {[]float64{-1, 0, 0, -1}, false}, {[]float64{1, 2, 2, 1}, false},
		} {
			b, k := easyBlock(simdtest.NewGuards(1), 3, 2, 0, false)
			b.B[Player1].Zero() // so H = R
			k[Player1].Zero()
			b.R[Player1].Load(mat.NewDense(2, 2, c.r))
			e := NewEvaluator(b)
			admissible := e.Evaluate(k)
			if _, definite := e.H(Player1); !admissible || definite != c.definite || e.sides[Player1].fused {
				t.Errorf("for H = %v, definite is %v and fused is %v", c.r, definite, e.sides[Player1].fused)
			}
		}
	})
}

func TestConcludeErrsByTheResidualSquared(t *testing.T) {
	for n := 2; n <= 12; n++ {
		b, k := easyBlock(simdtest.NewGuards(n), n, 2, 2, n%2 == 0)
		e, full := NewEvaluator(b), NewEvaluator(b)
		for e.Evaluate(k) && e.Residual(Player1) > 1e-3 {
			e.Improve(k[Player1], Player1)
		}
		bound := 10*math.Pow(e.Residual(Player1), 2) + 1e-14
		e.Conclude(Player1)
		full.Evaluate(k)
		for _, p := range Players {
			if !mat.EqualApprox(e.E(p), full.E(p), bound) {
				t.Errorf("at %d states, player %d's E is off by more than %g", n, p+1, bound)
			}
		}
		if e.Flaw() == nil || !mat.Equal(e.P, full.P) {
			t.Errorf("at %d states, the certificate did not evaluate the gains again", n)
		}
	}
}

func TestLeadIsNewtonsStepWithItsReaction(t *testing.T) {
	for shape := range 10 * 2 {
		n, p := 1+shape/2, Player(shape%2)
		b, k := easyBlock(simdtest.NewGuards(n), n, 2, 2, n%2 == 0)
		e, follower := NewEvaluator(b), fastmat.New(2, n)
		e.Evaluate(k)
		o, reaction, _ := e.O(p)
		var step mat.Dense
		if err := step.Solve(o, e.E(p)); err != nil {
			t.Fatal(err)
		}
		step.Scale(p.Sign(), &step)
		want := dense.Plus(k[p].Dense(), 1, &step)
		e.Improve(follower, p.Other())
		follower.MulAdd(follower, p.Other().Sign(), reaction, fastmat.From(&step))
		length, ok := e.Lead(p)
		if !ok || math.Abs(length-mat.Norm(&step, 2)) > 1e-14 || !mat.EqualApprox(k[p], want, 1e-14) || !mat.EqualApprox(k[p.Other()], follower, 1e-14) {
			t.Errorf("at %d states, player %d leads wrongly", n, p+1)
		}
	}
}

func TestTheCertificateRestsOnNoEstimate(t *testing.T) {
	for n := 3; n <= 12; n++ {
		b, k := easyBlock(simdtest.NewGuards(n), n, 2, 2, false)
		e, full := NewEvaluator(b), NewEvaluator(b)
		full.Evaluate(k)
		e.Hold(Player2, k[Player2])
		if !e.Estimate(Player1, k[Player1], 0.1) || e.Roughness() == 0 || mat.Equal(e.P, full.P) || !mat.EqualApprox(e.P, full.P, 0.01) {
			t.Errorf("at %d states, the estimate is not one", n)
		}
		if e.Flaw() == nil || !mat.Equal(e.P, full.P) {
			t.Errorf("at %d states, the certificate did not evaluate the gains again", n)
		}
	}
}
