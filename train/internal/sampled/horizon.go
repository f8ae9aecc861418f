package sampled

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// Measuring growth.
const (
	growthRollouts = 16    // one bundle of lanes
	largestMoment  = 1e150 // its square, in a variance, must not overflow
	// leastShare, over the horizon, is a correlation time of a tenth of a step. A state with less is not random.
	leastShare = 0.1
	// transientWeight allows for a transient changing faster with the gains than its size suggests.
	transientWeight = 30
)

// Fitting the horizon.
const (
	minHorizon   = 10 // even a deadbeat loop needs some steps to show its cost
	firstHorizon = 32 // cheap, yet enough for a well-damped loop
	// The truncation may cost a gain samplingError/√samples, about what sampling does, and at most largestLoss.
	samplingError = 20
	largestLoss   = 0.03              // well inside the verdict's tolerance
	leastRollouts = 10_000            // that the budget must pay for, at the longest horizon
	longestPath   = check.MaxPath / 2 // steps times states, as growth is measured over twice the horizon
	// A tail is near 1 under steady noise with no discount. Below steadyTail it may be
	// that; above growingTail the state grows; in between, a longer run must tell.
	steadyTail, growingTail = 1.6, 2.5
	decayingTail            = 0.5 // at the longest horizon, this much decay must do
	trustedExtension        = 1.4 // how far a horizon is extrapolated without a new measurement
	longestExtension        = 3   // and how far with one
	unboundedExtension      = 4   // of the horizon when the state grows, so that the gradient sees that
)

// Discount annealing, in terms of the rate γρ².
const (
	firstAim     = 0.75  // leaves room for noisy steps, and needs only short rollouts
	stallRatio   = 0.985 // a stage that lowers the rate by less has gained nothing
	aimRise      = 0.25  // of the way to 1, after such a stage
	leastAimRise = 0.02  // so that the aim gets past 1
	highestAim   = 1.05  // at which rollouts still stay in range
	// A stage's horizon lets the state decay to stageDecay, at a rate of at most slowestStageRate: 128 steps.
	stageDecay, slowestStageRate = 0.02, 0.97
	stageSteps                   = 12 // enough for the next rate to show a gain
)

// growth compares rollouts of a horizon with the same rollouts run twice as long.
type growth struct {
	// tail is the second half over the first, for the state where that is
	// largest. It tends to (γρ²)^horizon, and is +Inf if the rollouts diverged.
	tail float64
	// loss is about the relative error in a gain that comes of truncating the rollouts.
	loss float64
}

func (s *sampler) measureGrowth(gamma float64, horizon int) (growth, error) {
	// sizes[run][series] holds a size for each rollout: each state's second
	// moment in each block, or failing those the magnitude of the cost.
	var sizes [2][][]float64
	var diverged [growthRollouts]bool
	s.prepare(growthRollouts, 1)
	for run := range sizes {
		out, err := s.simulate(gamma, horizon<<run, true)
		if err != nil {
			return growth{}, err
		}
		sizes[run] = make([][]float64, 1)
		if out.Sy != nil {
			sizes[run] = make([][]float64, 2*s.n)
		}
		for series := range sizes[run] {
			for i, size := range out.Cost {
				diverged[i] = diverged[i] || !check.IsFinite(size)
				if out.Sy != nil {
					size = s.moments(out, series/s.n, i)[series%s.n*(s.n+1)]
				}
				diverged[i] = diverged[i] || !(math.Abs(size) <= largestMoment)
				sizes[run][series] = append(sizes[run][series], math.Abs(size))
			}
		}
	}

	var g growth
	for series := range min(len(sizes[0]), len(sizes[1])) {
		var first, second []float64
		for i, lost := range diverged {
			if short := sizes[0][series][i]; !lost {
				first, second = append(first, short), append(second, sizes[1][series][i]-short)
			}
		}
		if len(first) < growthRollouts/2 {
			return growth{math.Inf(1), math.Inf(1)}, nil
		}
		mean, variance := stat.MeanVariance(second, nil)
		tail := mean / stat.Mean(first, nil)
		if !(tail > 0) {
			continue
		}
		// Only what the earlier steps would have caused is lost: all of a dying
		// transient, but just a correlation time of steady noise. Half the relative
		// variance of a sum of squares is that share, if the state is random at all.
		share := variance / (mean * mean) / 2
		if series < s.n {
			share *= float64(s.agents)
		}
		if share < leastShare/float64(horizon) {
			share = 1
		}
		share = min(share, 1)
		g = growth{max(g.tail, tail), max(g.loss, tail*share*(1+transientWeight*share*share))}
	}
	return g, nil
}

