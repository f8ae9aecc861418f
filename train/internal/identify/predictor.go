package identify

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// maxGrowth bounds the factor by which a predictor's error may grow over its longest piece. The likelihood
	// is smooth across the unit circle, where a plant without process noise has its best predictor.
	maxGrowth = 10
	// settled is the relative change at which the Gramian has reached its limit.
	settled = 1e-9
	// ridge, of the diagonal, keeps a matrix definite where the data says nothing of some direction.
	ridge = 1e-11
)

// A predictor runs a model's Kalman predictor over pieces of a series:
//
//	e = y − Cx,   x′ = Θz,   Θ = [A B c K],   z = (x, u, 1, e)
//
// Each piece starts from the state x₀ that suits it best. With F = A − KC, k rows give that state the
// precision of the Gramian Pₖ = CᵀΛ⁻¹C + FᵀPₖ₋₁F, and the negative log likelihood is
//
//	½ Σ over rows (eᵀΛ⁻¹e + log det Λ) + ½ Σ over pieces (x₀ᵀΠx₀ + log det(P + Π) − log det Π)
//
// Without the prior Π, each piece would take its first reading's noise for motion that dies at
// once. Along a direction in which the plant hardly moves, a few dozen pieces then bias A.
type predictor struct {
	*series
	pieces  []piece
	longest int // in rows
	// The places in z of the constant, of e, and of the inputs' slope, which follows it. Then the length of all.
	constant, e, sloped, q int
	faintNoise             *mat.Dense // the floor, as a covariance of the states

	delay     float64
	exact     bool
	theta     *mat.Dense
	weight    *mat.Dense      // Λ⁻¹
	prior     *fastmat.Matrix // Π
	pull      *mat.Dense      // [CᵀΛ⁻¹ Fᵀ]
	f         *fastmat.Matrix // F
	gramians  []*fastmat.Matrix
	last      int // the Gramian that serves for all later ones
	precision *fastmat.Cholesky

	z, adjoints   []float64 // a row for each of a piece's
	column, shift *fastmat.Matrix
}

func newPredictor(s *series, pieces []piece) *predictor {
	f := &predictor{series: s, pieces: pieces, constant: s.n + s.m, precision: fastmat.NewCholesky(s.n), column: fastmat.New(s.n, 1), shift: fastmat.New(s.n, 1)}
	f.faintNoise = mat.DenseCopyOf(mat.NewDiagDense(s.p, s.floor))
	if s.hidden {
		f.faintNoise = congruent(dense.PseudoInverse(s.c), f.faintNoise)
	}
	f.e = f.constant + 1
	f.sloped = f.e + s.p
	f.q = f.sloped + s.m1
	for _, p := range pieces {
		f.longest = max(f.longest, p.transitions()+1)
	}
	f.z, f.adjoints = make([]float64, f.longest*f.q), make([]float64, (f.longest+1)*s.n)
	return f
}

// load takes up a model, and reports whether its predictor can be run.
func (f *predictor) load(m *model) bool {
	loop := m.errorLoop(f.c)
	f.weight = inverse(f.floored(m.innovation))
	if f.weight == nil || m.gain != nil && !(math.Pow(dense.Radius(loop), float64(f.longest)) <= maxGrowth) {
		return false
	}
	f.delay, f.theta, f.pull, f.f = m.delay, &mat.Dense{}, &mat.Dense{}, fastmat.From(loop)
	f.exact, f.prior = m.gain == nil, fastmat.New(f.n, f.n)
	if m.start != nil && !f.exact {
		f.prior = fastmat.From(m.start)
	}
	f.theta.Augment(m.ab, m.k())
	seen := dense.Product(f.c.T(), f.weight)
	f.pull.Augment(seen, loop.T())

	first, carried := fastmat.From(dense.Product(seen, f.c)), fastmat.New(f.n, f.n)
	for f.last = 0; ; f.last++ {
		if f.last == len(f.gramians) {
			f.gramians = append(f.gramians, fastmat.New(f.n, f.n))
		}
		if f.last == 0 {
			continue
		}
		before, now := f.gramians[f.last-1], f.gramians[f.last]
		carried.Mul(before, f.f)
		now.SymTMulAdd(first, 1, f.f, carried)
		moving := false
		for i := range f.n {
			moving = moving || now.At(i, i)-before.At(i, i) > settled*now.At(i, i)
		}
		if !moving || f.last >= f.longest {
			return true
		}
	}
}

func (f *predictor) gramian(rows int) *fastmat.Matrix { return f.gramians[min(rows, f.last)] }

