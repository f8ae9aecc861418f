package main

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/internal/dense"
)

// Gonum has no Lyapunov or Riccati solver, so these are the same doublings on
// its matrices, with their workspace kept between calls.

const roundOff = 0x1p-53

func squaredNorm(a *mat.Dense) float64 {
	data := a.RawMatrix().Data
	flat := blas64.Vector{N: len(data), Data: data, Inc: 1}
	return blas64.Dot(flat, flat)
}

func gonumLyapunov(x, given, q *mat.Dense) measure.Work {
	var a, t, term mat.Dense
	return func(calls int) {
		for range calls {
			a.CloneFrom(given)
			x.Copy(q)
			for {
				t.Mul(&a, x)
				term.Mul(&t, a.T())
				x.Add(x, &term)
				if size := squaredNorm(&a); !(size*size > roundOff) {
					break
				}
				t.Mul(&a, &a)
				a.Copy(&t)
			}
		}
	}
}

func gonumRiccati(h, given, b, q, r *mat.Dense) measure.Work {
	var a, g, w, wa, wg, t, term, rb mat.Dense
	var lu mat.LU
	n, _ := given.Dims()
	eye := dense.Identity(n)
	return func(calls int) {
		for range calls {
			a.CloneFrom(given)
			h.Copy(q)
			must(rb.Solve(r, b.T()))
			g.Mul(b, &rb)
			for {
				w.Mul(&g, h)
				w.Add(&w, eye)
				lu.Factorize(&w)
				must(lu.SolveTo(&wa, false, &a))
				t.Mul(a.T(), h)
				term.Mul(&t, &wa)
				h.Add(h, &term)
				w.Mul(&a, &wa)
				if !(squaredNorm(&w) > roundOff) {
					break
				}
				must(lu.SolveTo(&wg, false, &g))
				t.Mul(&a, &wg)
				term.Mul(&t, a.T())
				g.Add(&g, &term)
				a.Copy(&w)
			}
		}
	}
}
