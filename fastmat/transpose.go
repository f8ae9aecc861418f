package fastmat

// Transpose sets m = aᵀ.
func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	m.mustNotBe(a)
	switch to, from := m.stride*entryBytes, a.stride*entryBytes; {
	case !useAssembly || m.length == 0:
		transposeGo(m, a)
	case m.problems == 1:
		transposeAsm(m.first(), a.first(), partsOf(a.rows, vectorLen), partsOf(a.cols, vectorLen), to, from)
		m.clearSpareRows()
	case m.problems == vectorLen:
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
	case useAssembly && m.problems == 1:
		symmetrizeAsm(m.first(), partsOf(m.rows, vectorLen), m.stride*entryBytes)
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
		height, stride := min(m.vector, m.rows-top), m.stride*entryBytes
		if useAssembly {
			transposeAsm(&m.data[top], &m.data[top*m.stride], partsOf(height, vectorLen), top/vectorLen, stride, stride)
			continue
		}
		for i := top; i < top+height; i++ {
			for j, v := range m.Row(i)[:top] {
				m.data[j*m.stride+i] = v
			}
		}
	}
}
