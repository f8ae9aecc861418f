package identify

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// Past this variance inflation, an input's own part may be just the rounding of a log.
	maxInputInflation = 1e6
	// maxUncertainty bounds an entry's relative standard error.
	maxUncertainty = 0.2
	// minFreedom is the fewest rows, beyond its regressors, from which a fit's noise can be told.
	minFreedom = 5
)

// A regression fits y′ = Ay + Bu + c by least squares, in fixed memory.
// Its rows are (y, u, 1, y′ − y): the change keeps the digits of a slow plant.
type regression struct {
	shape
	*gram
	block     int
	intercept bool
	origin    []float64 // the first row, if there is an intercept
}

func newRegression(s shape, blk int) *regression {
	return &regression{shape: s, gram: newGram(2*s.p + s.m + 1), block: blk, intercept: blk == block.Mean, origin: make([]float64, s.p+s.m)}
}

// add takes a row (y, u), and the y′ that followed it.
func (r *regression) add(from, to []float64) {
	if r.count == 0 && r.intercept {
		copy(r.origin, from)
	}
	row := r.next()
	floats.SubTo(row[:len(from)], from, r.origin)
	row[len(from)] = 1
	floats.SubTo(row[len(from)+1:], to, from[:r.p])
}

// regress returns the regression of the transitions that are not outliers.
func (s *series) regress() *regression {
	r := newRegression(s.shape, s.block)
	for _, p := range s.pieces(cutting{}) {
		for t := p.first; t < p.last; t++ {
			r.add(s.row(p, t), s.row(p, t+1)[:s.p])
		}
	}
	floats.Add(r.origin, s.origin)
	return r
}

// A leastSquares is a block's model for exact sensors and no delay.
type leastSquares struct {
	*model
	fitted   []int      // the states and inputs whose columns the data gave
	inverse  *mat.Dense // of the Gram matrix of (x, u, 1); zero where a column is not fitted
	freedom  float64    // of the residuals
	roundOff []float64  // for each state, the variance of residual that arithmetic alone may leave
	errors   entryErrors
}

// unexcited says why the data does not pin a block down.
type unexcited struct {
	regressor int
	fact      string
}

const (
	tooShort = "too short"
	still    = "never moves"
	fixed    = "is all but fixed by the states and the other inputs"
	drowned  = "moves too little on its own to be told from the noise"
)

// solve fits the block. Player 2's columns keep their values in prior, [A B₁ B₂ c], if its inputs never move.
func (r *regression) solve(prior *mat.Dense) (*leastSquares, *unexcited) {
	n, constant, target := r.p, r.p+r.m, r.p+r.m+1
	if r.count < float64(constant+minFreedom) {
		return nil, &unexcited{fact: tooShort}
	}
	g := r.total()
	sizes, swept := dense.Diagonal(g), []int{}
	origin := slices.Clone(r.origin)
	if r.intercept {
		// Measured from the data's mean, the intercept's error is independent of the others.
		sweep(g, constant)
		swept = append(swept, constant)
		for j := range origin {
			origin[j] += g.At(constant, j)
			g.Set(constant, j, 0)
			g.Set(j, constant, 0)
		}
	}
	centred := dense.Scaled(1/r.count, g)
	ls := &leastSquares{inverse: mat.NewDense(target, target, nil)}
	for j := range constant {
		limit := maxInputInflation
		if j < n {
			limit = maxInflation
		}
		switch {
		case sizes[j] == 0 && j >= n+r.m1:
			continue
		case !(centred.At(j, j) > 0):
			return nil, &unexcited{j, still}
		case !(g.At(j, j)*limit > r.count*centred.At(j, j)):
			return nil, &unexcited{j, fixed}
		}
		sweep(g, j)
		swept, ls.fitted = append(swept, j), append(ls.fitted, j)
	}

	ls.freedom = r.count - float64(len(swept))
	ls.model = &model{
		ab: mat.NewDense(n, target, nil), innovation: dense.Scaled(1/ls.freedom, g.Slice(target, target+n, target, target+n)),
		origin: origin, moments: mat.DenseCopyOf(centred.Slice(0, constant, 0, constant)),
	}
	ls.ab.Copy(prior)
	for _, j := range swept {
		ls.ab.SetCol(j, g.RawRowView(j)[target:])
		for _, k := range swept {
			ls.inverse.Set(j, k, -g.At(j, k))
		}
	}
	for i := range n {
		ls.ab.Set(i, i, ls.ab.At(i, i)+1)
		change := centred.At(target+i, target+i)
		ls.motion = append(ls.motion, min(change, change+2*centred.At(i, target+i)+centred.At(i, i)))
		ls.roundOff = append(ls.roundOff, (change+centred.At(i, i)/maxInflation)/maxInflation)
		for _, j := range ls.fitted {
			ls.errors.add(r.shape, r.block, ls.model, i, j, ls.innovation.At(i, i)*ls.inverse.At(j, j))
		}
	}
	return ls, nil
}

// variance is that of state i's residual, and never zero.
func (ls *leastSquares) variance(i int) float64 {
	return max(ls.innovation.At(i, i), 0) + ls.roundOff[i]
}

// sampler returns a function that draws models, whose errors have the covariance scale²·noise ⊗ (ZᵀZ)⁻¹.
func (ls *leastSquares) sampler() func(*rand.Rand, float64) *model {
	left, right := covarianceRoot(ls.innovation, ls.innovation), covarianceRoot(ls.inverse, ls.inverse)
	rows, cols := ls.ab.Dims()
	return func(random *rand.Rand, scale float64) *model {
		normal := mat.NewDense(rows, cols, normals(random, rows*cols, scale))
		return ls.with(dense.Plus(ls.ab, 1, dense.Product(left, normal, right.T())))
	}
}

func normals(random *rand.Rand, count int, deviation float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = deviation * random.NormFloat64()
	}
	return values
}
