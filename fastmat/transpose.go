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
func (m *Matrix) clearSpareRows() { clear(m.data[m.length:]) }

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
	if useAssembly && m.length > 0 && m.problems == 1 {
		symmetrizeAsm(m.first(), partsOf(m.rows, vectorLen), m.stride*entryBytes)
		m.clearSpareRows()
	} else {
		symmetrizeGo(m, m.rows)
	}
}

// mirror completes a product of which only the upper blocks were computed.
func (m *Matrix) mirror() {
	m.mustBe(m.cols, m.rows)
	if useAssembly && m.length > 0 {
		mirrorAsm(m.first(), partsOf(m.rows, vectorLen), m.stride*entryBytes)
		m.clearSpareRows()
	} else {
		symmetrizeGo(m, vectorLen)
	}
}

// symmetrizeGo averages within the diagonal blocks of the given size, and
// copies the rest from above the diagonal.
func symmetrizeGo(m *Matrix, block int) {
	for i := range m.rows {
		start := 0
		if i >= block {
			start = i - i%block
		}
		for j := range i {
			upper, lower := m.data[j*m.stride+i*m.problems:][:m.problems], m.data[i*m.stride+j*m.problems:]
			for problem, v := range upper {
				if j >= start {
					v = (v + lower[problem]) / 2
				}
				upper[problem], lower[problem] = v, v
			}
		}
	}
}
