package identify

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// Bounds on a regressor's variance inflation: its variance, over that of the
// part that the regressors before it do not explain.
const (
	// Past this, the normal equations lose too many digits.
	maxInflation = 1e10
	// Past this, an input's own part may be just the rounding of a log.
	maxInputInflation = 1e6
)

// maxUncertainty bounds a coefficient's standard error, in units that give the
// regressor and the state's motion the same spread.
const maxUncertainty = 0.2

// minFreedom is the fewest rows, beyond its regressors, from which a fit's noise can be told.
const minFreedom = 5

// pendingRows are gathered for each update of a Gram matrix, to make that one matrix product.
const pendingRows = 64

// regression fits one block, x' = Ax + Bu, by least squares in fixed memory.
// Its rows are (x, u, x' − x): the change keeps the digits of a slow plant.
type regression struct {
	states, regressors int
	intercept          bool
	gram, pending      *fastmat.Matrix
	waiting            int
	freedom            float64 // independent rows
}

func newRegression(states, inputs int, intercept bool) *regression {
	width := 2*states + inputs + 1 // the last column is the intercept's
	return &regression{states: states, regressors: states + inputs, intercept: intercept, gram: fastmat.New(width, width), pending: fastmat.New(pendingRows, width)}
}

// add takes the row values − origin.
func (r *regression) add(values, origin []float64) {
	row := r.pending.Row(r.waiting)
	floats.SubTo(row[:len(values)], values, origin)
	row[len(values)] = 1
	r.waiting++
	if rows, _ := r.pending.Dims(); r.waiting == rows {
		r.flush()
	}
}

func (r *regression) flush() {
	for rows, _ := r.pending.Dims(); r.waiting < rows; r.waiting++ {
		clear(r.pending.Row(r.waiting))
	}
	r.gram.SymTMulAdd(r.gram, 1, r.pending, r.pending)
	r.waiting = 0
}

// estimate is a fitted block.
type estimate struct {
	ab          *mat.Dense // [A B]
	noise       *mat.Dense
	uncertainty float64 // the largest standard error, as maxUncertainty measures it

	fitted   []int      // the columns of ab that the data gave
	inverse  *mat.Dense // of their Gram matrix
	freedom  float64    // of the residuals
	spread   []float64  // the standard deviation of each state and input
	roundOff []float64  // for each state, the variance of residual that arithmetic alone may leave
}

// variance is that of state i's residual, and never zero.
func (e *estimate) variance(i int) float64 { return max(e.noise.At(i, i), 0) + e.roundOff[i] }

// covariance is that of the given fitted entries in row i of ab.
func (e *estimate) covariance(i int, columns []int) *mat.SymDense {
	c := mat.NewSymDense(len(columns), nil)
	for a, j := range columns {
		for b, k := range columns[:a+1] {
			c.SetSym(a, b, e.variance(i)*e.inverse.At(j, k))
		}
	}
	return c
}

// shows reports whether regressor j moves some state by more than chance.
func (e *estimate) shows(j int) bool {
	const chance = 1e-5
	for i := range e.roundOff {
		if v := e.ab.At(i, j); exceedsChance(v*v/(e.variance(i)*e.inverse.At(j, j)), 1, e.freedom, chance) {
			return true
		}
	}
	return false
}

// exceedsChance reports whether a fall in a sum of squares, in units of the
// residual's variance, is more than fitting so many terms brings with the given
// probability. It is the F test.
func exceedsChance(fall float64, terms int, freedom, probability float64) bool {
	if terms == 0 || !(fall > 0) {
		return false
	}
	return mathext.RegIncBeta(freedom/2, float64(terms)/2, freedom/(freedom+fall)) < probability
}

// unexcited says which regressor the data does not pin down.
type unexcited struct {
	regressor int
	still     bool // it never moves
	noisy     bool // it moves on its own, but too little for the noise
}

// solve fits the block. The columns from optional on keep their values in
// prior, [A B], if they never move.
func (r *regression) solve(prior *mat.Dense, optional int) (*estimate, *unexcited) {
	r.flush()
	n, p, freedom := r.states, r.regressors, r.freedom
	g := r.gram.Dense()
	if r.intercept {
		sweep(g, p+n)
		freedom--
	}
	spread := mat.DenseCopyOf(g)
	var fitted []int
	for j := range p {
		limit := maxInputInflation
		if j < n {
			limit = maxInflation
		}
		switch {
		case r.gram.At(j, j) == 0 && j >= optional:
			continue
		case !(spread.At(j, j) > 0):
			return nil, &unexcited{regressor: j, still: true}
		case !(g.At(j, j)*limit > spread.At(j, j)):
			return nil, &unexcited{regressor: j}
		}
		sweep(g, j)
		fitted, freedom = append(fitted, j), freedom-1
	}

	e := &estimate{ab: mat.DenseCopyOf(prior), noise: &mat.Dense{}, fitted: fitted, inverse: &mat.Dense{}, freedom: freedom}
	e.inverse.Scale(-1, g.Slice(0, p, 0, p))
	for j := range p {
		e.spread = append(e.spread, math.Sqrt(spread.At(j, j)/r.freedom))
	}
	e.noise.Scale(1/freedom, g.Slice(p, p+n, p, p+n))
	worst := 0
	for i := range n {
		change := spread.At(p+i, p+i)
		motion := min(change, change+2*spread.At(i, p+i)+spread.At(i, i)) // of x' − x, or of x'
		e.roundOff = append(e.roundOff, (change+spread.At(i, i)/maxInflation)/maxInflation/freedom)
		for _, j := range fitted {
			e.ab.Set(i, j, g.At(j, p+i))
			// A state that is always reset, or always kept, has no motion but round-off.
			if se := math.Sqrt(e.noise.At(i, i) * -g.At(j, j) * spread.At(j, j) / (motion + spread.At(i, i)/maxInflation)); se > e.uncertainty {
				e.uncertainty, worst = se, j
			}
		}
		e.ab.Set(i, i, e.ab.At(i, i)+1)
	}
	if e.uncertainty > maxUncertainty {
		return nil, &unexcited{regressor: worst, noisy: true}
	}
	return e, nil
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
	scaled := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			if scale := unit(i) * unit(j); scale > 0 {
				scaled.SetSym(i, j, m.At(i, j)/scale)
			}
		}
	}
	values, root := dense.SymmetricEigen(scaled)
	root.Apply(func(i, j int, v float64) float64 { return unit(i) * v * math.Sqrt(max(values[j], 0)) }, root)
	return root
}
