package identify

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/game"
)

const (
	// maxMismatch bounds how far a rival's response may be from the fit's. A loop
	// is lost near 1; the rest is room for the bias that the rival still has.
	maxMismatch = 0.3
	// A policy may lose maxShareLost of plantDraws from its fit's uncertainty.
	maxShareLost, plantDraws = 0.1, 50
	// mismatchDraws is how many models show what mismatch an error of some size brings.
	mismatchDraws = 16
	// A fit is imprecise if its own uncertainty typically brings this mismatch.
	maxImprecision = 0.1
	// A response has settled once its later half holds this share of its cost.
	settledShare = 1e-4
	// Bounds on the steps for which a response is followed. The least outlasts the lag filter.
	minResponse, maxResponse = 128, 1 << 14
)

// likelyGains returns player 1's gain in each block of g. A game without an
// equilibrium may yet get other weights, so it is judged without player 2, or
// failing that in open loop.
func likelyGains(g *game.Game) [2]*mat.Dense {
	n, m1, m2 := g.Sizes()
	if solution, err := game.Solve(g); err == nil {
		return [2]*mat.Dense{block.Deviation: solution.Policy.K1, block.Mean: solution.Policy.L1}
	}
	spec := g.Discrete()
	spec.B2, spec.B2Bar, spec.R2, spec.R2Bar = nil, nil, nil, nil
	if alone, err := game.New(spec); err == nil && m2 > 0 {
		return likelyGains(alone)
	}
	return [2]*mat.Dense{mat.NewDense(m1, n, nil), mat.NewDense(m1, n, nil)}
}

// A closedLoop is a fitted block under its own policy, with player 2 silent. It
// judges another model by how differently that responds under the same policy.
type closedLoop struct {
	fit     *estimate
	model   *rival
	gain    *mat.Dense
	weights [2]*mat.Dense // Q + KᵀRK; and 1/variance, which sees the states that cost nothing
	gamma   float64
	decay   float64 // of a response, each step: √γ if only the discount keeps the cost finite
	steps   int
}

// closeLoops puts each block of g that has a fit under g's policy.
func closeLoops(g *game.Game, fits [2]*estimate) (loops [2]*closedLoop) {
	for b, gain := range likelyGains(g) {
		if fits[b] != nil {
			loops[b] = newClosedLoop(block.Of(g).Blocks[b], gain, fits[b])
		}
	}
	return loops
}

func newClosedLoop(blk *block.Block, gain *mat.Dense, fit *estimate) *closedLoop {
	ab := dynamicsOf(blk)
	n, _ := ab.Dims()
	cost := blk.StageCost(block.Gains{fastmat.From(gain)})
	c := &closedLoop{fit: fit, model: &rival{ab: ab}, gain: gain, gamma: blk.Gamma, decay: 1, weights: [2]*mat.Dense{cost.Dense(), mat.NewDense(n, n, nil)}}
	for i, spread := range fit.spread[:n] {
		c.weights[1].Set(i, i, 1/(spread*spread))
	}
	if radius := c.radius(c.model); radius > 1 {
		c.decay = min(math.Sqrt(c.gamma), 1/radius)
	}

	response := c.respond(c.model, c.inputImpulses())
	var total, earlier float64
	for c.steps = 1; c.steps < maxResponse; c.steps++ {
		total += weigh(c.weights[0], response())
		if c.steps&(c.steps-1) != 0 {
			continue
		}
		if c.steps >= minResponse && total-earlier <= settledShare*total {
			break
		}
		earlier = total
	}
	return c
}

// radius returns ρ(A − B₁K) of a model without lags.
func (c *closedLoop) radius(model *rival) float64 {
	m1, n := c.gain.Dims()
	var f mat.Dense
	f.Mul(model.ab.Slice(0, n, n, n+m1), c.gain)
	f.Sub(model.ab.Slice(0, n, 0, n), &f)
	return dense.Radius(&f)
}

// withFitted returns the loop's model with the columns that its fit gave taken from ab.
func (c *closedLoop) withFitted(ab *mat.Dense) *rival {
	model := mat.DenseCopyOf(c.model.ab)
	for _, j := range c.fit.fitted {
		model.SetCol(j, mat.Col(nil, j, ab))
	}
	return &rival{ab: model}
}

// The entries of (x, u) to kick. A model with lags would take a kick to a state for its sensor's noise.
func (c *closedLoop) everyImpulse() []int  { return c.fit.fitted }
func (c *closedLoop) inputImpulses() []int { _, n := c.gain.Dims(); return c.fit.fitted[n:] }

// respond returns a function that steps a model on from rest, and returns its
// states: a row for each of the entries of (x, u) that are kicked by their spread.
func (c *closedLoop) respond(model *rival, impulses []int) func() *mat.Dense {
	n, p := c.model.ab.Dims()
	m1, _ := c.gain.Dims()
	past := mat.NewDense(len(impulses), p*(1+model.stages), nil)
	regressors, x := mat.DenseCopyOf(past), mat.NewDense(len(impulses), n, nil)
	for row, j := range impulses {
		past.Set(row, j, c.fit.spread[j])
	}
	return func() *mat.Dense {
		for row := range impulses {
			s, z, next := past.RawRowView(row), regressors.RawRowView(row), x.RawRowView(row)
			for i := range m1 {
				s[n+i] -= floats.Dot(c.gain.RawRowView(i), s[:n])
			}
			lagRegressors(z, s, p)
			for i := range next {
				next[i] = floats.Dot(model.ab.RawRowView(i), z)
			}
			advanceLags(s, p)
			copy(s, next)
			clear(s[n:p])
			floats.Scale(c.decay, s)
		}
		return x
	}
}

