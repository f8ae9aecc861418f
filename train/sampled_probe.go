package train

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

// gentle is the share by which a perturbation should change a block's cost:
// far above round-off, yet small enough that the cost is all but quadratic.
const gentle = 1e-4

// terrain is the shape of the cost round one player's gain in one block. Near
// a stationary point, moving the gain by V changes the cost by ±tr(VᵀHVΣ).
// It sets the scale of steps and radii, so that they do not depend on units.
type terrain struct {
	// least and most are the extreme eigenvalues of H. Without moments they
	// carry a factor of Σ's mean eigenvalue.
	least, most float64
	// narrow and spread are Σ's extreme eigenvalues. Without moments, narrow is
	// unknown and zero, and spread is a bound in the terms of H.
	narrow, spread float64
	// reach is how far the gain must move, in a typical direction, to change the
	// block's cost by as much as its size.
	reach float64
	// slope is the typical size of one rollout's directional derivative.
	slope float64
	// inputs and states are H and Σ over their mean eigenvalues.
	inputs, states stretching
}

// slowest is how fast a step of unit η shrinks an error, in the slowest direction.
func (t terrain) slowest(method Method) float64 {
	if method == Gradient {
		return 2 * t.least * t.narrow
	}
	return 2 * t.least
}

// probe measures a terrain, starting from a guess at its reach.
func (s *sampler) probe(blk int, p block.Player, reach float64, repeats int, gamma float64, horizon int) (terrain, error) {
	for range 8 {
		d, err := s.differentiate(blk, p, reach*math.Sqrt(gentle), repeats, gamma, horizon)
		if err != nil {
			return terrain{}, err
		}
		var t terrain // of no reach, if the rollouts diverged
		if d.count >= float64(repeats)/4 {
			if t, err = s.terrainOf(blk, p, d); err != nil || t.reach > reach/10 && t.reach < reach*10 {
				return t, err
			}
		}
		reach = min(max(t.reach, reach/1e4), reach*1e4)
	}
	return terrain{}, s.unexcited(blk, "its cost does not depend smoothly on the gains")
}

// mostPairedInputs limits a probe's cost. Past it, H's diagonal must do.
const mostPairedInputs = 8

// differences sums what a probe saw along V = uwᵀ, where w is random, and
// u = (eᵢ + eⱼ)/2 for each pair of inputs.
type differences struct {
	pairs  [][2]int
	bends  []float64 // second differences, (uᵀHu)(wᵀΣw), by pair
	slopes []float64 // the root sum of squares of first differences, by input
	sigma  []float64 // nil without moments
	// along sums wᵀΣw, and magnitude the size of the cost.
	along, magnitude, count float64
}

// differentiate takes differences of radius tau, on shared noise.
func (s *sampler) differentiate(blk int, p block.Player, tau float64, repeats int, gamma float64, horizon int) (*differences, error) {
	n, m := s.n, s.inputs[p]
	d := &differences{slopes: make([]float64, m)}
	for i := range m {
		for j := range i + 1 {
			if i == j || m <= mostPairedInputs {
				d.pairs, d.bends = append(d.pairs, [2]int{i, j}), append(d.bends, 0)
			}
		}
	}
	// A group is the centre twice, then each direction with both signs.
	groupSize, shaker := 2+2*len(d.pairs), newShaker(1, n)
	for left := repeats; left > 0; left -= s.mostGroups(groupSize) {
		count := min(left, s.mostGroups(groupSize))
		s.prepare(count, groupSize)
		stack, directions := *s.stack(blk, p), shaker.draw(s.nextSeed(), count, perturbation{radius: 1})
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
		for _, first := range s.sound(out, groupSize) {
			costs := out.Cost[first:]
			if math.Abs(costs[0]-costs[1]) > 1e-5*math.Abs(costs[0]) {
				return nil, fault.Input("the simulator gave the costs %v and %v for the same gains and seed; draw each rollout's noise from its own seed alone", costs[0], costs[1])
			}
			d.add(costs[0], costs[2:], tau, directions[first/groupSize*n:][:n], s.moments(out, blk, first))
		}
	}
	return d, nil
}

