package train

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// Shorthands for gonum's dense algebra, which allocate and so stay off the hot path.

func symmetric(m mat.Matrix) *mat.SymDense {
	n, _ := m.Dims()
	return mat.NewSymDense(n, mat.DenseCopyOf(m).RawMatrix().Data)
}

func factor(m mat.Matrix) (cholesky *mat.Cholesky, positive bool) {
	cholesky = new(mat.Cholesky)
	return cholesky, cholesky.Factorize(symmetric(m))
}

func product(factors ...mat.Matrix) *mat.Dense {
	result := factors[0]
	for _, factor := range factors[1:] {
		next := new(mat.Dense)
		next.Mul(result, factor)
		result = next
	}
	return result.(*mat.Dense)
}

// eigenvalues returns those of a symmetric matrix, in rising order.
func eigenvalues(m *fastmat.Matrix) []float64 {
	var eigen mat.EigenSym
	if n, _ := m.Dims(); !eigen.Factorize(symmetric(m), false) {
		return make([]float64, n)
	}
	return eigen.RawValues()
}

func unitMatrix(n int) *fastmat.Matrix {
	m := fastmat.New(n, n)
	m.AddDiagonal(1)
	return m
}
