package game

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// requireSemidefinite refuses m, a sum of terms, if it is negative by more than their
// round-off, which it returns. It clears the rows whose diagonal is round-off below zero.
func requireSemidefinite(name string, m *fastmat.Matrix, terms ...*mat.Dense) (roundOff float64, err error) {
	roundOff = block.DefiniteMargin
	if m.MaxAbs() == 0 {
		return roundOff, nil
	}
	n, _ := m.Dims()
	slack := float64(n) * sumRoundOff * check.Largest(terms...)
	allowed := func(_ int, d float64) float64 { return d*(1+block.DefiniteMargin) + slack }
	if !block.FactorsWith(m, allowed) {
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
		if !block.FactorsWith(m, func(i int, d float64) float64 { return allowed(i, d) + single[i] }) {
			return 0, fault.Key(name, "is not positive semi-definite: its least eigenvalue is %.3g", dense.LeastEigenvalue(m))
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
