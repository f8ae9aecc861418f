package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A cyclicSolver is a plainCyclic for any size, with its kernels.
type cyclicSolver struct {
	*plainCyclic
	// general and diagonal are by the kind of H. Each is nil unless the size has it.
	general, diagonal kernel.CyclicFunc
	scratch           []float64
	// padded has A, G, H and X in whole panels, with further states that die at once. It is nil if the size has whole panels already.
	padded []*Matrix
}

// newCyclicSolver returns nil for a size at which doubling is as fast.
func newCyclicSolver(states int) *cyclicSolver {
	n := simd.Parts(states, panel) * panel
	// Padding may add a quarter.
	if 4*n > 5*states || n < 2*panel {
		return nil
	}
	c := &cyclicSolver{plainCyclic: newPlainCyclic(n)}
	if c.m.paddedNarrowly() {
		var words [2]int
		c.general, words[0] = kernel.Cyclic.For(n)
		c.diagonal, words[1] = kernel.CyclicDiagonal.For(n)
		c.scratch = simd.Floats(max(words[0], words[1]))
	}
	for i := 0; i < 4 && n != states; i++ {
		c.padded = append(c.padded, New(n, n))
	}
	return c
}

// seemsFast reports whether cyclic reduction is worth a try. It needs a cost on every state,
// and a finely sampled plant has its poles near 1, and a slow loop.
func (e *equation) seemsFast() bool {
	const mostMeanPole = 0.8
	a, q, trace := e.a.data, e.q.data[:len(e.a.data)], 0.0
	for i := 0; i < len(a); i += e.a.stride + 1 {
		if !(q[i] > 0) {
			return false
		}
		trace += a[i]
	}
	return math.Abs(trace) <= mostMeanPole*float64(e.a.rows)
}

// isFastRegulator reports whether the equation has no cross term and, unless a closed form serves, seems fast, with a diagonal Q.
// A game's last input has a negative weight.
func (e *equation) isFastRegulator() bool {
	last := e.r.rows - 1
	return e.s == nil && (e.a.rows == 2 || e.r.data[last*(e.r.stride+1)] > 0 && e.seemsFast() && e.q.isPositiveDiagonal())
}

// solve finds the fixed point of a step.
func (c *cyclicSolver) solve(x *Matrix, d stages) (converged bool) {
	a, g, h, result, diagonal := d.a, d.g, d.h, x, d.h.isPositiveDiagonal()
	if c.padded != nil {
		a, g, h, result = c.padded[0], c.padded[1], c.padded[2], c.padded[3]
		a.copyCorner(d.a)
		g.copyCorner(d.g)
		h.copyCorner(d.h)
		for i := x.rows; i < h.rows; i++ {
			h.Set(i, i, 1)
		}
	}
	run := c.general
	if diagonal {
		run = c.diagonal
	}
	if run != nil {
		converged = run(a.first(), g.first(), h.first(), result.first(), &c.scratch[0]) == 0
		c.span = c.scratch[0]
	} else {
		converged = c.plainCyclic.solve(result, a, g, h, diagonal)
	}
	if converged && result != x {
		x.copyCorner(result)
	}
	return converged
}

// copyCorner copies the entries that both squares have.
func (m *Matrix) copyCorner(a *Matrix) {
	n := min(m.rows, a.rows)
	for i := range n {
		copyRow(m.data[i*m.stride:], a.data[i*a.stride:][:n])
	}
}

// isPositiveDiagonal is for a symmetric m.
func (m *Matrix) isPositiveDiagonal() bool {
	var bits uint64
	for i := range m.rows {
		row := m.data[i*m.stride:][:i+1]
		for _, v := range row[:i] {
			bits |= math.Float64bits(v)
		}
		if bits<<1 != 0 || !(row[i] > 0) {
			return false
		}
	}
	return true
}

// What follows serves plainCyclic.

// A cyclicFactor solves U from B so that BᵀM⁻¹B = left(U)ᵀU. Kernels have other ways to.
type cyclicFactor = triangularFactor

func newCyclicFactor(n int) cyclicFactor { return newTriangularFactor(n) }

func (*triangularFactor) left(u *Matrix) *Matrix { return u }

// positive is for the kernels that take no roots. Here an M that is not positive definite has given NaN already.
func (*triangularFactor) positive() bool { return true }

func (t *triangularFactor) findRoot(row int) {
	m := t.m
	kernel.InverseRoot(m.set, &t.roots.data[row*panel], &m.data[row*(m.stride+1)], t.identity.first(), m.rows-panel-row, m.stride*simd.EntryBytes)
}

// substitute solves for a panel of b's first columns, given the panels below it.
func (t *triangularFactor) substitute(b *Matrix, row, cols int) {
	m := t.m
	kernel.Substitute(m.set, &b.data[row*m.stride], &m.data[row*(m.stride+1)], &t.roots.data[row*panel], m.rows-panel-row, cols, m.stride*simd.EntryBytes)
}

// lowerProduct is TMulAdd for the blocks on and below the diagonal. The others are left undefined.
func (m *Matrix) lowerProduct(c *Matrix, alpha float64, a, b *Matrix) {
	m.product(c, alpha, a, b, transposed|triangular)
}

// setToDiagonal sets a row to the magnitudes on a's diagonal.
func (m *Matrix) setToDiagonal(a *Matrix) {
	for i := range m.data[:m.cols] {
		m.data[i] = math.Abs(a.data[i*(a.stride+1)])
	}
}

// invertDiagonal sets m = a⁻¹ for a diagonal a.
func (m *Matrix) invertDiagonal(a *Matrix) {
	clear(m.data)
	for i := 0; i < len(m.data); i += m.stride + 1 {
		m.data[i] = 1 / a.data[i]
	}
}

// scaleColumns sets m to a, with each column times its entry in a row.
func (m *Matrix) scaleColumns(a, row *Matrix) {
	for i := 0; i < len(m.data); i += m.stride {
		kernel.Times(m.set, &m.data[i], &a.data[i], row.first(), m.across*m.set.Len())
	}
}

// greatestRatio returns that of like entries in two rows, or zero if it is less. It is NaN if one is.
func greatestRatio(a, b *Matrix) (greatest float64) {
	for i, v := range a.data[:a.cols] {
		if !(v <= greatest*b.data[i]) {
			greatest = max(greatest, v/b.data[i])
		}
	}
	return greatest
}
