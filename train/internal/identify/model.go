package identify

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// A shape holds the sizes of a plant, and what its sensors see.
type shape struct {
	n, m1, m int        // states, player 1's inputs, and both players'
	p        int        // sensors
	c        *mat.Dense // the identity, unless states are hidden
	hidden   bool
}

// A model is one block's plant, in innovations form and measured from an origin:
//
//	x′ = Ax + B₁(f·u_old + (1 − f)·u) + B₂u₂ + c + Ke,   y = Cx + e
//
// Player 1's input u was sent the delay's whole steps ago, and f is its fraction.
type model struct {
	ab         *mat.Dense // [A B₁ B₂ c]
	gain       *mat.Dense // K; nil for exact sensors, where it is A
	innovation *mat.Dense // the covariance of e
	start      *mat.Dense // Π, the precision of a piece's first state before its readings; nil is none
	delay      float64
	origin     []float64  // of (y, u)
	moments    *mat.Dense // the covariance of (x, u) in the data
	predicted  bool       // that x is the prediction, and not the reading
	motion     []float64  // for each state, the variance of x′ − x, or of x′ if that is less
}

// columns returns a view of some of m's columns, or nil for none.
func columns(m *mat.Dense, first, count int) *mat.Dense {
	if count == 0 {
		return nil
	}
	rows, _ := m.Dims()
	return dense.Part(m, 0, first, rows, count)
}

func (m *model) a() *mat.Dense {
	n, _ := m.ab.Dims()
	return columns(m.ab, 0, n)
}

func (m *model) k() *mat.Dense {
	if m.gain == nil {
		return m.a()
	}
	return m.gain
}

// errorLoop returns F = A − KC, which carries the predictor's error from step to step.
func (m *model) errorLoop(c *mat.Dense) *mat.Dense {
	return dense.ClosedLoop(m.a(), m.k(), c)
}

// with returns m with another [A B₁ B₂ c].
func (m *model) with(ab *mat.Dense) *model {
	other := *m
	other.ab = ab
	return &other
}

// withDynamics returns m with another's A and B, and its own intercept.
func (m *model) withDynamics(ab *mat.Dense) *model {
	_, cols := ab.Dims()
	other := m.with(mat.DenseCopyOf(m.ab))
	other.ab.Copy(columns(ab, 0, cols-1))
	return other
}

// spread is the standard deviation of entry j of (x, u).
func (m *model) spread(j int) float64 { return math.Sqrt(m.moments.At(j, j)) }

// splitDelay parts a delay into whole steps and a fraction. Below zero the fraction
// is negative, so that an estimate of no delay has errors to both sides.
func splitDelay(delay float64) (whole int, fraction float64) {
	whole = max(int(delay), 0)
	return whole, delay - float64(whole)
}

// models holds one for each block, or nil where the data does not show the block.
type models [2]*model

func (ms models) withDelay(delay float64) models {
	for b, m := range ms {
		if m != nil {
			ms[b] = m.with(m.ab)
			ms[b].delay = delay
		}
	}
	return ms
}

// An estimate is the models that suit the data best, and their uncertainty.
type estimate struct {
	models
	// sample returns models with errors of scale times what independent innovations would bring.
	sample func(random *rand.Rand, scale float64) models
	// rivals holds what a richer fit finds in each block, or nil.
	rivals [2]*rival
	noise  noise
	errors entryErrors
}

// rivalDoubt widens the uncertainty where a rival shows that the innovations are not independent.
const rivalDoubt = 2.5

// draw returns models with errors of scale times the estimate's own.
func (e *estimate) draw(random *rand.Rand, scale float64) models {
	if e.rivals != [2]*rival{} {
		scale *= rivalDoubt
	}
	return e.sample(random, scale)
}

// entryErrors sums up the standard errors of the entries of [A B].
type entryErrors struct {
	// largest is in units that give the regressor and the state's motion the same spread.
	largest       float64
	block, column int // where that is
	// effect is the most standard errors by which an entry of B₁ differs from zero.
	effect float64
}

// add takes the variance of entry (i, j) of a block's model.
func (e *entryErrors) add(s shape, blk int, m *model, i, j int, variance float64) {
	// A state that is always reset, or always kept, has no motion but round-off.
	own := entryErrors{math.Sqrt(variance * m.moments.At(j, j) / (m.motion[i] + m.moments.At(i, i)/maxInflation)), blk, j, 0}
	if entry := m.ab.At(i, j); j >= s.n && j < s.n+s.m1 && entry != 0 {
		own.effect = math.Abs(entry) / math.Sqrt(max(variance, 0))
	}
	e.merge(own)
}

func (e *entryErrors) merge(other entryErrors) {
	if other.largest > e.largest {
		e.largest, e.block, e.column = other.largest, other.block, other.column
	}
	e.effect = max(e.effect, other.effect)
}

// sensorVariances returns those of the readings that a model predicts, or of exact ones.
func (s shape) sensorVariances(m *model) []float64 {
	return dense.Diagonal(congruent(s.c, dense.Part(m.moments, 0, 0, s.n, s.n)))
}

// noiseShare returns the largest share of a sensor's variance that a model cannot predict.
func (s shape) noiseShare(m *model) (share float64) {
	for i, variance := range s.sensorVariances(m) {
		if m.predicted {
			variance += m.innovation.At(i, i)
		}
		share = max(share, m.innovation.At(i, i)/variance)
	}
	return share
}
