package fastmat

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd/simdtest"
)

// guarded returns a matrix with normal entries.
func guarded(g *simdtest.Guards, rows, cols int) *Matrix {
	m := New(rows, cols)
	m.data = g.Zeros(cap(m.data))[:len(m.data)]
	for i := range rows {
		for j, row := 0, m.Row(i); j < len(row); j++ {
			row[j] = g.NormFloat64()
		}
	}
	return m
}

// entries lists those of m, and then the size of its padding, which must stay zero.
func entries(m *Matrix) (values []float64) {
	padding := 0.0
	for i, v := range m.data[:cap(m.data)] {
		if i/m.stride >= m.rows || i%m.stride >= m.cols {
			padding += math.Abs(v)
		} else {
			values = append(values, v)
		}
	}
	return append(values, padding)
}

// eachShape visits every test size under each kernel set.
func eachShape(t *testing.T, visit func(t *testing.T, n int)) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range simdtest.Sizes() {
			visit(t, n)
		}
	})
}

func TestProductsMatchTwins(t *testing.T) {
	eachShape(t, func(t *testing.T, n int) {
		for _, dims := range [][3]int{{n, n, n}, {n, 3, 7}, {5, n, 2}, {6, 1, n}, {n, 0, n}, {0, n, n}} {
			rows, depth, cols := dims[0], dims[1], dims[2]
			simdtest.Agree(t, fmt.Sprint(dims), n, func(g *simdtest.Guards) (all []float64) {
				a, aT, b := guarded(g, rows, depth), guarded(g, depth, rows), guarded(g, depth, cols)
				c, m := guarded(g, rows, cols), guarded(g, rows, cols)
				products := []func(){
					func() { m.Mul(a, b) }, func() { m.TMul(aT, b) },
					func() { m.MulAdd(c, -0.7, a, b) }, func() { m.TMulAdd(m, 0.3, aT, b) },
				}
				if rows == cols {
					products = append(products, func() { m.Zero(); m.SymTMulAdd(m, -1, b, b) }, func() { aT.Transpose(a); m.SymMulAdd(m, 2, a, aT) })
				}
				for _, product := range products {
					product()
					all = append(all, entries(m)...)
				}
				return all
			})
		}
	})
}

func TestEntrywiseKernelsMatchTwins(t *testing.T) {
	eachShape(t, func(t *testing.T, n int) {
		for _, cols := range []int{n, 3} {
			simdtest.Agree(t, fmt.Sprint(n, cols), n, func(g *simdtest.Guards) []float64 {
				a, b, m, mT := guarded(g, n, cols), guarded(g, n, cols), guarded(g, n, cols), guarded(g, cols, n)
				m.AddScaled(a, -1.5, b)
				mT.Transpose(m)
				if n == cols {
					m.Symmetrize()
				}
				dots := guarded(g, 1, cols)
				dots.ColumnDots(a, b)
				return append(append(append(entries(dots), Dot(a, b), a.MaxAbs()), entries(m)...), entries(mT)...)
			})
		}
	})
}

func TestPreciseProductsKeepTwiceTheDigits(t *testing.T) {
	eachShape(t, func(t *testing.T, n int) {
		const rows, depth = 2, 7
		g := simdtest.NewGuards(n)
		a, b, start := guarded(g, rows, depth), guarded(g, depth, n), guarded(g, rows, n)
		exactly := func(v float64) *big.Rat { return new(big.Rat).SetFloat64(v) }
		for _, sign := range []float64{1, -1} {
			w := precise{guarded(g, rows, n), guarded(g, rows, n)}
			w.high.Copy(start)
			w.low.Scale(0x1p-60, start)
			w.addProduct(sign, precise{high: a}, precise{high: b}, 0)
			for e := range rows * n {
				i, j := e/n, e%n
				miss := exactly(start.At(i, j))
				for _, v := range []float64{0x1p-60 * start.At(i, j), -w.high.At(i, j), -w.low.At(i, j)} {
					miss.Add(miss, exactly(v))
				}
				for p := range depth {
					miss.Add(miss, new(big.Rat).Mul(exactly(sign*a.At(i, p)), exactly(b.At(p, j))))
				}
				if off, _ := miss.Float64(); !(math.Abs(off) < 1e-29) {
					t.Fatalf("with %d columns and the sign %v, entry (%d, %d) is off by %.2g", n, sign, i, j, off)
				}
			}
		}
		g.Check(t)
	})
}

func TestSweepMatchesTwin(t *testing.T) {
	eachShape(t, func(t *testing.T, n int) {
		for _, rule := range []pivotRule{largePivots, positivePivots} {
			for _, shift := range []float64{3 * float64(n), -3 * float64(n)} {
				simdtest.Agree(t, fmt.Sprint(n, rule, shift), n, func(g *simdtest.Guards) []float64 {
					m := guarded(g, n, n)
					m.AddDiagonal(shift)
					if n%3 == 0 {
						m.Set(n/2, n/2, 0.001)
					}
					top, bottom := 0, n
					if shift < 0 && n%2 == 0 {
						top, bottom = n/4, n-n/4
					}
					stopped := (&inverter{scales: guarded(g, 1, n)}).sweepRows(m, top, bottom, top, rule)
					return append([]float64{float64(stopped)}, entries(m)...)
				})
			}
		}
	})
}

func TestProductsMatchGonum(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, n := range simdtest.Sizes() {
			g := simdtest.NewGuards(n)
			a, b, c := guarded(g, n, 5), guarded(g, 5, n), guarded(g, n, n)
			c.Symmetrize()
			var ab, gram mat.Dense
			ab.Mul(a, b)
			gram.Mul(b.T(), b)
			gram.Scale(-2, &gram)
			gram.Add(c, &gram)

			got := New(n, n)
			got.Mul(a, b)
			if !mat.EqualApprox(got, &ab, 1e-12) {
				t.Errorf("Mul is wrong at size %d", n)
			}
			got.SymTMulAdd(c, -2, b, b)
			if !mat.EqualApprox(got, &gram, 1e-12) || !mat.Equal(got, got.T()) {
				t.Errorf("SymTMulAdd is wrong at size %d", n)
			}
		}
	})
}

func TestInfinityInPaddingReachesNoResult(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		a, spoiled, back := New(1, 1), New(1, 1), New(1, 1)
		a.Set(0, 0, math.Inf(1))
		spoiled.Mul(a, a)
		spoiled.Set(0, 0, -3)
		back.Transpose(spoiled)
		a.Mul(back, spoiled)
		if got := [3]float64{spoiled.MaxAbs(), Dot(spoiled, back), a.At(0, 0)}; got != [3]float64{3, 9, 9} {
			t.Errorf("got %v", got)
		}
		if !NewCholesky(1).Factor(a) {
			t.Error("the padding failed a pivot")
		}
		// A clean product must leave nothing of the NaN behind.
		spoiled.Symmetrize()
		spoiled.Mul(back, From(square(1)))
		spoiled.Symmetrize()
		if padding := entries(spoiled)[1]; padding != 0 {
			t.Errorf("the padding holds %v", padding)
		}
	})
}
