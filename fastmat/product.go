package fastmat

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// tilesPerCall bounds one call into assembly, which the scheduler cannot interrupt.
const tilesPerCall = 64

// Mul sets m = a b.
func (m *Matrix) Mul(a, b *Matrix) {
	if l := m.layout; l.square != nil && l == a.layout && l == b.layout && m != a && m != b {
		l.square(a.first(), b.first(), m.first(), nil)
	} else {
		m.product(nil, 1, a, b, 0)
	}
}

// TMul sets m = aᵀb.
func (m *Matrix) TMul(a, b *Matrix) { m.product(nil, 1, a, b, transposed) }

// MulAdd sets m = c + α a b.
func (m *Matrix) MulAdd(c *Matrix, alpha float64, a, b *Matrix) { m.product(c, alpha, a, b, 0) }

// mulFresh is Mul, and tells a kernel that a has only just been computed.
func (m *Matrix) mulFresh(a, b *Matrix) { m.Mul(a, b) }

// TMulAdd sets m = c + α aᵀb.
func (m *Matrix) TMulAdd(c *Matrix, alpha float64, a, b *Matrix) {
	m.product(c, alpha, a, b, transposed)
}

// SymMulAdd is MulAdd for a result known to be symmetric. It leaves m exactly
// symmetric, and at larger sizes computes little more than half.
func (m *Matrix) SymMulAdd(c *Matrix, alpha float64, a, b *Matrix) {
	m.symmetricProduct(c, alpha, a, b, 0)
	m.Symmetrize()
}

// SymTMulAdd is TMulAdd for a result known to be symmetric, as SymMulAdd.
func (m *Matrix) SymTMulAdd(c *Matrix, alpha float64, a, b *Matrix) {
	m.symmetricProduct(c, alpha, a, b, transposed)
	m.Symmetrize()
}

// symmetricProduct leaves asymmetry at round-off level, which iterations do not mind.
func (m *Matrix) symmetricProduct(c *Matrix, alpha float64, a, b *Matrix, how productForm) {
	// With fewer tiles than this, mirroring costs more than it saves.
	if len(m.whole) < 3 {
		m.product(c, alpha, a, b, how)
		return
	}
	m.mustBe(m.cols, m.rows)
	m.product(c, alpha, a, b, how|triangular)
	m.mirror()
}

type productForm uint

const (
	transposed productForm = 1 << iota // of a
	triangular                         // only the layout's triangle is computed
	// Each multiple of laterTiles skips one call's worth of the plan.
	laterTiles
)

// product sets m = c + α op(a) b, or m = op(a) b if c is nil. At small sizes it
// costs as much as its kernel, so it has no loop and keeps nothing across a call.
func (m *Matrix) product(c *Matrix, alpha float64, a, b *Matrix, how productForm) {
	l := m.layout
	rows, depth, aRow, aStep := a.rows, a.cols, a.stride, 1
	if how&transposed != 0 {
		rows, depth, aRow, aStep = depth, rows, aStep, aRow
	}
	if m.rows != rows || b.rows != depth || b.cols != l.cols {
		panic(mat.ErrShape)
	}
	m.mustNotBe(a)
	m.mustNotBe(b)
	var add *float64
	if c != nil {
		m.mustMatch(c)
		add = c.first()
	}
	aRow, aStep = aRow*simd.EntryBytes, aStep*simd.EntryBytes
	tiles := l.whole
	if how < triangular && depth > 0 && len(tiles) > 0 && len(tiles) <= tilesPerCall {
		kernel.Product(l.set, m.first(), add, a.first(), b.first(), &tiles[0], len(tiles), depth, aRow, aStep, l.stride*simd.EntryBytes, alpha)
		return
	}
	if how&triangular != 0 {
		tiles = l.triangle
	}
	switch {
	case len(m.data) == 0:
	case depth == 0 && c == nil:
		clear(m.data)
	case depth == 0:
		m.Copy(c)
	default:
		if len(tiles) > tilesPerCall {
			done := int(how/laterTiles) * tilesPerCall
			if done+tilesPerCall < len(tiles) {
				m.product(c, alpha, a, b, how+laterTiles)
			}
			tiles = tiles[done:min(done+tilesPerCall, len(tiles))]
		}
		kernel.Product(l.set, m.first(), add, a.first(), b.first(), &tiles[0], len(tiles), depth, aRow, aStep, l.stride*simd.EntryBytes, alpha)
	}
}
