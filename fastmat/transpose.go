package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// Transpose sets m = aᵀ.
func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	m.mustNotBe(a)
	switch to, from := m.stride*simd.EntryBytes, a.stride*simd.EntryBytes; {
	case len(m.data) == 0:
	case m.lanes == 1:
		kernel.Transpose(m.set, m.first(), a.first(), simd.Parts(a.rows, simd.NarrowLen), simd.Parts(a.cols, simd.NarrowLen), to, from)
		m.clearSpareRows()
	default:
		kernel.TransposeLanes(m.set, m.first(), a.first(), a.rows, a.cols, to, from)
	}
}

// clearSpareRows drops the padding that a kernel has moved there. Nothing else
// writes those rows, so a NaN among it would otherwise stay for good.
func (m *Matrix) clearSpareRows() {
	if len(m.data) < cap(m.data) {
		clear(m.data[len(m.data):cap(m.data)])
	}
}

// Symmetrize sets m = (m + mᵀ)/2.
func (m *Matrix) Symmetrize() {
	m.mustBe(m.cols, m.rows)
	switch {
	case m.rows <= 1:
	case m.lanes == 1:
		kernel.Symmetrize(m.set, m.first(), simd.Parts(m.rows, simd.NarrowLen), m.stride*simd.EntryBytes)
		m.clearSpareRows()
	default:
		entries, n := m.entries(), m.rows
		for i := range n {
			for j := range i {
				upper, lower := &entries[j*n+i], &entries[i*n+j]
				for lane, v := range upper {
					v = (v + lower[lane]) / 2
					upper[lane], lower[lane] = v, v
				}
			}
		}
	}
}

// mirror completes a product of which only the lower blocks were computed.
func (m *Matrix) mirror() {
	vector, stride := m.set.Len(), m.stride*simd.EntryBytes
	for top := vector; top < m.rows; top += vector {
		down := simd.Parts(min(vector, m.rows-top), simd.NarrowLen)
		kernel.Transpose(m.set, &m.data[top], &m.data[top*m.stride], down, top/simd.NarrowLen, stride, stride)
	}
}
