package sampled

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/internal/step"
)

const (
	// probeChange is the share by which a perturbation should change a block's cost:
	// far above round-off, yet small enough that the cost is all but quadratic.
	probeChange = 1e-4
	// A probe stands if it finds a length scale within scaleAgreement of its guess. Else
	// the guess moves by at most scaleJump, so probeAttempts span 32 orders of magnitude.
	scaleAgreement, scaleJump, probeAttempts = 10, 1e4, 8
	// leastProbed is the share of a probe's repeats that must not diverge.
	leastProbed = 0.25
	// curvatureFloor is the least eigenvalue of a probed H, over its largest, that is more than noise.
	curvatureFloor = 1e-3
)

// curvature is the shape of the cost around one player's gain in one block. Near
// a stationary point, moving the gain by V changes the cost by ±tr(VᵀHVΣ).
// It sets the scale of steps and radii, so that they do not depend on units.
type curvature struct {
	// weights has the squared size of a unit of each input, over their mean: R's diagonal, or for
	// player 1 the greater one of H. Dividing by them whitens the inputs, so that their units do not matter.
	weights []float64
	// stepWeights divide the rows of a step. They are the weights, or ones under a given step.
	stepWeights []float64
	// hMin and hMax are the extreme eigenvalues of H, whitened by stepWeights. Without moments
	// they carry a factor of Σ's mean eigenvalue. rMax is the largest of R, whitened alike.
	hMin, hMax, rMax float64
	// sigmaMin and sigmaMax are Σ's extreme eigenvalues. Without moments, sigmaMin is
	// unknown and zero, and sigmaMax is a bound in the terms of H.
	sigmaMin, sigmaMax float64
	// lengthScale is how far the gain must move, in a typical direction, to change the
	// block's cost by as much as its size.
	lengthScale float64
	// slope is the typical size of one rollout's directional derivative.
	slope float64
	// shape has H and Σ over their mean eigenvalues, and whitened has the weights alone.
	shape, whitened *ellipsoid
}

// slowest is how fast a step of unit η shrinks an error, in the slowest direction.
func (t curvature) slowest(method string) float64 {
	if method == step.Gradient {
		return 2 * t.hMin * t.sigmaMin
	}
	return 2 * t.hMin
}

// firstGuess is what the game's weights suggest of a curvature, before any probe.
func (s *sampler) firstGuess(index int, p block.Player) curvature {
	const lengthScale = 0.3 // where a unit of input costs as much as one of state
	b := s.Pair.Blocks[index]
	t := curvature{weights: normalised(dense.Diagonal(b.R[p])), lengthScale: lengthScale}
	if ratio := (b.Q.Trace() / float64(s.n)) / (b.R[p].Trace() / float64(s.inputs[p])); ratio > 0 && check.IsFinite(ratio) {
		t.lengthScale *= math.Sqrt(ratio)
	}
	return t
}

// normalised scales weights to a mean of 1, once any that is not positive has been raised to the largest.
func normalised(weights []float64) []float64 {
	largest := cmp.Or(max(slices.Max(weights), 0), 1)
	for i, weight := range weights {
		weights[i] = cmp.Or(max(weight, 0), largest)
	}
	floats.Scale(float64(len(weights))/floats.Sum(weights), weights)
	return weights
}

// whitenedEigenvalues returns those of m, in rising order, in the units where each weight is 1.
func whitenedEigenvalues(m mat.Matrix, weights []float64) []float64 {
	var white mat.Dense
	white.Apply(func(i, j int, v float64) float64 { return v / math.Sqrt(weights[i]*weights[j]) }, m)
	return dense.SymmetricEigenvalues(&white)
}

// probe measures the curvature, starting from a guess at its length scale and weights.
func (s *sampler) probe(index int, p block.Player, guess curvature, repeats int, gamma float64, horizon int) (curvature, error) {
	for range probeAttempts {
		d, err := s.differentiate(index, guess.axes(p), s.inputs[p] <= mostPairedInputs, repeats, gamma, horizon)
		if err != nil {
			return curvature{}, err
		}
		var t curvature // of no length scale, if the rollouts diverged
		if d.count >= leastProbed*float64(repeats) {
			t, err = s.curvatureOf(index, p, d)
			if err != nil || t.lengthScale > guess.lengthScale/scaleAgreement && t.lengthScale < guess.lengthScale*scaleAgreement {
				return t, err
			}
		}
		guess.lengthScale = min(max(t.lengthScale, guess.lengthScale/scaleJump), guess.lengthScale*scaleJump)
	}
	return curvature{}, s.unexcited(index, "its cost does not depend smoothly on the gains")
}

