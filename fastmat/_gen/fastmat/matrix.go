// Package fastmat stands in for the project's package of that name. Its matrices hold the values of a
// trace, so its methods choose a kernel's instructions. The files plain_*.go are links to the project's own.
//
// A method without a comment does what its namesake does.
package fastmat

import (
	"slices"

	"github.com/mflq/mflq/internal/trace"
)

type value = trace.Value

// A Matrix is rows of vectors. In the layouts that give each entry a vector, a vector has one column.
type Matrix struct {
	rows, cols int
	// across is the number of vectors in a row.
	across int
	values []value
	// pivots is the elimination that gave the values in inverse.
	pivots  []pivot
	inverse []value
}

const narrowLen, wideLen = 4, 8

// vectorLen returns the number of columns in a vector.
func vectorLen() int {
	return [...]int{trace.Entries: 1, trace.Rows: narrowLen, trace.WideRows: wideLen, trace.ByLane: 1}[trace.CurrentLayout()]
}

func parts(count, size int) int { return (count + size - 1) / size }

func zero() value { return trace.Number(0) }

func New(rows, cols int) *Matrix {
	m := &Matrix{rows: rows, cols: cols, across: parts(cols, vectorLen())}
	m.values = slices.Repeat([]value{zero()}, rows*m.across)
	trace.Track(m.values)
	return m
}

type shape struct {
	matrix     **Matrix
	rows, cols int
}

func allocate(shapes ...shape) {
	for _, s := range shapes {
		*s.matrix = New(s.rows, s.cols)
	}
}

// Input adds a parameter that points at the data of a Matrix, or of a Bundle, and returns that matrix.
func Input(name string, rows, cols int) *Matrix {
	m, pointer := New(rows, cols), trace.NewPointer(name)
	m.fill(func(i, v int) value { return pointer.Load(m.stored(i, v)) })
	return m
}

// Output adds a parameter that receives m. It may point at an Input only if that is not read after the last loop.
func Output(name string, m *Matrix) {
	pointer := trace.NewPointer(name)
	for e, vector := range m.values {
		pointer.Store(m.stored(e/m.across, e%m.across), vector)
	}
}

// OutputPacked is Output for rows that lie end to end, without padding.
func OutputPacked(name string, m *Matrix) {
	pointer := trace.NewPointer(name)
	for i := range m.rows {
		whole := m.cols / vectorLen()
		if i*m.cols%2 == 1 && vectorLen() > 1 {
			whole = 0 // NEON's offsets count pairs of words
		}
		for v, vector := range m.row(i)[:whole] {
			pointer.Store(i*m.cols+v*vectorLen(), vector)
		}
		for j := whole * vectorLen(); j < m.cols; j++ {
			pointer.StoreFirst(i*m.cols+j, m.At(i, j))
		}
	}
}

// stored returns the word at which memory has a vector. It pads as the narrow set does, and up to 8 columns the wide one too.
func (m *Matrix) stored(i, v int) int {
	if trace.CurrentLayout() == trace.ByLane {
		return (i*m.cols + v) * wideLen
	}
	stride := parts(m.cols, narrowLen) * narrowLen
	if stride < vectorLen() {
		panic("a routine that reads or writes rows of four columns or fewer must be narrowOnly")
	}
	return i*stride + v*vectorLen()
}

func (m *Matrix) Dims() (rows, cols int) { return m.rows, m.cols }

// Values lets a loop carry m.
func (m *Matrix) Values() []value { return m.values }

func (m *Matrix) row(i int) []value { return m.values[i*m.across:][:m.across] }

// At returns the entry in every lane.
func (m *Matrix) At(i, j int) trace.Scalar {
	if vectorLen() == 1 {
		return m.row(i)[j]
	}
	return trace.Splat(m.row(i)[j/vectorLen()], j%vectorLen())
}

// fill sets each vector of m. Until it returns, m has its old values.
func (m *Matrix) fill(vector func(i, v int) value) {
	values := make([]value, len(m.values))
	for e := range values {
		values[e] = vector(e/m.across, e%m.across)
	}
	copy(m.values, values)
}

func (m *Matrix) mustBe(rows, cols int) {
	if m.rows != rows || m.cols != cols {
		panic("the shapes disagree")
	}
}

func (m *Matrix) Copy(a *Matrix) {
	m.mustBe(a.Dims())
	copy(m.values, a.values)
}

func (m *Matrix) swap(a *Matrix) {
	old := slices.Clone(m.values)
	m.Copy(a)
	copy(a.values, old)
}

// Scale takes its factor from the data.
func (m *Matrix) Scale(alpha trace.Scalar, a *Matrix) {
	m.fill(func(i, v int) value { return trace.Times(alpha, a.row(i)[v]) })
}

