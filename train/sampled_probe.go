package train

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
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
func (s *sampler) probe(block int, p game.Player, reach float64, repeats int, gamma float64, horizon int) (terrain, error) {
	for range 8 {
		t, err := s.probeAt(block, p, reach*math.Sqrt(gentle), repeats, gamma, horizon)
		switch {
		case err != nil:
			return t, err
		case t.reach > reach/10 && t.reach < reach*10:
			return t, nil
		}
		reach = min(max(t.reach, reach/1e4), reach*1e4)
	}
	return terrain{}, s.unexcited(block, "its cost does not depend smoothly on the gains")
}

// probeAt takes second differences of the cost, on shared noise, along V = uwᵀ.
// Each gives (uᵀHu)(wᵀΣw); w is random, and u runs through the inputs and their
// pairs. The reach is zero if the rollouts diverged.
func (s *sampler) probeAt(block int, p game.Player, tau float64, repeats int, gamma float64, horizon int) (terrain, error) {
	n, m := s.n, s.inputs[p]
	var pairs [][2]int
	for i := range m {
		for j := range i + 1 {
			// Many inputs have too many pairs; the diagonal bounds H well enough.
			if i == j || m <= 8 {
				pairs = append(pairs, [2]int{i, j})
			}
		}
	}
	// A group is the centre twice, then each direction with both signs.
	groupSize := 2 + 2*len(pairs)
	bends, sigma := make([]float64, len(pairs)), make([]float64, n*n)
	slopes := make([]float64, m)
	var weight, magnitude, kept float64
	var hasMoments bool
	shaker := newShaker(1, n)
	piece := max(1, mostNumbers/(2*groupSize*n*(n+s.inputs[0]+s.inputs[1])))
	for left := repeats; left > 0; left -= piece {
		count := min(left, piece)
		s.prepare(count, groupSize)
		stack, directions := *s.stack(block, p), shaker.draw(s.nextSeed(), count, perturbation{radius: 1})
		for group := range count {
			for k := range 2 * len(pairs) {
				gain, pair := stack[(group*groupSize+2+k)*m*n:], pairs[k/2]
				for _, row := range pair {
					floats.AddScaled(gain[row*n:][:n], tau/2*float64(1-k%2*2), directions[group*n:][:n])
				}
			}
		}
		out, err := s.simulate(gamma, horizon)
		if err != nil {
			return terrain{}, err
		}
		hasMoments = out.Sy != nil
		for _, first := range s.sound(out, groupSize) {
			costs := out.Cost[first:]
			if math.Abs(costs[0]-costs[1]) > 1e-5*math.Abs(costs[0]) {
				return terrain{}, fault.Input("the simulator gave the costs %v and %v for the same gains and seed; draw each rollout's noise from its own seed alone", costs[0], costs[1])
			}
			for k, pair := range pairs {
				if pair[0] == pair[1] {
					slopes[pair[0]] = math.Hypot(slopes[pair[0]], (costs[2+2*k]-costs[3+2*k])/(2*tau))
				}
				bends[k] += ((costs[2+2*k]+costs[3+2*k])/2 - costs[0]) / (tau * tau)
			}
			along := 1.0
			if moments := s.moments(out, block, first); hasMoments {
				w := mat.NewVecDense(n, directions[first/groupSize*n:][:n])
				along = mat.Inner(w, mat.NewDense(n, n, moments), w)
				floats.Add(sigma, moments)
			}
			weight, magnitude, kept = weight+along, magnitude+math.Abs(costs[0]), kept+1
		}
	}
	if kept < float64(repeats)/4 {
		return terrain{}, nil
	}

	t := terrain{spread: float64(n), states: newStretching(unitMatrix(n), 0)}
	level, meanSigma := magnitude/kept, 1.0
	if hasMoments {
		moments := scaledMatrix(sigma, n, 1/kept)
		if !hasFullRank(moments) {
			return t, s.unexcited(block, rankEvidence)
		}
		values := eigenvalues(moments)
		t.narrow, t.spread, meanSigma = values[0], values[n-1], moments.Trace()/float64(n)
		t.states = newStretching(moments, 0)
		level = cmp.Or(s.unsignedCost(block, moments), level)
	}
	// u = (eᵢ + eⱼ)/2 gives (Hᵢᵢ + 2Hᵢⱼ + Hⱼⱼ)/4.
	floats.Scale(-p.Sign()/weight, bends)
	h := fastmat.New(m, m)
	for k, pair := range pairs {
		if i := pair[0]; i == pair[1] {
			h.Set(i, i, bends[k])
		}
	}
	for k, pair := range pairs {
		if i, j := pair[0], pair[1]; i != j {
			h.Set(i, j, 2*bends[k]-(h.At(i, i)+h.At(j, j))/2)
			h.Set(j, i, h.At(i, j))
		}
	}
	values := eigenvalues(h)
	t.least, t.most = values[0], max(values[m-1], -values[0])
	if m > 8 {
		t.most = max(t.most, floats.Norm(values, 1)/2)
	}
	t.inputs = newStretching(h, 1e-3) // H is rougher than Σ
	for i, slope := range slopes {
		t.slope = math.Hypot(t.slope, slope/math.Sqrt(kept*float64(m)*t.inputs.metric.At(i, i)))
	}
	// A cost that is zero all round has no scale; any radius then serves.
	t.reach = math.Sqrt(cmp.Or(level, tau*tau/gentle*t.most) / (floats.Norm(values, 1) / float64(m) * meanSigma))
	if math.IsNaN(t.reach) {
		t.reach = math.Inf(1)
	}
	return t, nil
}

// unsignedCost is a block's cost with player 2's term added, not subtracted.
func (s *sampler) unsignedCost(block int, sigma *fastmat.Matrix) float64 {
	b := s.game.Blocks()[block]
	cost := fastmat.Dot(b.Q, sigma)
	for p, k := range s.gains[block] {
		rk, ks := fastmat.New(k.Dims()), fastmat.New(k.Dims())
		rk.Mul(b.R[p], k)
		ks.Mul(k, sigma)
		cost += fastmat.Dot(rk, ks)
	}
	return cost
}

const rankEvidence = "its state does not vary in every direction"

func (s *sampler) unexcited(block int, evidence string) error {
	remedy := [2]string{game.Deviation: "init_cov or noise_cov", game.Mean: "init_cov_common or noise_cov_common"}[block]
	return fault.Input("the rollouts do not excite the %s block: %s, so its gains cannot be learned from samples; make %s positive definite", s.game.Blocks()[block].Name, evidence, remedy)
}
