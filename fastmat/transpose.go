package fastmat

import "github.com/mflq/mflq/internal/simd"

// Transpose sets m = aᵀ.
func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	m.mustNotBe(a)
	switch to, from := m.stride*simd.EntryBytes, a.stride*simd.EntryBytes; {
	case simd.Active == simd.Generic || m.length == 0:
		transposeGo(m, a)
	case m.problems == 1:
		transposeAsm(m.first(), a.first(), simd.Parts(a.rows, simd.NarrowLen), simd.Parts(a.cols, simd.NarrowLen), to, from)
		m.clearSpareRows()
	case m.problems == simd.NarrowLen:
		transposeLanesAsm(m.first(), a.first(), a.rows, a.cols, to, from)
	default:
		transposeLanesWide(m.first(), a.first(), a.rows, a.cols, to, from)
	}
}

// clearSpareRows drops the padding that a kernel has moved there. Nothing else
// writes those rows, so a NaN among it would otherwise stay for good.
func (m *Matrix) clearSpareRows() {
	if m.length < len(m.data) {
		clear(m.data[m.length:])
	}
}

func transposeGo(dst, a *Matrix) {
	for i := range dst.rows {
		for j := range dst.cols {
			for problem := range dst.problems {
				*dst.entry(i, j, problem) = *a.entry(j, i, problem)
			}
		}
	}
}

// Symmetrize sets m = (m + mᵀ)/2.
func (m *Matrix) Symmetrize() {
	m.mustBe(m.cols, m.rows)
	switch {
	case m.rows <= 1:
	case simd.Active != simd.Generic && m.problems == 1:
		symmetrizeAsm(m.first(), simd.Parts(m.rows, simd.NarrowLen), m.stride*simd.EntryBytes)
		m.clearSpareRows()
	default:
		symmetrizeGo(m)
	}
}

func symmetrizeGo(m *Matrix) {
	for i := range m.rows {
		for j := range i {
			upper, lower := m.data[j*m.stride+i*m.problems:][:m.problems], m.data[i*m.stride+j*m.problems:][:m.problems]
			for problem, v := range upper {
				v = (v + lower[problem]) / 2
				upper[problem], lower[problem] = v, v
			}
		}
	}
}

// mirror completes a product of which only the lower blocks were computed.
func (m *Matrix) mirror() {
	for top := m.vector; top < m.rows; top += m.vector {
		height, stride := min(m.vector, m.rows-top), m.stride*simd.EntryBytes
		if simd.Active != simd.Generic {
			transposeAsm(&m.data[top], &m.data[top*m.stride], simd.Parts(height, simd.NarrowLen), top/simd.NarrowLen, stride, stride)
			continue
		}
		for i := top; i < top+height; i++ {
			for j, v := range m.Row(i)[:top] {
				m.data[j*m.stride+i] = v
			}
		}
	}
}