// axes returns an axis for each of p's inputs, along which the cost changes by about probeChange.
func (t curvature) axes(p block.Player) (axes []axis) {
	for row, weight := range t.weights {
		axes = append(axes, axis{player: p, row: row, length: t.lengthScale * math.Sqrt(probeChange/weight)})
	}
	return axes
}

// mostPairedInputs limits a probe's cost. Past it, H's diagonal must do.
const mostPairedInputs = 8

func (s *sampler) curvatureOf(index int, p block.Player, d *differences) (curvature, error) {
	n, m, r := s.n, s.inputs[p], s.Pair.Blocks[index].R[p]
	round := newPreconditioner(fastmat.From(dense.Identity(n)), 0)
	t := curvature{sigmaMax: float64(n), shape: &ellipsoid{states: round}}
	level, meanSigma := d.magnitude/d.count, 1.0
	if d.sigma != nil {
		sigma := scaledMatrix(d.sigma, n, 1/d.count)
		if !hasFullRank(sigma) {
			return t, s.unexcited(index, rankEvidence)
		}
		values := dense.SymmetricEigenvalues(sigma)
		t.sigmaMin, t.sigmaMax, t.shape.states = values[0], values[n-1], newPreconditioner(sigma, 0)
		level, meanSigma = cmp.Or(s.unsignedCost(index, sigma), level), sigma.Trace()/float64(n)
	}
	h := d.hessian()
	h.Scale(-p.Sign()/d.variance, h)

	// H₁ is at least R₁, and H₂ at most R₂, but only moments put H in R's units.
	t.weights = dense.Diagonal(r)
	for i := 0; p == block.Player1 && i < m; i++ {
		if measured := math.Abs(h.At(i, i)); d.sigma == nil || measured > t.weights[i] {
			t.weights[i] = measured
		}
	}
	t.weights, t.stepWeights = normalised(t.weights), slices.Repeat([]float64{1}, m)
	if s.Opts.Step == 0 {
		t.stepWeights = t.weights
	}
	values := whitenedEigenvalues(h, t.stepWeights)
	t.hMin, t.hMax, t.rMax = values[0], max(values[m-1], -values[0]), whitenedEigenvalues(r, t.stepWeights)[m-1]
	if m > mostPairedInputs {
		t.hMax = max(t.hMax, floats.Norm(values, 1)/2)
	}
	t.shape.inputs = newPreconditioner(h, curvatureFloor)
	t.whitened = &ellipsoid{newPreconditioner(fastmat.From(mat.NewDiagDense(m, t.weights)), 0), round}
	total := floats.Norm(dense.SymmetricEigenvalues(h), 1)
	for i, slope := range d.slopes {
		t.slope = math.Hypot(t.slope, slope/math.Sqrt(d.count*float64(m)*t.shape.inputs.metric.At(i, i)))
	}
	// A cost of zero sets no scale, so the length scale is then about 1.
	t.lengthScale = math.Inf(1)
	if total > 0 {
		t.lengthScale = math.Sqrt(cmp.Or(level, total*meanSigma) / (total / float64(m) * meanSigma))
	}
	return t, nil
}

// unsignedCost is a block's cost with player 2's term added, not subtracted.
func (s *sampler) unsignedCost(index int, sigma *fastmat.Matrix) float64 {
	b, k := s.Pair.Blocks[index], s.Gains[index]
	alone, both := b.StageCost(block.Gains{k[block.Player1]}), b.StageCost(k)
	return 2*fastmat.Dot(alone, sigma) - fastmat.Dot(both, sigma)
}

var errUnexcited = errors.New("the rollouts do not excite")

const rankEvidence = "its state does not vary in every direction"

func (s *sampler) unexcited(index int, evidence string) error {
	remedy := [2]string{block.Deviation: "init_cov or noise_cov", block.Mean: "init_cov_common or noise_cov_common"}[index]
	return fault.Input("%w the %s block: %s, so its gains cannot be learned from samples; make %s positive definite", errUnexcited, s.Pair.Blocks[index].Name, evidence, remedy)
}
