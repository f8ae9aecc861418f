package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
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

func newDoubling(n, lanes int) *doubling {
	d := &doubling{inverter: inverter{swaps: make([]int, n)}}
	allocate(lanes,
		shape{&d.a, n, n}, shape{&d.g, n, n}, shape{&d.h, n, n}, shape{&d.identity, n, n},
		shape{&d.w, n, n}, shape{&d.carried, n, n}, shape{&d.t1, n, n}, shape{&d.t2, n, n}, shape{&d.scales, 1, n})
	d.identity.AddDiagonal(1)
	return d
}

// runFused is run, but in one kernel where there is one. That kernel does not
// pivot, so its result must be checked by a residual.
func (d *doubling) runFused(tolerance float64, limit int) bool {
	switch a := d.a; {
	case a.lanes > 1 && a.set == simd.Wide && a.rows <= kernel.LargestLaneSquare:
		d.steps = kernel.DoubleLanes(a.set, a.first(), d.g.first(), d.h.first(), d.w.first(), d.t1.first(), d.t2.first(), a.rows, limit, tolerance)
	case a.oneVector:
		d.t2.Transpose(a)
		d.steps = kernel.Double(a.set, a.first(), d.t2.first(), d.g.first(), d.h.first(), d.identity.first(), d.w.first(), d.t1.first(), a.rows, limit, tolerance)
	default:
		return d.run(tolerance, limit)
	}
	return d.steps < limit
}

// run doubles until the squared norm of A, which bounds the terms that H still lacks, is under the tolerance.
func (d *doubling) run(tolerance float64, limit int) bool {
	previous := math.Inf(1)
	for d.steps = 1; d.steps <= limit; d.steps++ {
		// W = (I + GH)⁻¹
		d.w.MulAdd(d.identity, 1, d.g, d.h)
		regular := d.invert(d.w)
		if !regular {
			return false
		}
		d.addToCost()
		// The next A = A W A
		d.t1.Mul(d.a, d.carried)
		size := Dot(d.t1, d.t1)
		if size <= tolerance || !check.IsFinite(size) {
			d.a, d.t1 = d.t1, d.a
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
