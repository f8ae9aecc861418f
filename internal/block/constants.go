package block

import (
	"sync/atomic"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
)

// Constants are the matrices that blocks with one number of states have by default.
// Blocks never change, so they share them.
type Constants struct {
	Identity, Zero *fastmat.Matrix
	// NoInputs and NoWeight are the B and R of an absent player.
	NoInputs, NoWeight *fastmat.Matrix
}

var constants [simd.Wide + 1][largestKept + 1]atomic.Pointer[Constants]

// ConstantsOf returns those for n states.
func ConstantsOf(n int) *Constants {
	if n > largestKept {
		return newConstants(n)
	}
	kept := &constants[simd.Active][n]
	if kept.Load() == nil {
		kept.CompareAndSwap(nil, newConstants(n))
	}
	return kept.Load()
}

func newConstants(n int) *Constants {
	c := &Constants{fastmat.New(n, n), fastmat.New(n, n), fastmat.New(n, 0), fastmat.New(0, 0)}
	c.Identity.AddDiagonal(1)
	return c
}

// isIdentity reports whether m is a shared identity itself.
func isIdentity(m *fastmat.Matrix) bool {
	n, _ := m.Dims()
	return n <= largestKept && m == ConstantsOf(n).Identity
}
