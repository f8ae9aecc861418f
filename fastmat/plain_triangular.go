package fastmat

// This file is also traced into kernels, so it may use only what _gen/fastmat has too.

// panel is the number of rows that a triangular solve takes at a time.
const panel = 4

// A triangularFactor is the T of M = TᵀT. It solves U = T⁻ᵀB, so that BᵀM⁻¹B = UᵀU, at half the cost of a product.
// The size is in whole panels, and an M that is not positive definite gives NaN.
//
// T is lower triangular. So it is found from the last row up, out of the blocks that a symmetric product computes.
type triangularFactor struct {
	// m takes M, and then holds T below its diagonal blocks.
	m *Matrix
	// roots has the inverse transposes of those blocks, one under another.
	roots, identity *Matrix
}

func newTriangularFactor(n int) triangularFactor {
	var t triangularFactor
	allocate(shape{&t.m, n, n}, shape{&t.roots, n, panel}, shape{&t.identity, panel, panel})
	t.identity.AddDiagonal(1)
	return t
}

// factor finds T, and overwrites each of some square matrices with its solution. Those fill the waits for the roots.
func (t *triangularFactor) factor(sides ...*Matrix) {
	n := t.m.rows
	for row := n - panel; row >= -panel; row -= panel {
		if row >= 0 {
			t.findRoot(row)
		}
		for i := 0; i < len(sides) && row+panel < n; i++ {
			t.substitute(sides[i], row+panel, n)
		}
		if row > 0 {
			t.substitute(t.m, row, row)
		}
	}
}

// solve overwrites one more matrix with its solution.
func (t *triangularFactor) solve(b *Matrix) {
	for row := b.rows - panel; row >= 0; row -= panel {
		t.substitute(b, row, b.cols)
	}
}
