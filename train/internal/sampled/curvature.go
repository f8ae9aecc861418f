package sampled

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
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
	// repeatTolerance is how far two runs of one seed may differ, which allows for float32.
	repeatTolerance = 1e-5
	// curvatureFloor is the least eigenvalue of a probed H, over its largest, that is more than noise.
	curvatureFloor = 1e-3
)

// curvature is the shape of the cost around one player's gain in one block. Near
// a stationary point, moving the gain by V changes the cost by ±tr(VᵀHVΣ).
// It sets the scale of steps and radii, so that they do not depend on units.
type curvature struct {
	// hMin and hMax are the extreme eigenvalues of H. Without moments they
	// carry a factor of Σ's mean eigenvalue.
	hMin, hMax float64
	// sigmaMin and sigmaMax are Σ's extreme eigenvalues. Without moments, sigmaMin is
	// unknown and zero, and sigmaMax is a bound in the terms of H.
	sigmaMin, sigmaMax float64
	// lengthScale is how far the gain must move, in a typical direction, to change the
	// block's cost by as much as its size.
	lengthScale float64
	// slope is the typical size of one rollout's directional derivative.
	slope float64
	// inputs and states are H and Σ over their mean eigenvalues.
	inputs, states preconditioner
}

// slowest is how fast a step of unit η shrinks an error, in the slowest direction.
func (t curvature) slowest(method string) float64 {
	if method == step.Gradient {
		return 2 * t.hMin * t.sigmaMin
	}
	return 2 * t.hMin
}

// probe measures the curvature, starting from a guess at its length scale.
func (s *sampler) probe(index int, p block.Player, lengthScale float64, repeats int, gamma float64, horizon int) (curvature, error) {
	for range probeAttempts {
		d, err := s.differentiate(index, p, lengthScale*math.Sqrt(probeChange), repeats, gamma, horizon)
		if err != nil {
			return curvature{}, err
		}
		var t curvature // of no length scale, if the rollouts diverged
		if d.count >= leastProbed*float64(repeats) {
			t, err = s.curvatureOf(index, p, d)
			if err != nil || t.lengthScale > lengthScale/scaleAgreement && t.lengthScale < lengthScale*scaleAgreement {
				return t, err
			}
		}
		lengthScale = min(max(t.lengthScale, lengthScale/scaleJump), lengthScale*scaleJump)
	}
	return curvature{}, s.unexcited(index, "its cost does not depend smoothly on the gains")
}

// mostPairedInputs limits a probe's cost. Past it, H's diagonal must do.
const mostPairedInputs = 8

// differences sums what a probe saw along V = uwᵀ, where w is random, and
// u = (eᵢ + eⱼ)/2 for each pair of inputs.
type differences struct {
	pairs  [][2]int
	second []float64 // second differences, (uᵀHu)(wᵀΣw), by pair
	slopes []float64 // the root sum of squares of first differences, by input
	sigma  []float64 // nil without moments
	// variance sums wᵀΣw, and magnitude the size of the cost.
	variance, magnitude, count float64
}

