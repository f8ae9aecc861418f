package fastmat

import "github.com/mflq/mflq/internal/check"

// Cholesky tests a symmetric matrix for positive definiteness, and solves with it.
//
// It runs the root-free Cholesky elimination A = L D Lᵀ, and carries each step
// through the rows above the pivot too. That leaves A⁻¹, so a solve is one product.
type Cholesky struct {
	inverter
	inverse *Matrix
}

// NewCholesky returns a factorisation for n×n matrices.
func NewCholesky(n int) *Cholesky {
	c := &Cholesky{}
	allocate(1, shape{&c.inverse, n, n}, shape{&c.scales, 1, n})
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
	c.inverse.Copy(a)
	return c.sweep(c.inverse, 0, positivePivots) == a.rows && check.IsFinite(c.inverse.MaxAbs()+a.Trace())
}

// Solve sets dst = A⁻¹b for the last A, which Factor must have accepted. dst may not be b.
func (c *Cholesky) Solve(dst, b *Matrix) { dst.Mul(c.inverse, b) }

// Solver solves square systems by elimination with pivoting.
type Solver struct {
	inverter
	inverse, residual *Matrix
}

// NewSolver returns a solver for n equations and cols right-hand sides.
func NewSolver(n, cols int) *Solver { return newSolver(n, cols, 1) }

func newSolver(n, cols, lanes int) *Solver {
	s := &Solver{inverter: inverter{swaps: make([]int, n)}}
	allocate(lanes, shape{&s.inverse, n, n}, shape{&s.residual, n, cols}, shape{&s.scales, 1, n})
	return s
}

// Solve sets dst = a⁻¹b, and reports whether that exists and is finite. dst may not be a or b.
func (s *Solver) Solve(dst, a, b *Matrix) bool {
	return s.solve(dst, a, b) && check.IsFinite(dst.MaxAbs())
}

func (s *Solver) solve(dst, a, b *Matrix) bool {
	regular := s.factor(a)
	if !regular {
		return false
	}
	dst.Mul(s.inverse, b)
	// One step of refinement gives the small residual that an inverse alone does not.
	if a.rows > 1 {
		s.residual.MulAdd(b, -1, a, dst)
		dst.MulAdd(dst, 1, s.inverse, s.residual)
	}
	return true
}

func (s *Solver) factor(a *Matrix) bool {
	s.inverse.Copy(a)
	return s.invert(s.inverse)
}
