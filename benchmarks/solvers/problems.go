package main

import (
	"log"
	"math/cmplx"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
)

type source struct{ *rand.Rand }

func (s source) normal(rows, cols int) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return s.NormFloat64() }, m)
	return m
}

// plant returns a normal matrix scaled to the given spectral radius.
func (s source) plant(n int, radius float64) *mat.Dense {
	a, largest := s.normal(n, n), 0.0
	var eigen mat.Eigen
	if !eigen.Factorize(a, mat.EigenNone) {
		log.Fatal("no eigenvalues")
	}
	for _, v := range eigen.Values(nil) {
		largest = max(largest, cmplx.Abs(v))
	}
	a.Scale(radius/largest, a)
	return a
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