// tolerableLoss keeps the error of truncation below that of sampling.
func (l *Learner) tolerableLoss() float64 {
	return min(largestLoss, samplingError/math.Sqrt(float64(l.budget/l.agents)))
}

// longestHorizon leaves the budget enough rollouts to learn from.
func (l *Learner) longestHorizon() int {
	return int(max(2*firstHorizon, min(l.budget/l.agents/leastRollouts, longestPath/int64(l.n))))
}

// fitHorizon finds a horizon for the current gains, the rate γρ² at which their
// discounted state grows, and whether their cost looks finite.
func (l *Learner) fitHorizon(gamma float64, horizon int) (fitted int, rate float64, finite bool, err error) {
	for {
		g, err := l.measureGrowth(gamma, horizon)
		for err == nil && math.IsInf(g.tail, 1) && horizon > 1 {
			// Shorten the run until it stays in range, to see how fast it grows.
			horizon /= 2
			g, err = l.measureGrowth(gamma, horizon)
			if !math.IsInf(g.tail, 1) {
				return horizon, max(1, math.Pow(g.tail, 1/float64(horizon))), false, err
			}
		}
		need, longest, rate := math.Inf(1), l.longestHorizon(), math.Pow(g.tail, 1/float64(horizon))
		if g.loss < 1 && g.tail < steadyTail {
			need = float64(horizon) * math.Log(l.tolerableLoss()) / math.Log(g.loss)
		}
		switch {
		case err != nil:
			return 0, 0, false, err
		case math.IsInf(g.tail, 1) && l.latest[block.Player1] != nil:
			return 0, 0, false, l.giveUp("the rollouts diverged")
		case math.IsInf(g.tail, 1):
			return 0, 0, false, fault.Input("the simulator's results are not finite, even over two steps")
		case need <= trustedExtension*float64(horizon) || horizon >= longest && min(g.loss, g.tail) < decayingTail:
			return max(minHorizon, int(min(float64(longest), math.Ceil(need)))), rate, true, nil
		case g.tail > growingTail || horizon >= longest:
			return horizon, rate, false, nil
		}
		horizon = int(min(float64(longest), need, longestExtension*float64(horizon)))
	}
}

// refitHorizon follows the gains. The horizon at most halves, since a short
// one can hide a slow mode, and its optimum may then let that mode grow.
func (l *Learner) refitHorizon() error {
	horizon, _, finite, err := l.fitHorizon(l.gamma, cmp.Or(l.horizon, firstHorizon))
	if err != nil {
		return err
	}
	l.unbounded = !finite
	if !finite {
		horizon = min(unboundedExtension*max(l.horizon, minHorizon), l.longestHorizon())
	}
	horizon = max(horizon, l.horizon/2, minHorizon<<l.rollbacks)
	for b := 0; b < len(l.sizeBefore) && l.horizon > 0; b++ {
		l.sizeBefore[b] *= max(1, float64(horizon)/float64(l.horizon))
	}
	l.horizon = horizon
	return nil
}

// Start makes the gains admissible, with room to spare. It lowers the discount
// until γρ² is at an aim, improves player 1 there, and looks again. Whenever
// that gains nothing, the aim rises, at last past 1: over a long horizon, a
// mode that is hard to move must weigh enough to be worth moving.
func (l *Learner) Start() error {
	target, aim, lastRate := l.Game.Gamma(), firstAim, math.Inf(1)
	l.starting = true
	for {
		horizon, rate, finite, err := l.fitHorizon(target, firstHorizon)
		if err != nil {
			return err
		}
		stalled := rate > stallRatio*lastRate
		if finite && (rate <= aim || stalled || l.Opts.Step != 0) {
			l.restart(target, horizon)
			return l.warmUp()
		}
		lastRate = rate
		if stalled {
			aim = min(aim+max(aimRise*(1-aim), leastAimRise), highestAim)
		}
		stageHorizon := int(math.Log(stageDecay) / math.Log(min(aim, slowestStageRate)))
		if !finite && horizon < firstHorizon { // longer rollouts diverged
			stageHorizon = min(stageHorizon, 2*horizon)
		}
		l.restart(target*min(aim/rate, 1), stageHorizon)
		if err := l.takeSteps(block.Player1, stageSteps); err != nil {
			return err
		}
	}
}

// warmUp improves player 1 before player 2 first moves, since against poor
// gains player 2 may be able to make the cost unbounded.
func (l *Learner) warmUp() error {
	if !l.OnePlayer && l.Opts.Step == 0 {
		if err := l.takeSteps(block.Player1, stageSteps); err != nil {
			return err
		}
	}
	l.starting, l.checkpoint = false, block.Flatten(nil, l.Gains)
	l.restart(l.gamma, l.horizon)
	return nil
}
