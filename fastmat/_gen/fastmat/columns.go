package fastmat

import "github.com/mflq/mflq/internal/trace"

// These have no namesakes. They return rows, with an entry for each column.

// DiagonalSizes returns the magnitudes of m's diagonal.
func (m *Matrix) DiagonalSizes() *Matrix {
	sizes := New(1, m.cols)
	for i := range m.rows {
		v := i / vectorLen()
		sizes.values[v] = trace.Add(sizes.values[v], diagonalPart(m.row(i)[v], i, v))
	}
	return sizes.Abs()
}

// diagonalPart keeps of a vector, which is number v in row i, what lies on the diagonal.
func diagonalPart(vector value, i, v int) value {
	switch {
	case v != i/vectorLen():
		return zero()
	case vectorLen() == 1:
		return vector
	}
	return trace.Both(vector, trace.Mask(i%vectorLen(), i%vectorLen()+1))
}

// Abs returns the magnitudes of a row.
func (m *Matrix) Abs() *Matrix {
	sizes := New(1, m.cols)
	sizes.fill(func(_, v int) value { return trace.Abs(m.values[v]) })
	return sizes
}

// GreatestRatio returns that of like entries in two rows, or zero if it is less, and whether all the ratios are finite.
func GreatestRatio(a, b *Matrix) (trace.Scalar, trace.Truth) {
	ratios := New(1, a.cols)
	ratios.fill(func(_, v int) value {
		return without(trace.Over(a.values[v], b.values[v]), v, a.cols, a.across*vectorLen())
	})
	return larger(acrossRow(ratios.values, larger), zero()), trace.Finite(fold(ratios.values, trace.Add))
}

// greatest returns that of a row, or zero if there is padding and it is less.
func (m *Matrix) greatest() trace.Scalar {
	entries := New(1, m.cols)
	entries.fill(func(_, v int) value { return without(m.values[v], v, m.cols, m.across*vectorLen()) })
	return acrossRow(entries.values, larger)
}

func acrossRow(vectors []value, combine func(a, b value) value) value {
	if vectorLen() == 1 {
		return fold(vectors, combine)
	}
	return acrossLanes(fold(vectors, combine), combine)
}

// acrossLanes folds the four lanes of a vector, into each.
func acrossLanes(vector value, combine func(a, b value) value) value {
	vector = combine(vector, trace.Do("INNERHALVES", vector, vector))
	return combine(trace.Do("EVENLANES", vector, vector), trace.Do("ODDLANES", vector, vector))
}

func larger(a, b value) value { return trace.Max(a, b) }