// differentiate takes differences of radius tau, on shared noise.
func (s *sampler) differentiate(index int, p block.Player, tau float64, repeats int, gamma float64, horizon int) (*differences, error) {
	n, m := s.n, s.inputs[p]
	d := &differences{slopes: make([]float64, m)}
	for i := range m {
		for j := range i + 1 {
			if i == j || m <= mostPairedInputs {
				d.pairs, d.second = append(d.pairs, [2]int{i, j}), append(d.second, 0)
			}
		}
	}
	// A group is the centre twice, then each direction with both signs.
	groupSize, perturber := 2+2*len(d.pairs), newPerturber(1, n)
	for left := repeats; left > 0; left -= s.mostGroups(groupSize) {
		count := min(left, s.mostGroups(groupSize))
		s.prepare(count, groupSize)
		stack, directions := *s.stack(index, p), perturber.draw(s.nextSeed(), count, perturbation{radius: 1})
		for group := range count {
			for k := range 2 * len(d.pairs) {
				gain := stack[(group*groupSize+2+k)*m*n:]
				for _, row := range d.pairs[k/2] {
					floats.AddScaled(gain[row*n:][:n], tau/2*float64(1-k%2*2), directions[group*n:][:n])
				}
			}
		}
		out, err := s.simulate(gamma, horizon, true)
		if err != nil {
			return nil, err
		}
		for _, first := range s.valid(out, groupSize) {
			costs := out.Cost[first:]
			if math.Abs(costs[0]-costs[1]) > repeatTolerance*math.Abs(costs[0]) {
				return nil, fault.Input("the simulator gave the costs %v and %v for the same gains and seed; draw each rollout's noise from its own seed alone", costs[0], costs[1])
			}
			d.add(costs[0], costs[2:], tau, directions[first/groupSize*n:][:n], s.moments(out, index, first))
		}
	}
	return d, nil
}

func (d *differences) add(centre float64, costs []float64, tau float64, w, moments []float64) {
	for k, pair := range d.pairs {
		up, down := costs[2*k], costs[2*k+1]
		d.second[k] += ((up+down)/2 - centre) / (tau * tau)
		if i := pair[0]; i == pair[1] {
			d.slopes[i] = math.Hypot(d.slopes[i], (up-down)/(2*tau))
		}
	}
	d.magnitude, d.count = d.magnitude+math.Abs(centre), d.count+1
	if moments == nil {
		d.variance++
		return
	}
	if d.sigma == nil {
		d.sigma = make([]float64, len(moments))
	}
	floats.Add(d.sigma, moments)
	direction := mat.NewVecDense(len(w), w)
	d.variance += mat.Inner(direction, mat.NewDense(len(w), len(w), moments), direction)
}

// hessian recovers H from uᵀHu = (Hᵢᵢ + 2Hᵢⱼ + Hⱼⱼ)/4.
func (d *differences) hessian(p block.Player) *fastmat.Matrix {
	h := fastmat.New(len(d.slopes), len(d.slopes))
	for k, pair := range d.pairs {
		h.Set(pair[0], pair[1], -p.Sign()*d.second[k]/d.variance)
	}
	for _, pair := range d.pairs {
		if i, j := pair[0], pair[1]; i != j {
			h.Set(i, j, 2*h.At(i, j)-(h.At(i, i)+h.At(j, j))/2)
			h.Set(j, i, h.At(i, j))
		}
	}
	return h
}

func (s *sampler) curvatureOf(index int, p block.Player, d *differences) (curvature, error) {
	n, m := s.n, s.inputs[p]
	t := curvature{sigmaMax: float64(n), states: newPreconditioner(fastmat.From(dense.Identity(n)), 0)}
	level, meanSigma := d.magnitude/d.count, 1.0
	if d.sigma != nil {
		sigma := scaledMatrix(d.sigma, n, 1/d.count)
		if !hasFullRank(sigma) {
			return t, s.unexcited(index, rankEvidence)
		}
		values := dense.SymmetricEigenvalues(sigma)
		t.sigmaMin, t.sigmaMax, t.states = values[0], values[n-1], newPreconditioner(sigma, 0)
		level, meanSigma = cmp.Or(s.unsignedCost(index, sigma), level), sigma.Trace()/float64(n)
	}
	h := d.hessian(p)
	values := dense.SymmetricEigenvalues(h)
	total := floats.Norm(values, 1)
	t.hMin, t.hMax = values[0], max(values[m-1], -values[0])
	if m > mostPairedInputs {
		t.hMax = max(t.hMax, total/2)
	}
	t.inputs = newPreconditioner(h, curvatureFloor)
	for i, slope := range d.slopes {
		t.slope = math.Hypot(t.slope, slope/math.Sqrt(d.count*float64(m)*t.inputs.metric.At(i, i)))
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
