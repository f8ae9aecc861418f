package block

import (
	"slices"

	"github.com/mflq/mflq/fastmat"
)

// DefiniteMargin is how near zero an eigenvalue counts as zero, once the
// matrix is scaled to a unit diagonal. That scaling makes units irrelevant.
const DefiniteMargin = 1e-10

// FactorsWith reports whether a symmetric m is positive definite once each
// diagonal entry has gone through adjust.
func FactorsWith(m *fastmat.Matrix, adjust func(i int, diagonal float64) float64) bool {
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

// Definite reports whether m is positive definite by more than round-off.
func Definite(m *fastmat.Matrix) bool { return definiteBy(m, DefiniteMargin) }

func definiteBy(m *fastmat.Matrix, margin float64) bool {
	return FactorsWith(m, func(_ int, d float64) float64 { return d * (1 - margin) })
}
