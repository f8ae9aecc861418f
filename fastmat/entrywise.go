package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// Copy sets m = a.
func (m *Matrix) Copy(a *Matrix) {
	m.mustMatch(a)
	copy(m.data, a.data)
}

// swap exchanges the entries of two matrices of one shape, without moving them.
func (m *Matrix) swap(a *Matrix) { m.data, a.data = a.data, m.data }

// Zero sets every entry to zero.
func (m *Matrix) Zero() { clear(m.data[:cap(m.data)]) }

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
	kernel.Combine(m.set, m.first(), a.first(), b.first(), len(m.data), alpha, beta)
}

// AddDiagonal adds v to each entry of the diagonal.
func (m *Matrix) AddDiagonal(v float64) {
	for i := range min(m.rows, m.cols) {
		m.data[i*(m.stride+1)] += v
	}
}

// Trace returns the sum of the diagonal.
func (m *Matrix) Trace() float64 {
	sum := 0.0
	for i := range min(m.rows, m.cols) {
		sum += m.data[i*(m.stride+1)]
	}
	return sum
}

// Dot returns tr(aᵀb), the sum of the products of like entries.
func Dot(a, b *Matrix) float64 {
	a.mustMatch(b)
	sum := kernel.Dot(a.set, a.first(), b.first(), len(a.data))
	if math.IsNaN(sum) { // which may have come from the padding
		return dotOfEntries(a, b)
	}
	return sum
}

// ColumnDots sets m, which is one row, to the diagonal of aᵀb.
func (m *Matrix) ColumnDots(a, b *Matrix) {
	m.mustBe(1, a.cols)
	a.mustMatch(b)
	if len(a.data) == 0 {
		m.Zero()
		return
	}
	kernel.ColumnDots(m.set, m.first(), a.first(), b.first(), a.rows, m.across, m.stride*simd.EntryBytes)
}

func dotOfEntries(a, b *Matrix) (sum float64) {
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
	largest := kernel.MaxAbs(m.set, m.first(), len(m.data))
	if !check.IsFinite(largest) { // which may have come from the padding
		return m.maxAbsOfEntries()
	}
	return largest
}

func (m *Matrix) maxAbsOfEntries() float64 {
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
	for i := 0; i < len(m.data); i += m.stride + 1 {
		bits := math.Float64bits(m.data[i]) & math.MaxInt64
		low, high = min(low, bits), max(high, bits)
	}
	return math.Float64frombits(low), math.Float64frombits(high)
}