// factor factors the precision of the first state of so many rows, and returns it.
func (f *predictor) factor(rows int) *fastmat.Matrix {
	precision := fastmat.New(f.n, f.n)
	precision.Add(f.gramian(rows), f.prior)
	for i := range f.n {
		// A state that no sensor ever sees keeps its guess.
		precision.Set(i, i, max(precision.At(i, i)*(1+ridge), 1/maxValue))
	}
	f.precision.Factor(precision)
	return precision
}

func (f *predictor) zAt(t int) []float64          { return f.z[t*f.q:][:f.q] }
func (f *predictor) adjointAt(t int) []float64    { return f.adjoints[t*f.n:][:f.n] }
func (f *predictor) innovationAt(t int) []float64 { return f.z[t*f.q+f.e:][:f.p] }

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// follow fills z for a piece, from its best first state.
func (f *predictor) follow(p piece) {
	rows := p.transitions() + 1
	for t := range rows {
		z := f.zAt(t)
		f.acting(z[f.n:], p, p.first+t, f.delay)
		z[f.constant] = 1
		f.slope(z[f.sloped:], p, p.first+t, f.delay)
	}
	start := f.z[:f.n]
	clear(start)
	if !f.hidden {
		copy(start, f.row(p, p.first))
	}
	f.forward(p)
	if f.exact {
		return // the first reading is the state
	}
	f.backward(rows)
	for i, v := range f.adjointAt(0) {
		f.column.Set(i, 0, v-dot(start, f.prior.Row(i)))
	}
	f.factor(rows)
	f.precision.Solve(f.shift, f.column)
	for i := range start {
		start[i] += f.shift.At(i, 0)
	}
	f.forward(p)
}

func (f *predictor) forward(p piece) {
	theta, c := f.theta.RawMatrix().Data, f.c.RawMatrix().Data
	for t := 0; ; t++ {
		z, y := f.zAt(t), f.row(p, p.first+t)
		for i := range f.p {
			if f.hidden {
				z[f.e+i] = y[i] - dot(z[:f.n], c[i*f.n:])
			} else {
				z[f.e+i] = y[i] - z[i]
			}
		}
		if t == p.transitions() {
			return
		}
		next := f.zAt(t + 1)
		for i := range f.n {
			next[i] = dot(z[:f.sloped], theta[i*f.sloped:])
		}
	}
}

// backward sets the adjoints λ = CᵀΛ⁻¹e + Fᵀλ′, which say how much a rise in each row's state lowers the cost.
func (f *predictor) backward(rows int) {
	pull := f.pull.RawMatrix().Data
	clear(f.adjointAt(rows))
	for t := rows - 1; t >= 0; t-- {
		e, now, later := f.innovationAt(t), f.adjointAt(t), f.adjointAt(t+1)
		for i := range now {
			row := pull[i*(f.p+f.n):]
			now[i] = dot(e, row) + dot(later, row[f.p:])
		}
	}
}

// An evaluation is what a pass over the pieces finds of a model.
type evaluation struct {
	cost float64 // the negative log likelihood, but for a constant
	// revised is the model with the innovation, moments and motion that the pass found.
	revised *model
	// descent is minus the gradient, and curvature the Gauss-Newton Hessian, in the entries
	// of [A B c K S] row by row. S is zero, and multiplies the inputs' slope.
	descent   []float64
	curvature *mat.Dense
}

// An order says how many derivatives an evaluation has.
type order uint8

const (
	costOnly order = iota
	withDescent
	withCurvature
)

