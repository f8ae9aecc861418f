package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// Transpose sets m = aᵀ.
func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	m.mustNotBe(a)
	if len(m.data) > 0 {
		down, across := simd.Parts(a.rows, simd.NarrowLen), simd.Parts(a.cols, simd.NarrowLen)
		kernel.Transpose(m.set, m.first(), a.first(), down, across, m.stride*simd.EntryBytes, a.stride*simd.EntryBytes)
		m.clearSpareRows()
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
	if m.rows > 1 {
		kernel.Symmetrize(m.set, m.first(), simd.Parts(m.rows, simd.NarrowLen), m.stride*simd.EntryBytes)
		m.clearSpareRows()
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
