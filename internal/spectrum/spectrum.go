// Package spectrum finds the pole that decides a matrix's stability.
package spectrum

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
)

// Slowest returns the eigenvalue of greatest modulus. It reports false if a is
// not finite, or its eigenvalues cannot be computed.
func Slowest(a *mat.Dense) (mode complex128, ok bool) {
	var eigen mat.Eigen
	if !(check.Largest(a) <= math.MaxFloat64) || !eigen.Factorize(a, mat.EigenNone) {
		return cmplx.NaN(), false
	}
	return slices.MaxFunc(eigen.Values(nil), func(x, y complex128) int { return cmp.Compare(cmplx.Abs(x), cmplx.Abs(y)) }), true
}
