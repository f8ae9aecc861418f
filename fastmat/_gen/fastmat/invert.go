package fastmat

import (
	"slices"

	"github.com/mflq/mflq/internal/trace"
)

type inverter struct{}

func newInverter(int) inverter { return inverter{} }

// invert cannot swap rows, so it reports whether the inverse is good enough for
// one step of refinement to reach round-off. That test costs nothing unless it is used.
func (inverter) invert(m *Matrix) trace.Truth {
	const tolerance = 1e-9
	given, defect := New(m.Dims()), New(m.Dims())
	given.Copy(m)
	m.eliminate()
	defect.AddDiagonal(-1)
	defect.MulAdd(defect, 1, m, given)
	return defect.within(func(int, int) value { return trace.Number(tolerance) })
}

// latencyBound reports whether a step takes as long as its longest chain of products, however many run beside it.
func (d *doubling) latencyBound() bool { return len(d.a.values) <= narrowLen }

// invert leaves a small W as its elimination, which a product repeats on its other
// factor. That waits for less than forming W does, and then nothing needs W itself.
func (d *doubling) invert(w *Matrix) trace.Truth {
	pivots := w.eliminate()
	if d.latencyBound() {
		w.pivots, w.inverse = pivots, slices.Clone(w.values)
	}
	return trace.Not(zero())
}

// A pivot is a block of one or two rows and columns. Two at a time halve the divisions that wait on each other.
type pivot struct {
	first, last int
	// before is the matrix that it was taken from.
	before *Matrix
	// The block is [a b; c d], and scale is 1 over its determinant.
	a, b, c, d, scale value
}

// eliminate inverts m in place, by Gauss-Jordan elimination.
func (m *Matrix) eliminate() (pivots []pivot) {
	for first := 0; first < m.rows; first += 2 {
		p := m.pivotAt(first, min(first+2, m.rows))
		// The identity's columns take the place of those that this step clears.
		m.fill(func(i, v int) value {
			cleared := without(m.row(i)[v], v, p.first, p.last)
			if i < p.first || i >= p.last {
				return cleared
			}
			return trace.Add(cleared, unit(i, v))
		})
		p.apply(m, true)
		pivots = append(pivots, p)
	}
	return pivots
}

func (m *Matrix) pivotAt(first, last int) pivot {
	p := pivot{first: first, last: last, before: New(m.Dims())}
	p.before.Copy(m)
	p.a, p.b = m.pairAt(first, first)
	determinant := p.a
	if last-first == 2 {
		p.c, p.d = m.pairAt(first+1, first)
		determinant = trace.AddProduct(trace.Times(p.a, p.d), -1, p.b, p.c)
	}
	p.scale = trace.Over(1, determinant)
	return p
}

// pairAt returns the entries in an even column and the next, by shuffles where those are quicker than memory.
func (m *Matrix) pairAt(i, j int) (even, odd value) {
	if vectorLen() != narrowLen {
		return m.At(i, j), m.At(i, min(j+1, m.cols-1))
	}
	vector := m.row(i)[j/narrowLen]
	both := trace.Do([]string{"LOWHALVES", "HIGHHALVES"}[j%narrowLen/2], vector, vector)
	return trace.Do("EVENLANES", both, both), trace.Do("ODDLANES", both, both)
}

// apply does a pivot's operations on the rows of m. If urgent, a small m spends
// one more operation on each vector, so that only one waits for the division.
func (p pivot) apply(m *Matrix, urgent bool) {
	unscaled := New(p.last-p.first, m.cols)
	unscaled.fill(func(i, v int) value {
		own, other := m.row(p.first + i)[v], m.row(p.last - 1 - i)[v]
		if unscaled.rows == 1 {
			return own
		}
		return trace.AddProduct(trace.Times([]value{p.d, p.a}[i], own), -1, []value{p.b, p.c}[i], other)
	})
	for i := range unscaled.rows {
		for v, vector := range unscaled.row(i) {
			m.row(p.first + i)[v] = trace.Times(vector, p.scale)
		}
	}
	// The rows below come first, as the next pivot waits on them.
	for step := range m.rows - unscaled.rows {
		i := (p.last + step) % m.rows
		for v, vector := range m.row(i) {
			change := zero()
			for k := p.first; k < p.last; k++ {
				if urgent && len(m.values) <= narrowLen {
					change = trace.AddProduct(change, 1, p.before.At(i, k), unscaled.row(k - p.first)[v])
				} else {
					vector = trace.AddProduct(vector, -1, p.before.At(i, k), m.row(k)[v])
				}
			}
			m.row(i)[v] = trace.AddProduct(vector, -1, change, p.scale)
		}
	}
}

// solve sets dst = m b, if m is an inverse whose pivots are known, and reports whether it is.
func (m *Matrix) solve(dst, b *Matrix) bool {
	if !slices.Equal(m.inverse, m.values) {
		return false
	}
	dst.Copy(b)
	for i, p := range m.pivots {
		p.apply(dst, i == len(m.pivots)-1)
	}
	return true
}
