package fastmat

import (
	"math"

	"github.com/mflq/mflq/internal/simd"
)

// doubling is the structure-preserving doubling algorithm (Anderson, 1978; Chu,
// Fan, Lin and Wang, 2004) for X = H + AᵀX(I + GX)⁻¹A. Step k holds in H the
// optimal cost of 2ᵏ stages.
type doubling struct {
	a, g, h            *Matrix
	identity           *Matrix
	w, carried, t1, t2 *Matrix
	inverter
	steps int
}

func newDoubling(n, problems int) *doubling {
	d := &doubling{inverter: inverter{swaps: make([]int, n)}}
	allocate(problems,
		shape{&d.a, n, n}, shape{&d.g, n, n}, shape{&d.h, n, n}, shape{&d.identity, n, n},
		shape{&d.w, n, n}, shape{&d.carried, n, n}, shape{&d.t1, n, n}, shape{&d.t2, n, n}, shape{&d.scales, 1, n})
	d.identity.AddDiagonal(1)
	return d
}

// runQuickly is run, but in one kernel where there is one. That kernel does not
// pivot, so only a residual can vouch for its result.
func (d *doubling) runQuickly(tolerance float64, limit int) bool {
	const largestLaneSquare = 4
	if d.a.kernels == wideLaneKernels && d.a.rows <= largestLaneSquare {
		d.steps = doubleLanesWide(d.a.first(), d.g.first(), d.h.first(), d.w.first(), d.t1.first(), d.t2.first(), d.a.rows, limit, tolerance)
		return d.steps < limit
	}
	if !d.a.oneVector {
		return d.run(tolerance, limit)
	}
	d.t2.Transpose(d.a)
	a, aT, g, h, identity, w, t := d.a.first(), d.t2.first(), d.g.first(), d.h.first(), d.identity.first(), d.w.first(), d.t1.first()
	if d.a.vector == simd.WideLen {
		d.steps = doubleWide(a, aT, g, h, identity, w, t, d.a.rows, limit, tolerance)
	} else {
		d.steps = doubleAsm(a, aT, g, h, identity, w, t, d.a.rows, limit, tolerance)
	}
	return d.steps < limit
}

// run doubles until the squared norm of A, which carries what H still lacks, is under the tolerance.
func (d *doubling) run(tolerance float64, limit int) bool {
	previous := math.Inf(1)
	for d.steps = 1; d.steps <= limit; d.steps++ {
		// W = (I + GH)⁻¹
		d.w.MulAdd(d.identity, 1, d.g, d.h)
		if !d.invert(d.w) {
			return false
		}
		d.addToCost()
		// The next A = A W A
		d.t1.Mul(d.a, d.carried)
		size := Dot(d.t1, d.t1)
		if size <= tolerance || !finite(size) {
			return size <= tolerance
		}
		if size*previous <= tolerance {
			// This step changed W by about previous, so the last can do with the old one.
			d.a, d.t1 = d.t1, d.a
			d.addToCost()
			d.steps++
			return true
		}
		// G += A W G Aᵀ
		d.carried.symmetricProduct(nil, 1, d.w, d.g, 0)
		d.t2.Transpose(d.a)
		d.w.Mul(d.carried, d.t2)
		d.g.symmetricProduct(d.g, 1, d.a, d.w, 0)
		d.a, d.t1, previous = d.t1, d.a, size
	}
	return false
}

// addToCost sets H += AᵀH W A, and leaves W A in carried.
func (d *doubling) addToCost() {
	d.t1.Mul(d.h, d.a)
	d.carried.Mul(d.w, d.a)
	d.h.symmetricProduct(d.h, 1, d.t1, d.carried, transposed)
}
