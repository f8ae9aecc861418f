package fastmat

import "github.com/mflq/mflq/internal/trace"

// These have no namesakes. They return rows, with an entry for each column.

// DiagonalSizes returns the magnitudes of m's diagonal.
func (m *Matrix) DiagonalSizes() *Matrix {
	sizes := New(1, m.cols)
	for i := range m.rows {
		v, own := i/vectorLen(), m.row(i)[i/vectorLen()]
		if vectorLen() > 1 {
			own = trace.Both(own, trace.Mask(i%vectorLen(), i%vectorLen()+1))
		}
		sizes.values[v] = trace.Add(sizes.values[v], own)
	}
	return sizes.Abs()
}

// Abs returns the magnitudes of a row.
func (m *Matrix) Abs() *Matrix {
	sizes := New(1, m.cols)
	sizes.fill(func(_, v int) value { return trace.Abs(m.values[v]) })
	return sizes
}

// ColumnDots returns the diagonal of aᵀb.
func ColumnDots(a, b *Matrix) *Matrix {
	a.mustBe(b.Dims())
	dots := New(1, a.cols)
	for i := range a.rows {
		dots.fill(func(_, v int) value { return trace.AddProduct(dots.values[v], 1, a.row(i)[v], b.row(i)[v]) })
	}
	return dots
}

// GreatestRatio returns that of like entries in two rows, or zero if it is less, and whether all the ratios are finite.
func GreatestRatio(a, b *Matrix) (trace.Scalar, trace.Truth) {
	ratios := make([]value, a.across)
	for v := range ratios {
		ratios[v] = without(trace.Over(a.values[v], b.values[v]), v, a.cols, a.across*vectorLen())
	}
	greatest := fold(ratios, larger)
	if vectorLen() > 1 {
		greatest = acrossLanes(greatest, larger)
	}
	return larger(greatest, zero()), trace.Finite(fold(ratios, trace.Add))
}

// acrossLanes folds the four lanes of a vector, into each.
func acrossLanes(vector value, combine func(a, b value) value) value {
	vector = combine(trace.Do("LOWHALVES", vector, vector), trace.Do("HIGHHALVES", vector, vector))
	return combine(trace.Do("EVENLANES", vector, vector), trace.Do("ODDLANES", vector, vector))
}

func larger(a, b value) value { return trace.Max(a, b) }
