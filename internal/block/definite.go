package block

import (
	"math"
	"sync"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
)

// DefiniteMargin is how near zero an eigenvalue counts as zero, once the
// matrix is scaled to a unit diagonal. That scaling makes units irrelevant.
const DefiniteMargin = 1e-10

// FactorsWith reports whether a symmetric m is positive definite once each
// diagonal entry has gone through adjust.
func FactorsWith(m *fastmat.Matrix, adjust func(i int, diagonal float64) float64) bool {
	n, _ := m.Dims()
	data, stride := m.Raw()
	// Most weights and covariances are diagonal, which needs no workspace.
	plain := 0
	for plain < n && isZero(data[plain*stride:][:plain]) {
		if !(adjust(plain, data[plain*(stride+1)]) > 0) {
			return false
		}
		plain++
	}
	if plain == n {
		return true
	}
	f := borrowFactoring(n)
	defer f.release()
	f.shifted.Copy(m)
	shifted, _ := f.shifted.Raw()
	for i := range n {
		shifted[i*(stride+1)] = adjust(i, data[i*(stride+1)])
	}
	return f.cholesky.Factor(f.shifted)
}

// A factoring is the workspace of [FactorsWith], which costs more to make than to use.
type factoring struct {
	shifted  *fastmat.Matrix
	cholesky *fastmat.Cholesky
	pool     *sync.Pool // nil if it is not kept
}

// largestKept is the size up to which workspaces and constant matrices are kept for reuse.
const largestKept = 64

var factorings [simd.Wide + 1][largestKept + 1]sync.Pool

func borrowFactoring(n int) *factoring {
	var pool *sync.Pool
	if n <= largestKept {
		pool = &factorings[simd.Active][n]
		if f, ok := pool.Get().(*factoring); ok {
			return f
		}
	}
	return &factoring{fastmat.New(n, n), fastmat.NewCholesky(n), pool}
}

func (f *factoring) release() {
	if f.pool != nil {
		f.pool.Put(f)
	}
}

// isZero reports whether every entry is zero, of either sign.
func isZero(row []float64) bool {
	var bits uint64
	for _, v := range row {
		bits |= math.Float64bits(v)
	}
	return bits<<1 == 0
}

func nonzero(v float64) bool { return v != 0 }

// Definite reports whether m is positive definite by more than round-off.
func Definite(m *fastmat.Matrix) bool { return definiteBy(m, DefiniteMargin) }

func definiteBy(m *fastmat.Matrix, margin float64) bool {
	return FactorsWith(m, func(_ int, d float64) float64 { return d * (1 - margin) })
}

// Verdicts remembers which weights are [Definite], as checking a game and preparing its blocks
// ask about the same ones. It knows a matrix by its address. Its zero value is ready for use.
type Verdicts struct {
	// A game has three weights and a joint cost in each block, and six covariances.
	weights  [14][3]*fastmat.Matrix
	definite [14]bool
	count    int
}

// Definite is [Definite].
func (v *Verdicts) Definite(m *fastmat.Matrix) bool {
	return v.recall([3]*fastmat.Matrix{m}, func() bool { return Definite(m) })
}

// CostDefinite is [Definite] for [Block.Weights].
func (v *Verdicts) CostDefinite(b *Block) bool {
	return v.recall([3]*fastmat.Matrix{b.Q, b.R[Player1], b.S[Player1]}, func() bool { return Definite(b.Weights()) })
}

func (v *Verdicts) recall(weights [3]*fastmat.Matrix, test func() bool) bool {
	for i := range v.count {
		if w := &v.weights[i]; w[0] == weights[0] && w[1] == weights[1] && w[2] == weights[2] {
			return v.definite[i]
		}
	}
	definite := test()
	if v.count < len(v.weights) {
		v.weights[v.count], v.definite[v.count] = weights, definite
		v.count++
	}
	return definite
}
