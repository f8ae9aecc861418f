package fastmat

import (
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
)

// Matrix is a dense row-major matrix. It implements [mat.Matrix].
//
// Rows and columns are padded to whole vectors. The padding is zero unless an
// infinity has been multiplied into it, and never reaches a result.
type Matrix struct {
	// data has the rows; its capacity includes the rows of padding.
	data []float64
	rows int
	*layout
}

// New returns a zero matrix. Either size may be zero.
func New(rows, cols int) *Matrix {
	l := layoutOf(rows, cols)
	return &Matrix{simd.Floats(l.capacity(rows))[: rows*l.stride : l.capacity(rows)], rows, l}
}

// A shape asks for a matrix of a size, to be stored through the pointer.
type shape struct {
	matrix     **Matrix
	rows, cols int
}

// allocate makes a solver's matrices from one block of memory.
func allocate(shapes ...shape) {
	// A load waits on any recent store that lies a multiple of 4 kB away.
	const skew = 3 * simd.WideLen
	matrices, total := make([]Matrix, len(shapes)), 0
	for i, s := range shapes {
		matrices[i].rows, matrices[i].layout = s.rows, layoutOf(s.rows, s.cols)
		total += matrices[i].capacity(s.rows) + skew
	}
	data := simd.Floats(total)
	for i, s := range shapes {
		m := &matrices[i]
		capacity := m.capacity(m.rows)
		m.data, data = data[:m.rows*m.stride:capacity], data[capacity+skew:]
		*s.matrix = m
	}
}

// From returns a copy of a.
func From(a mat.Matrix) *Matrix {
	m := New(a.Dims())
	m.Load(a)
	return m
}

// Dims returns the numbers of rows and columns.
func (m *Matrix) Dims() (rows, cols int) { return m.rows, m.cols }

// Row returns row i itself, not a copy.
func (m *Matrix) Row(i int) []float64 {
	if uint(i) >= uint(m.rows) {
		panic(mat.ErrRowAccess)
	}
	return m.data[i*m.stride:][:m.cols:m.cols]
}

// Raw returns m's storage itself, in which row i starts at i·stride. Its padding must stay as it is.
func (m *Matrix) Raw() (data []float64, stride int) { return m.data, m.stride }

// At returns the entry in row i and column j.
func (m *Matrix) At(i, j int) float64 {
	if uint(i) >= uint(m.rows) || uint(j) >= uint(m.cols) {
		panic(mat.ErrIndexOutOfRange)
	}
	return m.data[i*m.stride+j]
}

// Set changes the entry in row i and column j.
func (m *Matrix) Set(i, j int, v float64) { m.Row(i)[j] = v }

// T returns gonum's view of the transpose. Kernels need [Matrix.Transpose].
func (m *Matrix) T() mat.Matrix { return mat.Transpose{Matrix: m} }

// Load copies a, which has m's shape, into m.
func (m *Matrix) Load(a mat.Matrix) {
	rows, cols := a.Dims()
	m.mustBe(rows, cols)
	switch a := a.(type) {
	case *Matrix:
		m.Copy(a)
	case *mat.Dense:
		raw := a.RawMatrix()
		m.loadRows(raw.Data, raw.Stride)
	default:
		m.Zero()
		for i := range rows {
			for j := range cols {
				m.Set(i, j, a.At(i, j))
			}
		}
	}
}

// loadRows fills m from rows that lie stride apart.
func (m *Matrix) loadRows(src []float64, stride int) {
	if stride == m.cols && m.stride == m.cols {
		copy(m.data, src)
		return
	}
	clear(m.data)
	for i := range m.rows {
		copyRow(m.data[i*m.stride:], src[i*stride:][:m.cols])
	}
}

// copyRow is copy, without its call for a row of a few entries.
func copyRow(dst, src []float64) {
	if len(src) > simd.WideLen {
		copy(dst, src)
		return
	}
	dst = dst[:len(src)]
	if last := len(src) - simd.NarrowLen; last >= 0 {
		type vector = [simd.NarrowLen]float64
		head, tail := vector(src), vector(src[last:])
		*(*vector)(dst), *(*vector)(dst[last:]) = head, tail
		return
	}
	for j, v := range src { //nolint:staticcheck // copy is what this avoids
		dst[j] = v
	}
}

// Store copies m into the start of dst, row by row.
func (m *Matrix) Store(dst []float64) {
	cols, stride, src := m.cols, m.stride, m.data
	dst = dst[: m.rows*cols : len(dst)]
	if stride == cols {
		copy(dst, src)
		return
	}
	for ; len(dst) > 0; dst, src = dst[cols:], src[stride:] {
		// These are too short for copyRow's call.
		switch cols {
		case 2:
			dst[1], dst[0] = src[1], src[0]
		case 3:
			dst[2], dst[1], dst[0] = src[2], src[1], src[0]
		default:
			copyRow(dst, src[:cols])
		}
	}
}

// Dense returns a copy for gonum, or nil if m has no entries, which gonum cannot hold.
func (m *Matrix) Dense() *mat.Dense {
	if len(m.data) == 0 {
		return nil
	}
	data := make([]float64, m.rows*m.cols)
	m.Store(data)
	return mat.NewDense(m.rows, m.cols, data)
}

func (m *Matrix) first() *float64 { return unsafe.SliceData(m.data) }

func (m *Matrix) mustBe(rows, cols int) {
	if m.rows != rows || m.cols != cols {
		panic(mat.ErrShape)
	}
}

// mustMatch is quick for small matrices, which share a layout if they have one shape.
func (m *Matrix) mustMatch(a *Matrix) {
	if m.layout != a.layout {
		m.mustBe(a.rows, a.cols)
	}
}

func (m *Matrix) mustNotBe(a *Matrix) {
	if m == a {
		panic("fastmat: the destination is also an operand")
	}
}
