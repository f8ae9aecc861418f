package fastmat

import "github.com/mflq/mflq/internal/trace"

// A cyclicFactor solves in panels where a size has several. Otherwise roots would only add to the waits.
// With a problem a lane, it takes them from M = L D Lᵀ, where nothing else waits for them.
// With a few rows, it takes none: a solution is M⁻¹B, and its left factor B.
type cyclicFactor struct {
	triangularFactor
	pivots []pivot
	lefts  map[*Matrix]*Matrix
}

func newCyclicFactor(n int) cyclicFactor {
	return cyclicFactor{triangularFactor: newTriangularFactor(n), lefts: map[*Matrix]*Matrix{}}
}

func (f *cyclicFactor) inPanels() bool { return vectorLen() > 1 && f.m.rows >= 2*panel }

func (f *cyclicFactor) factor(sides ...*Matrix) {
	switch {
	case f.inPanels():
		f.triangularFactor.factor(sides...)
		return
	case vectorLen() > 1:
		f.pivots = f.m.eliminate()
	default:
		f.factorEntries()
	}
	for _, b := range sides {
		f.solve(b)
	}
}

// factorEntries leaves L below the diagonal, and the roots of D⁻¹ on it.
func (f *cyclicFactor) factorEntries() {
	m := f.m
	for k := range m.rows {
		reciprocal := trace.Over(1, m.At(k, k))
		for i := m.rows - 1; i > k; i-- {
			factor := trace.Times(m.At(i, k), reciprocal)
			for j := k + 1; j <= i; j++ {
				m.row(i)[j] = trace.AddProduct(m.At(i, j), -1, factor, m.At(j, k))
			}
			m.row(i)[k] = factor
		}
		m.row(k)[k] = trace.Do("FSQRT", reciprocal)
	}
}

func (f *cyclicFactor) solve(b *Matrix) {
	switch {
	case f.inPanels():
		f.triangularFactor.solve(b)
	case vectorLen() > 1:
		f.lefts[b] = New(b.Dims())
		f.lefts[b].Copy(b)
		for i, p := range f.pivots {
			p.apply(b, i == len(f.pivots)-1)
		}
	default:
		f.solveEntries(b)
	}
}

// solveEntries takes as many columns at a time as the registers hold.
func (f *cyclicFactor) solveEntries(b *Matrix) {
	const registers = 14
	width := parts(b.cols, parts(b.cols, registers/b.rows))
	for left := 0; left < b.cols; left += width {
		for k := range b.rows {
			for i := k + 1; i < b.rows; i++ {
				for j := left; j < min(left+width, b.cols); j++ {
					b.row(i)[j] = trace.AddProduct(b.At(i, j), -1, f.m.At(i, k), b.At(k, j))
				}
			}
			for j := left; j < min(left+width, b.cols); j++ {
				b.row(k)[j] = trace.Times(f.m.At(k, k), b.At(k, j))
			}
		}
	}
}

func (f *cyclicFactor) left(b *Matrix) *Matrix {
	if left := f.lefts[b]; left != nil {
		return left
	}
	return b
}

func (f *cyclicFactor) positive() trace.Truth { return allPositive(f.pivots) }

// allPositive reports whether some pivots are positive definite, with determinants that did not overflow.
func allPositive(pivots []pivot) trace.Truth {
	const least = 1e-300
	if pivots == nil {
		return trace.Mask(0, wideLen)
	}
	var tests []trace.Truth
	for _, p := range pivots {
		tests = append(tests, trace.AtMost(least, p.scale))
		if p.last-p.first > 1 {
			tests = append(tests, trace.AtMost(least, p.a))
		}
	}
	return fold(tests, trace.Both)
}
