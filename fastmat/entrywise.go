package fastmat

import "math"

// Copy sets m = a.
func (m *Matrix) Copy(a *Matrix) {
	m.mustMatch(a)
	copy(m.data[:m.vectors*vectorLen], a.data)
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
	if useAssembly {
		combineAsm(m.first(), a.first(), b.first(), m.vectors, alpha, beta)
	} else {
		combineGo(m, alpha, a, beta, b)
	}
}

func combineGo(dst *Matrix, alpha float64, a *Matrix, beta float64, b *Matrix) {
	for i := range dst.vectors * vectorLen {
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
		sum += m.data[i*m.stride+i]
	}
	return sum
}

// Dot returns tr(aᵀb), the sum of the products of like entries.
func Dot(a, b *Matrix) float64 {
	a.mustMatch(b)
	if useAssembly {
		// A NaN may have come from the padding, so the twin decides.
		if sum := dotAsm(a.first(), b.first(), a.vectors); !math.IsNaN(sum) {
			return sum
		}
	}
	return dotGo(a, b)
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
	if useAssembly {
		if largest := maxAbsAsm(m.first(), m.vectors); !math.IsNaN(largest) {
			return largest
		}
	}
	return maxAbsGo(m)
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
