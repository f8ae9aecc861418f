package identify

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// A curvature sums a predictor's Gauss-Newton Hessian H by dynamic programming, which
// takes about n/4 times less work than the products of its Jacobian. A change δθ of Θ moves
// the state by δx′ = Fδx + Dδθ, with D = I ⊗ zᵀ, and the cost of the rows from some row on by
// ½δxᵀPδx + δxᵀXδθ + ½δθᵀHδθ. One row earlier,
//
//	H += DᵀY + YᵀD,   Y = X + ½PD;     X = Fᵀ(X + PD)
//
// and a first state that is free to move takes XᵀP⁻¹X from H.
type curvature struct {
	*predictor
	x, spare *fastmat.Matrix
	// The rows of zs and ys wait to be added to products, which is Σ z·vec(Y)ᵀ.
	zs, ys, products *fastmat.Matrix
	waiting          int
	starts           *fastmat.Matrix // Σ XᵀP⁻¹X
}

func newCurvature(f *predictor) *curvature {
	size := f.n * f.q
	return &curvature{
		predictor: f, x: fastmat.New(f.n, size), spare: fastmat.New(f.n, size), starts: fastmat.New(size, size),
		zs: fastmat.New(batchRows, f.q), ys: fastmat.New(batchRows, f.n*size), products: fastmat.New(f.q, f.n*size),
	}
}

// add takes the piece that the predictor has just followed.
func (c *curvature) add(rows int) {
	n, q := c.n, c.q
	c.x.Zero()
	for t := rows - 2; t >= 0; t-- {
		z, p, y := c.zAt(t), c.gramian(rows-1-t), c.ys.Row(c.waiting)
		copy(c.zs.Row(c.waiting), z)
		for i := range n {
			row := c.x.Row(i)
			for a, entry := range p.Row(i) {
				x, y, half := row[a*q:][:len(z)], y[(i*n+a)*q:][:len(z)], entry/2
				for j, v := range z {
					step := half * v
					middle := x[j] + step
					y[j], x[j] = middle, middle+step
				}
			}
		}
		c.spare.TMul(c.f, c.x)
		c.x, c.spare = c.spare, c.x
		c.waiting++
		if c.waiting == batchRows {
			c.flush()
		}
	}
	if !c.exact {
		c.precision.Solve(c.spare, c.x)
		c.starts.SymTMulAdd(c.starts, 1, c.x, c.spare)
	}
}

func (c *curvature) flush() {
	for row := c.waiting; row < batchRows; row++ {
		clear(c.zs.Row(row))
	}
	c.products.TMulAdd(c.products, 1, c.zs, c.ys)
	c.waiting = 0
}

func (c *curvature) total() *mat.Dense {
	c.flush()
	size := c.n * c.q
	half := func(row, col int) float64 { return c.products.Row(row % c.q)[row/c.q*size+col] }
	h := c.starts.Dense()
	h.Apply(func(row, col int, start float64) float64 { return half(row, col) + half(col, row) - start }, h)
	return h
}
