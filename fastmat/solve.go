package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// Cholesky tests a symmetric matrix for positive definiteness, and solves with it.
//
// It runs the root-free Cholesky elimination A = L D Lᵀ, and carries each step
// through the rows above the pivot too. That leaves A⁻¹, so a solve is one product.
type Cholesky struct {
	inverter
	inverse *Matrix
	// kernel is nil unless the size has one.
	kernel  kernel.FactorFunc
	scratch *float64
}

// NewCholesky returns a factorisation for n×n matrices.
func NewCholesky(n int) *Cholesky {
	c := &Cholesky{inverter: inverter{scales: New(1, n)}, inverse: New(n, n)}
	if factor, words := kernel.Factor.For(n); factor != nil {
		c.kernel, c.scratch = factor, &simd.Floats(words)[0]
	}
	return c
}

// Factor reports whether a is positive definite: whether every entry of D is positive.
func (c *Cholesky) Factor(a *Matrix) bool {
	if a.rows == 1 && a.layout == c.inverse.layout {
		// One input is common, and a kernel's call costs several divisions.
		pivot, inverse := a.data[0], 1/a.data[0]
		c.inverse.data[0] = inverse
		return pivot > 0 && check.IsFinite(pivot+inverse)
	}
	if c.factorFirmly(a) {
		return true
	}
	c.inverse.Copy(a)
	return c.sweep(c.inverse, positivePivots) && check.IsFinite(c.inverse.MaxAbs()+a.Trace())
}

// factorFirmly is Factor by the kernel, which accepts only a matrix that is far from singular.
func (c *Cholesky) factorFirmly(a *Matrix) bool {
	return c.kernel != nil && a.layout == c.inverse.layout && c.kernel(a.first(), c.inverse.first(), c.scratch) == 0
}

// Inverse returns A⁻¹ itself, not a copy, for the last A, which Factor must have accepted.
func (c *Cholesky) Inverse() *Matrix { return c.inverse }

// Solve sets dst = A⁻¹b for the last A, which Factor must have accepted. dst may not be b.
func (c *Cholesky) Solve(dst, b *Matrix) { dst.Mul(c.inverse, b) }

// Solve sets dst = a⁻¹b, and reports whether that exists and is finite. dst may not be a or b.
func (s *Solver) Solve(dst, a, b *Matrix) bool {
	return s.solve(dst, a, b) && check.IsFinite(dst.MaxAbs())
}