func (m *Matrix) Zero() { m.Copy(New(m.Dims())) }

func (m *Matrix) Add(a, b *Matrix) { m.AddScaled(a, 1, b) }

func (m *Matrix) Sub(a, b *Matrix) { m.AddScaled(a, -1, b) }

// AddScaled takes a constant or a Scalar for alpha.
func (m *Matrix) AddScaled(a *Matrix, alpha any, b *Matrix) {
	m.mustBe(a.Dims())
	m.mustBe(b.Dims())
	factor := trace.Times(alpha, 1)
	m.fill(func(i, v int) value { return trace.AddProduct(a.row(i)[v], 1, b.row(i)[v], factor) })
}

// unit returns vector v of row i of the identity.
func unit(i, v int) value {
	switch {
	case i/vectorLen() != v:
		return zero()
	case vectorLen() == 1:
		return trace.Number(1)
	}
	return trace.Unit(i % vectorLen())
}

func (m *Matrix) AddDiagonal(by float64) {
	m.fill(func(i, v int) value { return trace.AddProduct(m.row(i)[v], 1, unit(i, v), trace.Number(by)) })
}

// without returns vector v of a row, with zeros in the columns from first up to last.
func without(vector value, v, first, last int) value {
	first, last = first-v*vectorLen(), last-v*vectorLen()
	switch {
	case last <= 0 || first >= vectorLen():
		return vector
	case first <= 0 && last >= vectorLen():
		return zero()
	}
	return trace.Do("BITCLEAR", vector, trace.Mask(first, last))
}

// fold combines values in a tree, which waits on fewer steps than a chain.
func fold(values []value, combine func(a, b value) value) value {
	if len(values) == 1 {
		return values[0]
	}
	return combine(fold(values[:len(values)/2], combine), fold(values[len(values)/2:], combine))
}

func Dot(a, b *Matrix) trace.Scalar {
	a.mustBe(b.Dims())
	sums := make([]value, a.across)
	for v := range sums {
		sums[v] = zero()
		for i := range a.rows {
			sums[v] = trace.AddProduct(sums[v], 1, a.row(i)[v], b.row(i)[v])
		}
		if v > 0 {
			sums[v] = without(sums[v], v, a.cols, a.across*vectorLen())
		}
	}
	total := New(1, min(a.cols, vectorLen()))
	total.values[0] = fold(sums, trace.Add)
	if total.cols == narrowLen && vectorLen() == narrowLen {
		return acrossLanes(total.values[0], trace.Add)
	}
	columns := make([]value, total.cols)
	for j := range columns {
		columns[j] = total.At(0, j)
	}
	return fold(columns, trace.Add)
}

func (m *Matrix) ColumnDots(a, b *Matrix) {
	a.mustBe(b.Dims())
	m.Zero()
	for i := range a.rows {
		m.fill(func(_, v int) value { return trace.AddProduct(m.values[v], 1, a.row(i)[v], b.row(i)[v]) })
	}
}

func (m *Matrix) diagonal() (entries []value) {
	for i := range m.rows {
		entries = append(entries, m.At(i, i))
	}
	return entries
}

func (m *Matrix) Trace() trace.Scalar { return fold(m.diagonal(), trace.Add) }

func (m *Matrix) diagonalRange() (least, greatest trace.Scalar) {
	sizes := m.diagonal()
	for i, entry := range sizes {
		sizes[i] = trace.Abs(entry)
	}
	return fold(sizes, func(a, b value) value { return trace.Min(a, b) }), fold(sizes, larger)
}

// within reports whether no entry of m has a magnitude above its bound.
func (m *Matrix) within(bound func(i, v int) value) trace.Truth {
	columns := make([]trace.Truth, m.across)
	for v := range columns {
		for i := range m.rows {
			if vectorLen() == 1 && v > i && m.row(i)[v] == m.row(v)[i] {
				continue
			}
			small := trace.AtMost(trace.Abs(m.row(i)[v]), bound(i, v))
			if columns[v] != nil {
				small = trace.Both(small, columns[v])
			}
			columns[v] = small
		}
		if used := m.cols - v*vectorLen(); used < vectorLen() {
			columns[v] = trace.Either(columns[v], trace.Mask(used, vectorLen()))
		}
	}
	return fold(columns, trace.Both)
}

func (m *Matrix) smallBeside(x *Matrix, tolerance trace.Scalar) trace.Truth {
	scales, allowed := x.DiagonalSizes(), New(1, m.cols)
	scales.fill(func(_, v int) value { return trace.Do("FSQRT", scales.values[v]) })
	allowed.fill(func(_, v int) value { return trace.Times(tolerance, scales.values[v]) })
	return m.within(func(i, v int) value { return trace.Times(scales.At(0, i), allowed.values[v]) })
}