// evaluate runs a model over the pieces. It returns nil if that cannot be done.
func (f *predictor) evaluate(ctx context.Context, m *model, derivatives order) *evaluation {
	if !f.load(m) {
		return nil
	}
	result := &evaluation{}
	var second *curvature
	if derivatives >= withDescent {
		result.descent = make([]float64, f.n*f.q)
	}
	if derivatives == withCurvature {
		second = newCurvature(f)
	}
	// The rows of sums are z up to e, and x′ − x.
	sums, lengths := newGram(f.sloped+f.n), make([]float64, f.last+1)
	starts := mat.NewSymDense(f.n, nil) // Σ x₀x₀ᵀ
	for _, p := range f.pieces {
		if ctx.Err() != nil {
			return nil
		}
		rows := p.transitions() + 1
		lengths[min(rows, f.last)]++
		f.follow(p)
		starts.SymRankOne(starts, 1, mat.NewVecDense(f.n, f.z[:f.n]))
		for t := range rows {
			row, z, next := sums.next(), f.zAt(t), f.zAt(min(t+1, rows-1))
			copy(row, z[:f.sloped])
			for i := range f.n {
				row[f.sloped+i] = next[i] - z[i]
			}
		}
		if result.descent != nil {
			f.backward(rows)
			for t := range rows - 1 {
				for i, adjoint := range f.adjointAt(t + 1) {
					floats.AddScaled(result.descent[i*f.q:][:f.q], adjoint, f.zAt(t))
				}
			}
		}
		if second != nil {
			second.add(rows)
		}
	}

	g := sums.total()
	squares := mat.DenseCopyOf(g.Slice(f.e, f.sloped, f.e, f.sloped))
	result.cost = (mat.Trace(dense.Product(f.weight, squares)) - sums.count*logDet(f.weight)) / 2
	if second != nil {
		result.curvature = second.total()
	}
	if m.start != nil && !f.exact {
		result.cost += (mat.Trace(dense.Product(m.start, starts)) - float64(len(f.pieces))*logDet(m.start)) / 2
	}
	fitted := f.addGramianTerms(result, lengths, sums.count)

	revised := *m
	revised.predicted = true
	revised.innovation = dense.Scaled(1/(sums.count-fitted/float64(f.p)), squares)
	// A first state is like any other, or else like the other first ones.
	spread := dense.Plus(dense.Plus(f.faintNoise, 1/sums.count, dense.Part(g, 0, 0, f.n, f.n)), 1/float64(len(f.pieces)), starts)
	revised.start = inverse(plusDiagonal(spread, dense.Diagonal(dense.Scaled(faintShare*faintShare, spread))))
	sweepIndependent(g, dense.Diagonal(g), f.constant, f.e)
	g.Scale(1/sums.count, g)
	revised.moments, revised.motion = mat.DenseCopyOf(g.Slice(0, f.constant, 0, f.constant)), dense.Diagonal(g)[f.sloped:]
	for i, change := range revised.motion {
		revised.motion[i] = min(change, g.At(i, i))
	}
	result.revised = &revised
	if !check.IsFinite(result.cost) {
		return nil
	}
	return result
}

// addGramianTerms adds the terms of the cost that depend on F alone, given the count of the pieces of each length.
// It returns the degrees of freedom that the first states use up.
//
// One is ½ Σ log det P, without which short pieces would draw F to the unit circle. The other is ½ tr(PW) for
// each row, the cost of a process noise W at the floor. It keeps F from following structure too faint to matter.
func (f *predictor) addGramianTerms(e *evaluation, lengths []float64, rows float64) (fitted float64) {
	matrix := func() *fastmat.Matrix { return fastmat.New(f.n, f.n) }
	carried, term, gradient, sum, fT := matrix(), matrix(), matrix(), matrix(), matrix()
	identity, xi := fastmat.From(dense.Identity(f.n)), fastmat.From(dense.Scaled(rows, f.faintNoise))
	e.cost += fastmat.Dot(xi, f.gramians[f.last]) / 2
	fT.Transpose(f.f)
	// The gradient in F is Σ Pₖ₋₁FΞₖ, where Ξₖ = countₖ·Pₖ⁻¹ + FΞₖ₊₁Fᵀ.
	for k, count := range slices.Backward(lengths) {
		if count > 0 {
			e.cost += count * logDet(f.factor(k)) / 2
			f.precision.Solve(term, identity)
			xi.AddScaled(xi, count, term)
			fitted += count * (float64(f.n) - fastmat.Dot(term, f.prior))
		}
		if k > 0 && e.descent != nil {
			sum.Add(sum, xi)
			carried.Mul(f.f, xi)
			gradient.MulAdd(gradient, 1, f.gramians[k-1], carried)
			xi.Mul(carried, fT)
		}
	}
	if e.descent == nil || f.exact {
		return fitted
	}
	// δF = δΘ·through, and the curvature in F is about P ⊗ ΣΞ.
	through := mat.NewDense(f.q, f.n, nil)
	through.Copy(identity)
	dense.AddAt(through, f.e, 0, -1, f.c)
	floats.Sub(e.descent, dense.Product(gradient, through.T()).RawMatrix().Data)
	if e.curvature != nil {
		var curvature mat.Dense
		curvature.Kronecker(f.gramians[f.last].Dense(), congruent(through, sum.Dense()))
		e.curvature.Add(e.curvature, &curvature)
	}
	return fitted
}

// floored returns an innovation's covariance with what is too small to matter added, so that it has an inverse.
func (s *series) floored(innovation *mat.Dense) *mat.Dense {
	return plusDiagonal(innovation, floats.AddScaledTo(make([]float64, s.p), s.floor, faintShare*faintShare, dense.Diagonal(innovation)))
}
