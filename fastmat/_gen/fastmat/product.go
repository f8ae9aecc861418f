package fastmat

import "github.com/mflq/mflq/internal/trace"

type productForm uint

const transposed productForm = 1

func (m *Matrix) Mul(a, b *Matrix) {
	solved := a.solve(m, b)
	if !solved {
		m.product(nil, 1, a, b, 0)
	}
}

func (m *Matrix) TMul(a, b *Matrix) { m.product(nil, 1, a, b, transposed) }

// MulAdd takes a constant or a Scalar for alpha.
func (m *Matrix) MulAdd(c *Matrix, alpha any, a, b *Matrix) {
	switch alpha := alpha.(type) {
	case int:
		m.product(c, float64(alpha), a, b, 0)
	case trace.Scalar:
		scaled := New(b.Dims())
		scaled.Scale(alpha, b)
		m.product(c, 1, a, scaled, 0)
	default:
		panic("a factor is a whole number or a Scalar")
	}
}

func (m *Matrix) TMulAdd(c *Matrix, alpha float64, a, b *Matrix) {
	m.product(c, alpha, a, b, transposed)
}

func (m *Matrix) product(c *Matrix, alpha float64, a, b *Matrix, how productForm) {
	sums := New(m.Dims())
	if alpha != 1 && alpha != -1 {
		sums.product(nil, 1, a, b, how)
		m.AddScaled(c, alpha, sums)
		return
	}
	entry := a.At
	if how == transposed {
		a.mustBe(b.rows, m.rows)
		entry = func(i, p int) value { return a.At(p, i) }
	} else {
		a.mustBe(m.rows, b.rows)
	}
	b.mustBe(b.rows, m.cols)
	if c != nil {
		sums.Copy(c)
	}
	// A tile's sums, its part of a row of b and an entry of a fill the registers.
	const registers, widest = 15, 3
	width := parts(m.across, parts(m.across, widest))
	height := parts(m.rows, parts(m.rows, (registers-1-width)/width))
	for top := 0; top < m.rows; top += height {
		for left := 0; left < m.across; left += width {
			for p := range b.rows {
				for i := top; i < min(top+height, m.rows); i++ {
					for v := left; v < min(left+width, m.across); v++ {
						sums.row(i)[v] = trace.AddProduct(sums.row(i)[v], alpha, entry(i, p), b.row(p)[v])
					}
				}
			}
		}
	}
	m.Copy(sums)
}

// mulFresh spares a 4×4 product the wait for a's entries to come through memory. They stay in their halves
// of a vector, and each half sums its own two terms: once for its own columns, and once for those of the other half.
func (m *Matrix) mulFresh(a, b *Matrix) {
	if m.across > 1 || b.rows != narrowLen || vectorLen() != narrowLen {
		m.Mul(a, b)
		return
	}
	own, other := New(m.Dims()), New(m.Dims())
	for p, pick := range []string{"EVENLANES", "ODDLANES"} {
		outer, inner := trace.Do("OUTERHALVES", b.values[p], b.values[p+2]), trace.Do("INNERHALVES", b.values[p], b.values[p+2])
		for i, row := range a.values {
			entries := trace.Do(pick, row, row)
			other.values[i] = trace.AddProduct(other.values[i], 1, entries, inner)
			own.values[i] = trace.AddProduct(own.values[i], 1, entries, outer)
		}
	}
	m.fill(func(i, _ int) value {
		return trace.Add(own.values[i], trace.Do("INNERHALVES", other.values[i], other.values[i]))
	})
}

// symmetricProduct takes the blocks above the diagonal from those below, so nothing needs their own sums.
func (m *Matrix) symmetricProduct(c *Matrix, alpha float64, a, b *Matrix, how productForm) {
	m.product(c, alpha, a, b, how)
	m.mirror()
}

func (m *Matrix) mirror() {
	mT := New(m.Dims())
	mT.Transpose(m)
	for i := range m.rows {
		above := i/vectorLen() + 1
		copy(m.row(i)[above:], mT.row(i)[above:])
	}
}

func (m *Matrix) Transpose(a *Matrix) {
	m.mustBe(a.cols, a.rows)
	switch vectorLen() {
	case 1:
		m.fill(func(i, j int) value { return a.row(j)[i] })
	case narrowLen:
		for top := 0; top < m.rows; top += narrowLen {
			for v := range m.across {
				block := [narrowLen]value{zero(), zero(), zero(), zero()}
				for i := range min(narrowLen, a.rows-v*narrowLen) {
					block[i] = a.row(v*narrowLen + i)[top/narrowLen]
				}
				for i, column := range transpose4(block)[:min(narrowLen, m.rows-top)] {
					m.row(top + i)[v] = column
				}
			}
		}
	default:
		// With eight lanes, a product costs about as much as the shuffles.
		identity := New(a.rows, a.rows)
		identity.AddDiagonal(1)
		m.TMul(a, identity)
	}
}

func transpose4(rows [narrowLen]value) []value {
	columns := make([]value, narrowLen)
	for j, pick := range []string{"EVENLANES", "ODDLANES"} {
		upper, lower := zero(), zero()
		if rows[0] != zero() {
			upper = trace.Do(pick, rows[0], rows[1])
		}
		if rows[2] != zero() {
			lower = trace.Do(pick, rows[2], rows[3])
		}
		columns[j], columns[j+2] = trace.Do("LOWHALVES", upper, lower), trace.Do("HIGHHALVES", upper, lower)
	}
	return columns
}

func (m *Matrix) Symmetrize() {
	mT := New(m.Dims())
	mT.Transpose(m)
	m.fill(func(i, v int) value {
		if m.row(i)[v] == mT.row(i)[v] {
			return m.row(i)[v]
		}
		return trace.Times(trace.Add(m.row(i)[v], mT.row(i)[v]), 0.5)
	})
	if vectorLen() == 1 {
		m.mirror()
	}
}
