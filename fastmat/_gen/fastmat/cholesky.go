package fastmat

import "github.com/mflq/mflq/internal/trace"

// A Cholesky has the inverse of the last matrix that it factored.
type Cholesky struct{ inverse *Matrix }

func NewCholesky(n int) *Cholesky { return &Cholesky{New(n, n)} }

// Factor reports whether a is positive definite by so wide a margin that round-off cannot have decided it,
// and that pivots of two rows lose nothing. A kernel's caller leaves any other a to the real Factor.
func (c *Cholesky) Factor(a *Matrix) trace.Truth {
	// The range keeps a determinant from overflow and underflow. AᵢᵢA⁻¹ᵢᵢ is 1 for a diagonal A, whatever its units.
	const least, most, coupling = 1e-150, 1e150, 1e4
	var tests []trace.Truth
	c.inverse.Copy(a)
	for _, p := range c.inverse.eliminate() {
		tests = append(tests, trace.AtMost(least, p.a), trace.AtMost(least, p.scale))
		if a.rows > 1 {
			tests = append(tests, trace.AtMost(p.scale, most))
		}
	}
	for i := 0; i < a.rows && a.rows > 1; i++ {
		tests = append(tests, trace.AtMost(trace.Times(a.At(i, i), c.inverse.At(i, i)), coupling))
	}
	return fold(tests, trace.Both)
}

func (c *Cholesky) Solve(dst, b *Matrix) { dst.Mul(c.inverse, b) }

func (c *Cholesky) Inverse() *Matrix { return c.inverse }

// InputCholesky is Input for the inverse that a Cholesky has.
func InputCholesky(name string, n int) *Cholesky { return &Cholesky{Input(name, n, n)} }
