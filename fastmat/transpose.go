package fastmat

// Transpose sets m = aᵀ.
func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	m.mustNotBe(a)
	switch {
	case !useAssembly || m.vectors == 0:
		transposeGo(m, a)
	case m.problems == 1:
		transposeAsm(m.first(), a.first(), vectorsFor(a.rows), vectorsFor(a.cols), m.stride*entryBytes, a.stride*entryBytes)
	default:
		transposeLanesAsm(m.first(), a.first(), a.rows, a.cols, m.stride*entryBytes, a.stride*entryBytes)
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
	if useAssembly && m.vectors > 0 && m.problems == 1 {
		symmetrizeAsm(m.first(), vectorsFor(m.rows), m.stride*entryBytes)
	} else {
		symmetrizeGo(m, m.rows)
	}
}

// mirror completes a product of which only the upper blocks were computed.
func (m *Matrix) mirror() {
	m.mustBe(m.cols, m.rows)
	if useAssembly && m.vectors > 0 {
		mirrorAsm(m.first(), vectorsFor(m.rows), m.stride*entryBytes)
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