// weigh returns Σ xᵀWx over the rows of x.
func weigh(w, x *mat.Dense) (sum float64) {
	rows, _ := x.Dims()
	for row := range rows {
		state := x.RawRowView(row)
		for i, v := range state {
			sum += v * floats.Dot(w.RawRowView(i), state)
		}
	}
	return sum
}

// distances returns, in each weight, the H₂ norm of the difference between
// another model's response and the loop's, relative to the loop's.
func (c *closedLoop) distances(other *rival, impulses []int) (relative [2]float64) {
	ours, theirs := c.respond(c.model, impulses), c.respond(other, impulses)
	var gap mat.Dense
	var sizes, gaps [2]float64
	for range c.steps {
		x := ours()
		gap.Sub(theirs(), x)
		for i, w := range c.weights {
			sizes[i], gaps[i] = sizes[i]+weigh(w, x), gaps[i]+weigh(w, &gap)
		}
	}
	for i, size := range sizes {
		if math.IsNaN(gaps[i]/size) && gaps[i] != 0 {
			relative[i] = math.Inf(1)
		} else if gaps[i] != 0 {
			relative[i] = math.Sqrt(math.Abs(gaps[i] / size))
		}
	}
	return relative
}

// distance is the larger of the distances. It is infinite if a response overflows.
func (c *closedLoop) distance(other *rival, impulses []int) float64 {
	d := c.distances(other, impulses)
	return max(d[0], d[1])
}

func (c *closedLoop) mismatch(other *rival) float64 { return c.distance(other, c.inputImpulses()) }

// holds reports whether √γ·ρ(A − B₁K) < 1 for a model without lags.
func (c *closedLoop) holds(model *rival) bool { return math.Sqrt(c.gamma)*c.radius(model) < 1 }

// loses reports whether the policy's cost is infinite on a model without lags.
// A pole that the cost does not see may fall on either side of the unit circle.
func (c *closedLoop) loses(other *rival) bool {
	return !c.holds(other) && c.distances(other, c.inputImpulses())[0] > 1
}

// draws returns models whose errors from the loop's have the covariance
// scale²·noise ⊗ (ZᵀZ)⁻¹. At a scale of 1 that is the fit's own uncertainty.
func (c *closedLoop) draws(count int, scale float64) (models []*rival) {
	n, p := c.model.ab.Dims()
	inverse := mat.NewDense(p, p, nil)
	inverse.Apply(func(j, k int, v float64) float64 {
		if slices.Contains(c.fit.fitted, j) && slices.Contains(c.fit.fitted, k) {
			return v
		}
		return 0
	}, c.fit.inverse)
	left, right := covarianceRoot(c.fit.noise, c.fit.noise), covarianceRoot(inverse, inverse)
	random, normal := rand.New(rand.NewPCG(1, 1)), mat.NewDense(n, p, nil)
	for range count {
		normal.Apply(func(int, int, float64) float64 { return scale * random.NormFloat64() }, normal)
		var drawn mat.Dense
		drawn.Product(left, normal, right.T())
		drawn.Add(&drawn, c.model.ab)
		models = append(models, &rival{ab: &drawn})
	}
	return models
}

// shareLost returns the share of models, drawn from the fit's uncertainty, that the policy loses.
func (c *closedLoop) shareLost() float64 {
	if !c.holds(c.model) {
		return 0 // there is no policy to lose them
	}
	var lost float64
	for _, model := range c.draws(plantDraws, 1) {
		if c.loses(model) {
			lost++
		}
	}
	return lost / plantDraws
}

// drawnMismatch returns a quantile of the mismatch of models drawn at a scale.
func (c *closedLoop) drawnMismatch(scale, share float64) float64 {
	var mismatches []float64
	for _, model := range c.draws(mismatchDraws, scale) {
		mismatches = append(mismatches, c.mismatch(model))
	}
	return quantile(mismatches, share)
}

// biasBound is about the most mismatch that the residuals could bring, were they
// wholly correlated with a regressor. Where it is small, a rival has only
// followed some faint structure, which says nothing of the plant's response.
func (c *closedLoop) biasBound() float64 {
	_, p := c.model.ab.Dims()
	return 2 * c.drawnMismatch(math.Sqrt(c.fit.freedom/float64(p)), 1)
}

// overrulesWeakly reports whether the policy loses the given [A B] on weak
// evidence: either that suits the data too, or it is not stable and an imprecise
// fit is. Sensor noise that is slow, or briefly recorded, looks like a stable
// plant and leaves no rival.
func (c *closedLoop) overrulesWeakly(given *mat.Dense) bool {
	n, _ := given.Dims()
	radius := func(ab *mat.Dense) float64 { return dense.Radius(ab.Slice(0, n, 0, n)) }
	switch {
	case !c.holds(c.model) || !c.loses(&rival{ab: given}):
		return false
	case c.fit.suits(given):
		return true
	case radius(c.model.ab) >= 1 || radius(given) < 1:
		return false
	case radius(given) == 1: // as a placeholder's is, so it is weaker evidence
		return c.drawnMismatch(1, 0.5) > 2*maxImprecision
	}
	return c.drawnMismatch(1, 0.5) > maxImprecision
}
