package fastmat

import "github.com/mflq/mflq/internal/trace"

// findRoot takes two rows at a time, as eliminate does.
func (t *triangularFactor) findRoot(row int) {
	block := t.reduced(t.m, row, row/narrowLen, 1)
	var e [panel][panel]value
	for i := range panel {
		for j := 0; j <= i; j += 2 {
			e[i][j], e[i][j+1] = block.pairAt(i, j)
		}
	}
	// The block is [A Bᵀ; B D]. With Y = D⁻¹B, its root is [W(A − BᵀY)·(I, −Yᵀ); (0, W(D))].
	var w [panel][panel]value
	root := func(i int, a, b, d value) (scale value) {
		determinant := trace.AddProduct(trace.Times(a, d), -1, b, b)
		scale = trace.Over(1, determinant)
		first := trace.Over(1, trace.Do("FSQRT", trace.Times(determinant, d)))
		w[i][i], w[i][i+1], w[i+1][i+1] = trace.Times(d, first), trace.Times(minus(zero(), b), first), trace.Over(1, trace.Do("FSQRT", d))
		return scale
	}
	scale := root(2, e[2][2], e[3][2], e[3][3])
	var y [2][2]value // times D's determinant
	for j := range 2 {
		y[0][j] = trace.AddProduct(trace.Times(e[3][3], e[2][j]), -1, e[3][2], e[3][j])
		y[1][j] = trace.AddProduct(trace.Times(e[2][2], e[3][j]), -1, e[3][2], e[2][j])
	}
	complement := func(i, j int) value {
		return trace.AddProduct(e[i][j], -1, sumOfProducts(zero(), e[2][i], y[0][j], e[3][i], y[1][j]), scale)
	}
	root(0, complement(0, 0), complement(1, 0), complement(1, 1))
	scale = minus(zero(), scale)
	for j := range 2 {
		upper, lower := trace.Times(y[j][0], scale), trace.Times(y[j][1], scale)
		w[0][2+j], w[1][2+j] = sumOfProducts(zero(), w[0][0], upper, w[0][1], lower), trace.Times(w[1][1], lower)
	}
	// Here roots holds each entry in every lane of a vector.
	if t.roots.across != panel {
		t.roots = New(t.m.rows, panel*narrowLen)
	}
	for i := range panel {
		copy(t.roots.row(row + i)[i:], w[i][i:])
	}
}

// reduced returns some vectors of a panel of b − TᵀU, where U is the rows of b below it.
func (t *triangularFactor) reduced(b *Matrix, row, first, vectors int) *Matrix {
	sums := New(panel, vectors*narrowLen)
	sums.fill(func(i, v int) value { return b.row(row + i)[first+v] })
	for below := b.rows - 1; below >= row+panel; below-- {
		sums.fill(func(i, v int) value {
			return trace.AddProduct(sums.row(i)[v], -1, t.m.At(below, row+i), b.row(below)[first+v])
		})
	}
	return sums
}

func (t *triangularFactor) substitute(b *Matrix, row, cols int) {
	sums := t.reduced(b, row, 0, cols/narrowLen)
	for i := range panel {
		solved := b.row(row + i)[:sums.across]
		for j := i; j < panel; j++ {
			for v := range solved {
				solved[v] = trace.AddProduct([]value{zero(), solved[v]}[min(j-i, 1)], 1, t.roots.row(row + i)[j], sums.row(j)[v])
			}
		}
	}
}

// lowerProduct mirrors only what is needed, as with any step.
func (m *Matrix) lowerProduct(c *Matrix, alpha float64, a, b *Matrix) {
	m.symmetricProduct(c, alpha, a, b, transposed)
}

func (m *Matrix) setToDiagonal(a *Matrix) { m.Copy(a.DiagonalSizes()) }

func (m *Matrix) invertDiagonal(a *Matrix) {
	reciprocals := a.DiagonalSizes()
	reciprocals.fill(func(_, v int) value { return trace.Over(1, reciprocals.values[v]) })
	m.fill(func(i, v int) value { return diagonalPart(reciprocals.values[v], i, v) })
}

func (m *Matrix) scaleColumns(a, row *Matrix) {
	m.fill(func(i, v int) value { return trace.Times(a.row(i)[v], row.values[v]) })
}

// greatestRatio may miss a NaN, which the residual will show.
func greatestRatio(a, b *Matrix) trace.Scalar {
	greatest, _ := GreatestRatio(a, b)
	return greatest
}

// MaxAbs is for a row of magnitudes, and may miss a NaN too.
func (m *Matrix) MaxAbs() trace.Scalar { return m.greatest() }

// TraceCyclic is plainCyclic.solve.
func TraceCyclic(n int, diagonal bool) {
	c, x := newPlainCyclic(n), New(n, n)
	converged := c.solve(x, Input("a", n, n), Input("reach", n, n), Input("h", n, n), diagonal)
	Output("x", x)
	trace.Report(c.span)
	trace.Return(converged)
}

// TraceRegulator is Riccati.solvePlain by cyclic reduction, for a diagonal Q and no cross term.
func TraceRegulator(n, m int) {
	r, c, e, x, k := newPlainRiccati(n, m), newPlainCyclic(n), inputEquation(n, m), New(n, n), New(m, n)
	e.s = nil
	e.q.fill(func(i, v int) value {
		if v != i/vectorLen() {
			return zero()
		}
		return e.q.row(i)[v]
	})
	r.reduce(e)
	solved := c.solve(x, e.a, r.doubling.g, e.q, true)
	regular := r.closeLoop(k, x, e)
	weight := New(m, m)
	weight.Copy(e.r)
	solved = trace.Both(trace.Both(solved, allPositive(weight.eliminate())), trace.Both(regular, r.accurate(x, k, e, c.span)))
	r.output(x, k, c.span, solved, solved)
}
