package identify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// maxInflation bounds a regressor's variance, over that of the part that the regressors
// before it do not explain. Past it, the normal equations lose too many digits.
const maxInflation = 1e10

// chance is how often noise alone may pass a test for structure.
const chance = 1e-5

// batchRows are gathered for each update of a sum of products, to make that one matrix product.
const batchRows = 64

// A gram sums the products of rows, in fixed memory.
type gram struct {
	sum, batch *fastmat.Matrix
	waiting    int
	count      float64
}

func newGram(width int) *gram {
	return &gram{sum: fastmat.New(width, width), batch: fastmat.New(batchRows, width)}
}

// next returns a further row, which the caller fills.
func (g *gram) next() []float64 {
	if g.waiting == batchRows {
		g.flush()
	}
	g.waiting++
	g.count++
	return g.batch.Row(g.waiting - 1)
}

func (g *gram) flush() {
	for row := g.waiting; row < batchRows; row++ {
		clear(g.batch.Row(row))
	}
	g.sum.SymTMulAdd(g.sum, 1, g.batch, g.batch)
	g.waiting = 0
}

// total returns a copy of the Gram matrix.
func (g *gram) total() *mat.Dense {
	g.flush()
	return g.sum.Dense()
}

// sweep regresses the other variables of a Gram matrix on variable k. Once a
// set is swept, its own block is minus the inverse of its Gram matrix, its
// rows hold the coefficients, and the rest holds the residuals' products.
func sweep(g *mat.Dense, k int) {
	pivotRow := g.RawRowView(k)
	pivot := pivotRow[k]
	for i := range pivotRow {
		if i != k {
			row := g.RawRowView(i)
			factor := row[k] / pivot
			floats.AddScaled(row, -factor, pivotRow)
			row[k] = factor
		}
	}
	floats.Scale(1/pivot, pivotRow)
	pivotRow[k] = -1 / pivot
}

// sweepIndependent sweeps each variable from first up to last that those already
// swept do not fix, and returns them. Sizes is the diagonal before any was.
func sweepIndependent(g *mat.Dense, sizes []float64, first, last int) (swept []int) {
	for j := first; j < last; j++ {
		if sizes[j] > 0 && g.At(j, j)*maxInflation > sizes[j] {
			sweep(g, j)
			swept = append(swept, j)
		}
	}
	return swept
}

// plusDiagonal returns m + diag(entries).
func plusDiagonal(m mat.Matrix, entries []float64) *mat.Dense {
	sum := mat.DenseCopyOf(m)
	for i, v := range entries {
		sum.Set(i, i, sum.At(i, i)+v)
	}
	return sum
}

// logDet returns that of a positive definite m, and is infinite for any other.
func logDet(m mat.Matrix) float64 {
	factor, definite := dense.Cholesky(m)
	if !definite {
		return math.Inf(1)
	}
	return factor.LogDet()
}

// inverse returns that of a positive definite m, in whatever units, or nil for any other.
func inverse(m mat.Matrix) *mat.Dense {
	g := mat.DenseCopyOf(m)
	n, _ := g.Dims()
	for j := range n {
		if !(g.At(j, j) > 0) {
			return nil
		}
		sweep(g, j)
	}
	g.Scale(-1, g)
	return g
}

// exceedsChance reports whether a fall in a sum of squares, in units of the
// residual's variance, is more than fitting so many terms brings with the given
// probability. It is the F test.
func exceedsChance(fall float64, terms int, freedom, probability float64) bool {
	if terms == 0 || !(fall > 0) || !(freedom > 0) {
		return false
	}
	return mathext.RegIncBeta(freedom/2, float64(terms)/2, freedom/(freedom+fall)) < probability
}

// nearestCovariance drops the negative part that sampling error leaves in a
// difference of covariances. It works in the units that like's diagonal sets.
func nearestCovariance(m, like *mat.Dense) *mat.Dense {
	var covariance mat.SymDense
	covariance.SymOuterK(1, covarianceRoot(m, like))
	return mat.DenseCopyOf(&covariance)
}

// covarianceRoot returns an L whose LLᵀ is nearestCovariance(m, like).
func covarianceRoot(m, like *mat.Dense) *mat.Dense {
	n, _ := m.Dims()
	unit := func(i int) float64 { return math.Sqrt(max(like.At(i, i), 0)) }
	unitless := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			if scale := unit(i) * unit(j); scale > 0 {
				unitless.SetSym(i, j, m.At(i, j)/scale)
			}
		}
	}
	values, root := dense.SymmetricEigen(unitless)
	if root == nil {
		return mat.NewDense(n, n, nil)
	}
	root.Apply(func(i, j int, v float64) float64 { return unit(i) * v * math.Sqrt(max(values[j], 0)) }, root)
	return root
}

// quantile returns the value below which a share of them lie. It sorts them.
func quantile(values []float64, share float64) float64 {
	slices.Sort(values)
	return values[int(share*float64(len(values)-1))]
}
