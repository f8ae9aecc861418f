package fastmat

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
)

// tilesPerCall bounds one call into assembly, which the scheduler cannot interrupt.
const tilesPerCall = 64

// Mul sets m = a b.
func (m *Matrix) Mul(a, b *Matrix) {
	switch l := m.layout; {
	case l != a.layout || l != b.layout || !l.oneVector || m == a || m == b:
		m.product(nil, 1, a, b, 0)
	case l.vector == simd.WideLen:
		squareProductWide(m.first(), a.first(), b.first(), l.rows)
	default:
		squareProductAsm(m.first(), a.first(), b.first(), l.rows)
	}
}

// TMul sets m = aᵀb.
func (m *Matrix) TMul(a, b *Matrix) { m.product(nil, 1, a, b, transposed) }

// MulAdd sets m = c + α a b.
func (m *Matrix) MulAdd(c *Matrix, alpha float64, a, b *Matrix) { m.product(c, alpha, a, b, 0) }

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
	if len(m.whole) < 3 || m.problems > 1 {
		m.product(c, alpha, a, b, how)
		return
	}
	m.mustBe(m.cols, m.rows)
	m.product(c, alpha, a, b, how|lowerOnly)
	m.mirror()
}

type productForm uint

const (
	transposed productForm = 1 << iota // of a
	lowerOnly                          // the blocks above the diagonal are left as they are
	// Each multiple of laterTiles skips one call's worth of the plan.
	laterTiles
)

// product sets m = c + α op(a) b, or m = op(a) b if c is nil. At small sizes it
// costs as much as its kernel, so it has no loop and keeps nothing across a call.
func (m *Matrix) product(c *Matrix, alpha float64, a, b *Matrix, how productForm) {
	l := m.layout
	rows, depth, aRow, aStep := a.rows, a.cols, a.stride, a.problems
	if how&transposed != 0 {
		rows, depth, aRow, aStep = depth, rows, aStep, aRow
	}
	if l.rows != rows || b.rows != depth || b.cols != l.cols {
		panic(mat.ErrShape)
	}
	m.mustNotBe(a)
	m.mustNotBe(b)
	var add *float64
	if c != nil {
		m.mustMatch(c)
		add = c.first()
	}
	tiles := l.whole
	if how&lowerOnly != 0 {
		tiles = l.lower
	}
	if l.kernels == goKernels || depth == 0 || len(tiles) == 0 {
		productGo(m, c, alpha, a, b, depth, aRow, aStep, how&lowerOnly != 0)
		return
	}
	plan, count := &tiles[0].kind, len(tiles)
	if count > tilesPerCall {
		done := int(how/laterTiles) * tilesPerCall
		if done+tilesPerCall < count {
			m.product(c, alpha, a, b, how+laterTiles)
		}
		plan, count = &tiles[done].kind, min(count-done, tilesPerCall)
	}
	switch aRow, aStep, stride := aRow*simd.EntryBytes, aStep*simd.EntryBytes, l.stride*simd.EntryBytes; l.kernels {
	case asmKernels:
		productAsm(m.first(), add, a.first(), b.first(), plan, count, depth, aRow, aStep, stride, alpha)
	case wideKernels:
		productWide(m.first(), add, a.first(), b.first(), plan, count, depth, aRow, aStep, stride, alpha)
	case asmLaneKernels:
		productLanesAsm(m.first(), add, a.first(), b.first(), plan, count, depth, aRow, aStep, stride, alpha)
	default:
		productLanesWide(m.first(), add, a.first(), b.first(), plan, count, depth, aRow, aStep, stride, alpha)
	}
}

// productGo reads entry (i, p) of op(a) at i·aRow + p·aStep.
func productGo(dst, c *Matrix, alpha float64, a, b *Matrix, depth, aRow, aStep int, lower bool) {
	lane := min(dst.problems-1, 1) // 1 where each lane has an entry of its own in a
	for i := range dst.rows {
		end := dst.width
		if lower {
			end = i + 1
		}
		for j := 0; j < end; j += simd.NarrowLen {
			var s0, s1, s2, s3 float64
			for p := range depth {
				x, y := a.data[i*aRow+p*aStep:], (*[simd.NarrowLen]float64)(b.data[p*b.stride+j:])
				s0 += x[0] * y[0]
				s1 += x[lane] * y[1]
				s2 += x[2*lane] * y[2]
				s3 += x[3*lane] * y[3]
			}
			if c != nil {
				z := (*[simd.NarrowLen]float64)(c.data[i*c.stride+j:])
				s0, s1, s2, s3 = z[0]+alpha*s0, z[1]+alpha*s1, z[2]+alpha*s2, z[3]+alpha*s3
			}
			*(*[simd.NarrowLen]float64)(dst.data[i*dst.stride+j:]) = [simd.NarrowLen]float64{s0, s1, s2, s3}
		}
	}
}
