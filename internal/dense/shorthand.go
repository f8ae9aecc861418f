package dense

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
)

// Identity returns the n×n identity.
func Identity(n int) *mat.Dense {
	m := mat.NewDense(n, n, nil)
	for i := range n {
		m.Set(i, i, 1)
	}
	return m
}

// Product multiplies two or more factors.
func Product(factors ...mat.Matrix) *mat.Dense {
	result := factors[0]
	for _, factor := range factors[1:] {
		next := new(mat.Dense)
		next.Mul(result, factor)
		result = next
	}
	return result.(*mat.Dense)
}

// Scaled returns αm.
func Scaled(alpha float64, m mat.Matrix) *mat.Dense {
	var result mat.Dense
	result.Scale(alpha, m)
	return &result
}

// Plus returns a + αb.
func Plus(a mat.Matrix, alpha float64, b mat.Matrix) *mat.Dense {
	sum := Scaled(alpha, b)
	sum.Add(sum, a)
	return sum
}

// ClosedLoop returns A − BK.
func ClosedLoop(a, b, k mat.Matrix) *mat.Dense { return Plus(a, -1, Product(b, k)) }

// Stacked returns [upper; lower].
func Stacked(upper, lower mat.Matrix) *mat.Dense {
	var result mat.Dense
	result.Stack(upper, lower)
	return &result
}

// Diagonal copies that of a square m.
func Diagonal(m mat.Matrix) []float64 {
	n, _ := m.Dims()
	entries := make([]float64, n)
	for i := range entries {
		entries[i] = m.At(i, i)
	}
	return entries
}

// RelativeError returns ‖got − want‖/‖want‖, in the Frobenius norm.
func RelativeError(got, want mat.Matrix) float64 {
	return mat.Norm(Plus(got, -1, want), 2) / mat.Norm(want, 2)
}

// Clone returns a copy of m, or nil for nil.
func Clone(m *mat.Dense) *mat.Dense {
	if m == nil {
		return nil
	}
	return mat.DenseCopyOf(m)
}

// FromRows copies rows of one length into a matrix. It returns nil for no rows.
func FromRows(rows [][]float64) *mat.Dense {
	if len(rows) == 0 {
		return nil
	}
	return mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...))
}

// Rows returns m's own rows, not copies. A nil m has none.
func Rows(m *mat.Dense) (rows [][]float64) {
	for i := 0; m != nil && i < m.RawMatrix().Rows; i++ {
		rows = append(rows, m.RawRowView(i))
	}
	return rows
}

// Symmetric copies the upper triangle of a square m.
func Symmetric(m mat.Matrix) *mat.SymDense {
	n, _ := m.Dims()
	return mat.NewSymDense(n, mat.DenseCopyOf(m).RawMatrix().Data)
}

// Cholesky factors a symmetric m, and reports whether it is positive definite.
func Cholesky(m mat.Matrix) (factor *mat.Cholesky, definite bool) {
	factor = new(mat.Cholesky)
	return factor, factor.Factorize(Symmetric(m))
}

// SymmetricEigenvalues returns those of a symmetric m in rising order, or NaNs if m is not finite.
func SymmetricEigenvalues(m mat.Matrix) []float64 {
	s := Symmetric(m)
	n := s.SymmetricDim()
	if check.IsFinite(mat.Norm(s, 1)) {
		// mat.EigenSym would call Dsterf, which in gonum 0.17 panics on a block of very large or very small entries.
		lapack64, values, beside := gonum.Implementation{}, make([]float64, n), make([]float64, n-1)
		lapack64.Dsytd2(blas.Upper, n, s.RawSymmetric().Data, n, values, beside, make([]float64, n-1))
		if lapack64.Dsteqr(lapack.EVCompNone, n, values, beside, nil, 1, nil) {
			return values
		}
	}
	return slices.Repeat([]float64{math.NaN()}, n)
}

// LeastEigenvalue returns that of a symmetric m, or NaN if m is empty or not finite.
func LeastEigenvalue(m mat.Matrix) float64 {
	if n, _ := m.Dims(); n == 0 {
		return math.NaN()
	}
	return SymmetricEigenvalues(m)[0]
}
