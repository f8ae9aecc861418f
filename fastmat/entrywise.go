package fastmat

import (
	"math"

	"github.com/mflq/mflq/internal/simd"
)

// Copy sets m = a.
func (m *Matrix) Copy(a *Matrix) {
	m.mustMatch(a)
	copy(m.data[:m.length], a.data)
}

// Zero sets every entry to zero.
func (m *Matrix) Zero() { clear(m.data) }

// Scale sets m = α a.
func (m *Matrix) Scale(alpha float64, a *Matrix) { m.combine(alpha, a, 0, a) }

// Add sets m = a + b.
func (m *Matrix) Add(a, b *Matrix) { m.combine(1, a, 1, b) }

// Sub sets m = a − b.
func (m *Matrix) Sub(a, b *Matrix) { m.combine(1, a, -1, b) }

// AddScaled sets m = a + α b.
func (m *Matrix) AddScaled(a *Matrix, alpha float64, b *Matrix) { m.combine(1, a, alpha, b) }

func (m *Matrix) combine(alpha float64, a *Matrix, beta float64, b *Matrix) {
	m.mustMatch(a)
	m.mustMatch(b)
	switch {
	case m.vector == simd.WideLen:
		combineWide(m.first(), a.first(), b.first(), m.length, alpha, beta)
	case simd.Active != simd.Generic:
		combineAsm(m.first(), a.first(), b.first(), m.length, alpha, beta)
	default:
		combineGo(m, alpha, a, beta, b)
	}
}

func combineGo(dst *Matrix, alpha float64, a *Matrix, beta float64, b *Matrix) {
	for i := range dst.length {
		dst.data[i] = alpha*a.data[i] + beta*b.data[i]
	}
}

// AddDiagonal adds v to each entry of the diagonal.
func (m *Matrix) AddDiagonal(v float64) {
	for i := range min(m.rows, m.cols) {
		for problem := range m.problems {
			*m.entry(i, i, problem) += v
		}
	}
}

// Trace returns the sum of the diagonal.
func (m *Matrix) Trace() float64 {
	sum := 0.0
	for i := range min(m.rows, m.cols) {
		for problem := range m.problems {
			sum += *m.entry(i, i, problem)
		}
	}
	return sum
}

// Dot returns tr(aᵀb), the sum of the products of like entries.
func Dot(a, b *Matrix) float64 {
	a.mustMatch(b)
	sum := math.NaN()
	if a.vector == simd.WideLen {
		sum = dotWide(a.first(), b.first(), a.length)
	} else if simd.Active != simd.Generic {
		sum = dotAsm(a.first(), b.first(), a.length)
	}
	// A kernel's NaN may have come from the padding, so the twin decides.
	if math.IsNaN(sum) {
		return dotGo(a, b)
	}
	return sum
}

func dotGo(a, b *Matrix) float64 {
	sum := 0.0
	for i := range a.rows {
		other := b.Row(i)
		for j, v := range a.Row(i) {
			sum += v * other[j]
		}
	}
	return sum
}

// MaxAbs returns the largest magnitude of an entry, or NaN if one is NaN.
func (m *Matrix) MaxAbs() float64 {
	largest := math.NaN()
	if m.vector == simd.WideLen {
		largest = maxAbsWide(m.first(), m.length)
	} else if simd.Active != simd.Generic {
		largest = maxAbsAsm(m.first(), m.length)
	}
	if math.IsNaN(largest) {
		return maxAbsGo(m)
	}
	return largest
}

func maxAbsGo(m *Matrix) float64 {
	largest := 0.0
	for i := range m.rows {
		for _, v := range m.Row(i) {
			largest = max(largest, math.Abs(v))
		}
	}
	return largest
}

// diagonalRange returns the least and the greatest magnitude on the diagonal.
func (m *Matrix) diagonalRange() (least, greatest float64) {
	// Magnitudes are ordered as their bits are, and integers compare without branches.
	low, high := uint64(math.MaxInt64), uint64(0)
	for start := 0; start < m.length; start += m.stride + m.problems {
		for _, v := range m.data[start:][:m.problems] {
			bits := math.Float64bits(v) & math.MaxInt64
			low, high = min(low, bits), max(high, bits)
		}
	}
	return math.Float64frombits(low), math.Float64frombits(high)
}
