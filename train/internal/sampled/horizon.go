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
	largestLoss   = 0.03   // well inside the verdict's tolerance
	leastRollouts = 10_000 // that the budget must pay for, at the longest horizon
	// Where that horizon loses more than largestLoss, as under steady noise in a slow loop, it may be horizonStretch times longer.
	horizonStretch = 4
	// A horizon may halve in the first settlingSteps. Later it falls to no less than settledShrink, as the fit is noisy.
	settlingSteps, settledShrink = 16, 0.9
	// persistentTail shows that noise sustains the state, where a dying transient would leave far less.
	persistentTail = 0.25
	longestPath    = check.MaxPath / 2 // steps times states, as growth is measured over twice the horizon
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
	// slowAimRise takes aimRise's place where the rate is nearer 1 than the aim is. The loop
	// is then slow, as with small time steps, and only a longer view can gain anything.
	slowAimRise = 2.0 / 3
	// A stage's horizon lets the state decay to stageDecay, within a limit. That begins at firstStageLimit, and
	// is raised by longestExtension when a stage stalls at it, as long as the state grows by at most stageGrowth.
	stageDecay, firstStageLimit, stageGrowth = 0.02, 128, 1e4
	stageSteps                               = 12 // enough for the next rate to show a gain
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
		share *= float64(2*s.n) / float64(len(sizes[0])) // a cost alone averages over every state of both blocks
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

// A fit is a horizon for the current gains, and what was seen on the way.
type fit struct {
	horizon    int
	rate       float64 // γρ², at which the discounted state grows
	finite     bool    // the cost looks so
	persistent bool    // noise sustains the state
}

// fitHorizon starts from a horizon, and finds one at which the current gains suffer at most a given loss.
func (l *Learner) fitHorizon(gamma float64, horizon, longest int, loss float64) (fit, error) {
	shortest := float64(minHorizon)
	for {
		g, err := l.measureGrowth(gamma, horizon)
		for err == nil && math.IsInf(g.tail, 1) && horizon > 1 {
			// Shorten the run until it stays in range, to see how fast it grows.
			horizon /= 2
			g, err = l.measureGrowth(gamma, horizon)
			if !math.IsInf(g.tail, 1) {
				return fit{horizon: horizon, rate: max(1, math.Pow(g.tail, 1/float64(horizon)))}, err
			}
		}
		need, rate := math.Inf(1), math.Pow(g.tail, 1/float64(horizon))
		if g.loss < 1 && g.tail < steadyTail {
			need = float64(horizon) * math.Log(loss) / math.Log(g.loss)
		}
		switch {
		case err != nil:
			return fit{}, err
		case math.IsInf(g.tail, 1) && l.latest[block.Player1] != nil:
			return fit{}, l.giveUp(errDiverged.Error())
		case math.IsInf(g.tail, 1):
			return fit{}, fault.Input("the simulator's results are not finite, even over two steps")
		case need <= trustedExtension*float64(horizon) || horizon >= longest && min(g.loss, g.tail) < decayingTail:
			return fit{int(min(float64(longest), max(shortest, math.Ceil(need)))), rate, true, g.tail > persistentTail}, nil
		case g.tail > growingTail || horizon >= longest:
			return fit{horizon: horizon, rate: rate}, nil
		}
		// A swinging state decays late, so a longer run would vouch for this horizon, which has just failed.
		shortest = max(shortest, trustedExtension*float64(horizon))
		horizon = int(min(float64(longest), need, longestExtension*float64(horizon)))
	}
}

// fitTrainingHorizon keeps within longestHorizon, unless that is too short and it may stretch.
func (l *Learner) fitTrainingHorizon(gamma float64, horizon int, stretch bool) (f fit, err error) {
	longest := l.longestHorizon()
	if horizon <= longest {
		f, err = l.fitHorizon(gamma, horizon, longest, l.tolerableLoss())
		if err != nil || f.horizon < longest || !stretch {
			return f, err
		}
	}
	f, err = l.fitHorizon(gamma, max(horizon, longest), min(horizonStretch*longest, longestPath/l.n), largestLoss)
	f.horizon = max(f.horizon, longest)
	return f, err
}

// refitHorizon follows the gains. The horizon shrinks slowly, since a short
// one can hide a slow mode, and its optimum may then let that mode grow.
func (l *Learner) refitHorizon() error {
	f, err := l.fitTrainingHorizon(l.gamma, cmp.Or(l.horizon, firstHorizon), l.slow)
	if err != nil {
		return err
	}
	l.unbounded, l.persistent = !f.finite, f.persistent
	if !f.finite {
		f.horizon = min(unboundedExtension*max(l.horizon, minHorizon), l.longestHorizon())
	}
	shortest := l.horizon / 2
	if l.steps > settlingSteps {
		shortest = int(settledShrink * float64(l.horizon))
	}
	horizon := max(f.horizon, shortest, minHorizon<<l.rollbacks)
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
	target, aim, lastRate, limit := l.Game.Gamma(), firstAim, math.Inf(1), firstStageLimit
	l.starting = true
	for {
		f, err := l.fitTrainingHorizon(target, firstHorizon, limit > firstStageLimit && 2*l.horizon >= l.longestHorizon())
		if err != nil {
			return err
		}
		stalled := f.rate > stallRatio*lastRate
		if f.finite && (f.rate <= aim || stalled || l.Opts.Step != 0) {
			l.slow = 2*f.horizon >= l.longestHorizon()
			l.restart(target, min(f.horizon, l.longestHorizon()))
			return l.warmUp()
		}
		lastRate = f.rate
		switch {
		case stalled && f.rate-1 < 1-aim && l.horizon < l.longestHorizon():
			aim += slowAimRise * (1 - aim)
		case stalled:
			aim = min(aim+max(aimRise*(1-aim), leastAimRise), highestAim)
		}
		wanted := stepsToReach(stageDecay, min(aim, 1))
		if stalled && wanted > float64(limit) {
			limit = max(limit, int(min(float64(min(longestExtension*limit, l.longestHorizon())), stepsToReach(stageGrowth, max(f.rate, 1)))))
		}
		stageHorizon := int(min(wanted, float64(limit)))
		if !f.finite && f.horizon < firstHorizon { // longer rollouts diverged
			stageHorizon = min(stageHorizon, 2*f.horizon)
		}
		l.restart(target*min(aim/f.rate, 1), stageHorizon)
		if err := l.takeSteps(block.Player1, stageSteps); err != nil {
			return err
		}
	}
}

// stepsToReach is how long a size takes to change by a factor at a given rate: +Inf at a rate of 1.
func stepsToReach(factor, rate float64) float64 { return math.Abs(math.Log(factor) / math.Log(rate)) }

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
