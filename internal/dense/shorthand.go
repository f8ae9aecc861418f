package dense

import (
	"slices"

	"gonum.org/v1/gonum/mat"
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