func (d *differences) add(centre float64, costs []float64, tau float64, w, moments []float64) {
	for k, pair := range d.pairs {
		up, down := costs[2*k], costs[2*k+1]
		d.bends[k] += ((up+down)/2 - centre) / (tau * tau)
		if i := pair[0]; i == pair[1] {
			d.slopes[i] = math.Hypot(d.slopes[i], (up-down)/(2*tau))
		}
	}
	d.magnitude, d.count = d.magnitude+math.Abs(centre), d.count+1
	if moments == nil {
		d.along++
		return
	}
	if d.sigma == nil {
		d.sigma = make([]float64, len(moments))
	}
	floats.Add(d.sigma, moments)
	direction := mat.NewVecDense(len(w), w)
	d.along += mat.Inner(direction, mat.NewDense(len(w), len(w), moments), direction)
}

// curvature recovers H from uᵀHu = (Hᵢᵢ + 2Hᵢⱼ + Hⱼⱼ)/4.
func (d *differences) curvature(p block.Player) *fastmat.Matrix {
	h := fastmat.New(len(d.slopes), len(d.slopes))
	for k, pair := range d.pairs {
		h.Set(pair[0], pair[1], -p.Sign()*d.bends[k]/d.along)
	}
	for _, pair := range d.pairs {
		if i, j := pair[0], pair[1]; i != j {
			h.Set(i, j, 2*h.At(i, j)-(h.At(i, i)+h.At(j, j))/2)
			h.Set(j, i, h.At(i, j))
		}
	}
	return h
}

func (s *sampler) terrainOf(blk int, p block.Player, d *differences) (terrain, error) {
	n, m := s.n, s.inputs[p]
	t := terrain{spread: float64(n), states: newStretching(unitMatrix(n), 0)}
	level, meanSigma := d.magnitude/d.count, 1.0
	if d.sigma != nil {
		sigma := scaledMatrix(d.sigma, n, 1/d.count)
		if !hasFullRank(sigma) {
			return t, s.unexcited(blk, rankEvidence)
		}
		values := eigenvalues(sigma)
		t.narrow, t.spread, t.states = values[0], values[n-1], newStretching(sigma, 0)
		level, meanSigma = cmp.Or(s.unsignedCost(blk, sigma), level), sigma.Trace()/float64(n)
	}
	h := d.curvature(p)
	values := eigenvalues(h)
	total := floats.Norm(values, 1)
	t.least, t.most = values[0], max(values[m-1], -values[0])
	if m > mostPairedInputs {
		t.most = max(t.most, total/2)
	}
	t.inputs = newStretching(h, 1e-3) // H is rougher than Σ
	for i, slope := range d.slopes {
		t.slope = math.Hypot(t.slope, slope/math.Sqrt(d.count*float64(m)*t.inputs.metric.At(i, i)))
	}
	// A cost of zero sets no scale, so the reach is then about 1.
	if t.reach = math.Inf(1); total > 0 {
		t.reach = math.Sqrt(cmp.Or(level, total*meanSigma) / (total / float64(m) * meanSigma))
	}
	return t, nil
}

// unsignedCost is a block's cost with player 2's term added, not subtracted.
func (s *sampler) unsignedCost(blk int, sigma *fastmat.Matrix) float64 {
	b := block.Of(s.game).Blocks[blk]
	cost := fastmat.Dot(b.Q, sigma)
	for p, k := range s.gains[blk] {
		rk, ks := fastmat.New(k.Dims()), fastmat.New(k.Dims())
		rk.Mul(b.R[p], k)
		ks.Mul(k, sigma)
		cost += fastmat.Dot(rk, ks)
	}
	return cost
}

var errUnexcited = errors.New("the rollouts do not excite")

const rankEvidence = "its state does not vary in every direction"

func (s *sampler) unexcited(blk int, evidence string) error {
	remedy := [2]string{block.Deviation: "init_cov or noise_cov", block.Mean: "init_cov_common or noise_cov_common"}[blk]
	return fault.Input("%w the %s block: %s, so its gains cannot be learned from samples; make %s positive definite", errUnexcited, block.Of(s.game).Blocks[blk].Name, evidence, remedy)
}
