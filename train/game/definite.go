package game

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// definiteMargin is how near zero an eigenvalue counts as zero, once the
// matrix is scaled to a unit diagonal. That scaling makes units irrelevant.
const definiteMargin = 1e-10

// factorsWith reports whether a symmetric m is positive definite once each
// diagonal entry has gone through adjust.
func factorsWith(m *fastmat.Matrix, adjust func(i int, diagonal float64) float64) bool {
	n, _ := m.Dims()
	// Most weights and covariances are diagonal, which needs no workspace.
	plain := 0
	for plain < n && !slices.ContainsFunc(m.Row(plain)[:plain], nonzero) {
		if !(adjust(plain, m.At(plain, plain)) > 0) {
			return false
		}
		plain++
	}
	if plain == n {
		return true
	}
	shifted := fastmat.New(n, n)
	shifted.Copy(m)
	for i := range n {
		shifted.Set(i, i, adjust(i, m.At(i, i)))
	}
	return fastmat.NewCholesky(n).Factor(shifted)
}

func nonzero(v float64) bool { return v != 0 }

// definite reports whether m is positive definite by more than round-off.
func definite(m *fastmat.Matrix) bool { return definiteBy(m, definiteMargin) }

func definiteBy(m *fastmat.Matrix, margin float64) bool {
	return factorsWith(m, func(_ int, d float64) float64 { return d * (1 - margin) })
}

// requireSemidefinite refuses m, a sum of terms, if it is negative by more than their
// round-off, which it returns. It clears the rows whose diagonal is round-off below zero.
func requireSemidefinite(name string, m *fastmat.Matrix, terms ...*mat.Dense) (roundOff float64, err error) {
	roundOff = definiteMargin
	if m.MaxAbs() == 0 {
		return roundOff, nil
	}
	n, _ := m.Dims()
	slack := 4 * float64(n) * epsilon * check.Largest(terms...)
	allowed := func(_ int, d float64) float64 { return d*(1+definiteMargin) + slack }
	if !factorsWith(m, allowed) {
		// A term that was formed in float32 has more.
		single := make([]float64, n)
		for _, term := range terms {
			if term == nil {
				continue
			}
			rounding := check.SingleRounding(term)
			roundOff = max(roundOff, rounding)
			for i := range single {
				single[i] += rounding * math.Abs(term.At(i, i))
			}
		}
		if !factorsWith(m, func(i int, d float64) float64 { return allowed(i, d) + single[i] }) {
			return 0, fault.Input("%s is not positive semi-definite: its least eigenvalue is %.3g", name, leastEigenvalue(m))
		}
	}
	for i := range n {
		if m.At(i, i) <= 0 {
			for j := range n {
				m.Set(i, j, 0)
				m.Set(j, i, 0)
			}
		}
	}
	return roundOff, nil
}

// eigenvalueRange returns the extreme eigenvalues of a symmetric m, or NaN if
// it is empty or not finite.
func eigenvalueRange(m *fastmat.Matrix) (least, greatest float64) {
	n, _ := m.Dims()
	var eigen mat.EigenSym
	if n == 0 || !finite(m) || !eigen.Factorize(mat.NewSymDense(n, m.Dense().RawMatrix().Data), false) {
		return math.NaN(), math.NaN()
	}
	values := eigen.Values(nil)
	return values[0], values[n-1]
}

func leastEigenvalue(m *fastmat.Matrix) float64 {
	least, _ := eigenvalueRange(m)
	return least
}

func finite(m *fastmat.Matrix) bool { return m.MaxAbs() <= math.MaxFloat64 }
