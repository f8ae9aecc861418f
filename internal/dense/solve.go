package dense

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Solutions returns the shortest x that brings ax nearest to b, and orthonormal columns for
// what may be added to it, or nil if nothing. Singular values up to tolerance count as zero.
func Solutions(a, b mat.Matrix, tolerance float64) (x, freedom *mat.Dense) {
	_, unknowns := a.Dims()
	_, sides := b.Dims()
	x = mat.NewDense(unknowns, sides, nil)
	var svd mat.SVD
	scaled, scale, ok := normalised(a)
	if !ok || !svd.Factorize(scaled, mat.SVDFull) {
		return x, nil
	}
	rank := 0
	for _, value := range svd.Values(nil) {
		if value*scale > tolerance {
			rank++
		}
	}
	if rank > 0 {
		svd.SolveTo(x, b, rank)
		x.Scale(1/scale, x)
	}
	if rank < unknowns {
		var v mat.Dense
		svd.VTo(&v)
		freedom = Part(&v, 0, rank, unknowns, unknowns-rank)
	}
	return x, freedom
}

// negligible is a singular value that is round-off, relative to its matrix's norm.
const negligible = 1e-13

// LeastSquares returns the shortest x that brings ax nearest to b, and the distance that is left.
func LeastSquares(a mat.Matrix, b *mat.VecDense) (x []float64, left float64) {
	solution, _ := Solutions(a, b, negligible*mat.Norm(a, 2))
	return solution.RawMatrix().Data, Plus(Product(a, solution), -1, b).Norm(2)
}

// PseudoInverse returns that of Moore and Penrose.
func PseudoInverse(a mat.Matrix) *mat.Dense {
	rows, _ := a.Dims()
	inverse, _ := Solutions(a, Identity(rows), negligible*mat.Norm(a, 2))
	return inverse
}

// ZeroEigenvalue is one that is round-off, relative to a symmetric matrix's greatest.
const ZeroEigenvalue = 1e-14

// Root returns a C with CᵀC = m, for a positive semi-definite m. Eigenvalues at round-off count as zero.
func Root(m mat.Matrix) *mat.Dense {
	values, vectors := SymmetricEigen(m)
	root := mat.DenseCopyOf(vectors.T())
	root.Apply(func(i, _ int, v float64) float64 {
		if values[i] <= ZeroEigenvalue*values[len(values)-1] {
			return 0
		}
		return v * math.Sqrt(values[i])
	}, root)
	return root
}

// Part returns a view of some of m's rows and columns, from the given first ones.
func Part(m *mat.Dense, row, col, rows, cols int) *mat.Dense {
	return m.Slice(row, row+rows, col, col+cols).(*mat.Dense)
}

// AddAt adds α·a to the part of m that starts at a row and column.
func AddAt(m *mat.Dense, row, col int, alpha float64, a mat.Matrix) {
	rows, cols := a.Dims()
	part := Part(m, row, col, rows, cols)
	part.Apply(func(i, j int, v float64) float64 { return v + alpha*a.At(i, j) }, part)
}

// Beside returns a matrix that is zero but for left, from its first column, and right, from the column split. Either may be nil.
func Beside(rows, cols, split int, left, right *mat.Dense) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	if left != nil {
		m.Copy(left)
	}
	if right != nil {
		Part(m, 0, split, rows, cols-split).Copy(right)
	}
	return m
}
