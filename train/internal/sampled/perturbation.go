package sampled

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/variate"
)

// A preconditioner turns a sphere of perturbations into the ellipsoid of a metric.
// On a sphere, the noise of the cost's steep directions hides its flat ones.
type preconditioner struct {
	metric      *fastmat.Matrix // with a mean eigenvalue of 1
	root, rootT fastmat.Bundle  // root·rootᵀ is its inverse
}

// newPreconditioner takes the magnitudes of m's eigenvalues, from floor times the
// largest up. It works on correlations, so that units cost no digits.
func newPreconditioner(m *fastmat.Matrix, floor float64) preconditioner {
	n, _ := m.Dims()
	correlation, scale := correlationOf(m)
	var eigen mat.EigenSym
	if correlation == nil || !eigen.Factorize(dense.Symmetric(correlation), true) {
		return newPreconditioner(fastmat.From(dense.Identity(n)), 0)
	}
	values, mean := eigen.RawValues(), floats.Dot(scale, scale)/float64(n)
	least := floor * floats.Norm(values, math.Inf(1))
	var half, root, metric mat.Dense
	factor := func(i, j int) float64 { return scale[i] * math.Sqrt(max(math.Abs(values[j]), least)/mean) }
	half.Apply(func(i, j int, v float64) float64 { return v * factor(i, j) }, eigen.RawQ())
	root.Apply(func(i, j int, v float64) float64 { return v / factor(i, j) }, eigen.RawQ())
	metric.Mul(&half, half.T())
	return preconditioner{fastmat.From(&metric), fastmat.Repeat(&root), fastmat.Repeat(root.T())}
}

// correlationOf scales m to a unit diagonal. It returns nil unless that is positive.
func correlationOf(m *fastmat.Matrix) (correlation *fastmat.Matrix, scale []float64) {
	n, _ := m.Dims()
	correlation, scale = fastmat.New(n, n), make([]float64, n)
	for i := range scale {
		scale[i] = math.Sqrt(m.At(i, i))
		if !(scale[i] > 0) {
			return nil, nil
		}
	}
	for e := range n * n {
		correlation.Set(e/n, e%n, m.At(e/n, e%n)/scale[e/n]/scale[e%n])
	}
	return correlation, scale
}

func hasFullRank(cov *fastmat.Matrix) bool {
	correlation, scale := correlationOf(cov)
	if correlation == nil {
		return false
	}
	const roundOff = 1e-12 // in a correlation summed over many steps
	correlation.AddDiagonal(-roundOff)
	return fastmat.NewCholesky(len(scale)).Factor(correlation)
}

// An ellipsoid is the shape of a metric on a gain's rows and on its columns.
type ellipsoid struct{ inputs, states preconditioner }

// A perturbation is a distribution of changes to one gain: uniform on a sphere,
// which is then stretched to a shape unless that is nil.
type perturbation struct {
	radius float64
	shape  *ellipsoid
}

// A perturber draws perturbations of one size.
type perturber struct {
	streams       variate.Streams
	drawn, spare  fastmat.Bundle
	ones, changes []float64
}

func newPerturber(rows, cols int) *perturber {
	s := &perturber{drawn: fastmat.NewBundle(rows, cols), spare: fastmat.NewBundle(rows, cols), ones: make([]float64, rows*cols)}
	floats.AddConst(1, s.ones)
	return s
}

// draw returns count changes, one after another. They last until the next call.
func (s *perturber) draw(seed uint64, count int, p perturbation) []float64 {
	var seeds [fastmat.BundleSize]uint64
	for lane := range seeds {
		seeds[lane] = variate.Split(seed, uint64(lane))
	}
	s.streams.Seed(&seeds, 0)
	size := len(s.ones)
	s.changes = slices.Grow(s.changes[:0], count*size)[:count*size]
	for first := 0; first < count; {
		s.streams.Normal(s.drawn, s.ones)
		squares := s.drawn.Dot(s.drawn)
		if slices.Contains(squares[:], 0) {
			continue // the origin has no direction
		}
		if t := p.shape; t != nil {
			s.spare.Zero()
			s.spare.AddMul(t.inputs.root, s.drawn)
			s.drawn.Zero()
			s.drawn.AddMul(s.spare, t.states.rootT)
		}
		s.drawn.Scatter(s.changes[first*size:], count-first)
		for _, square := range squares[:min(len(squares), count-first)] {
			floats.Scale(p.radius/math.Sqrt(square), s.changes[first*size:][:size])
			first++
		}
	}
	return s.changes
}

// gradient turns the mean of cost times change into a gradient, by dividing
// out the changes' covariance. For a sphere in d dimensions that is τ²/d.
func (p perturbation) gradient(mean *fastmat.Matrix) *fastmat.Matrix {
	rows, cols := mean.Dims()
	mean.Scale(float64(rows*cols)/p.radius/p.radius, mean)
	if t := p.shape; t != nil {
		left := fastmat.New(rows, cols)
		left.Mul(t.inputs.metric, mean)
		mean.Mul(left, t.states.metric)
	}
	return mean
}
