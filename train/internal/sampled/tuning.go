package sampled

import (
	"cmp"
	"errors"
	"math"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/internal/step"
)

// Calibration.
const (
	// A probe repeats once for every rolloutsPerRepeat spent, so that it sharpens as the
	// gains do, but enough times to tell H's sign and no more than a step size needs.
	rolloutsPerRepeat, leastRepeats, mostRepeats = 1000, 16, 256
	// The second calibration is at this step, as the first steps change the gains most.
	secondCalibration = 4
	// Between calibrations, steps get a multiple of what the last one spent. It grows by
	// one in stepsPerSpacing up to widestSpacing, when calibrations take a seventh of the samples.
	stepsPerSpacing, widestSpacing = 16, 6
	mostRollbacks                  = 3 // each halves the steps, so more would leave them too short to finish
)

// Perturbations, batches and steps.
const (
	// onePointChange is the share by which a one-point perturbation changes the
	// cost. Its variance grows as the radius shrinks, so it must be large.
	onePointChange = 0.03
	// onePointNoise·d²/change perturbations bring that variance down to the size of a step.
	onePointNoise = 100
	// leastRadiusShare keeps the change that a shrunken radius makes above round-off.
	leastRadiusShare = 1e-7
	leastBatch       = 8   // with two points, two bundles of lanes
	spareBatch       = 64  // beyond the critical batch, so that small games take nearly full steps
	leastSteps       = 250 // that the budget must pay for, at the first batch size
	batchGrowth      = 600 // a batch grows as the perturbations so far over this, so that the noise dies away
	fastestGrowth    = 40  // and no faster than over this, so that a tail has iterates to average
	batchMultiple    = 4   // the lanes of a vector
)

// calibrateIfDue refits the horizon and the curvature to the present gains. It does
// so less and less often, but whenever the state's size has doubled or halved.
func (l *Learner) calibrateIfDue() error {
	changed := false
	for b, size := range l.sizeBefore {
		changed = changed || l.steps > 1 && math.Abs(math.Log2(size/l.sizeCalibrated[b])) > 1
	}
	if l.steps < l.nextCalibration.steps && !changed || l.spent < l.nextCalibration.spent {
		return nil
	}
	spent := l.spent
	if l.horizon == 0 || l.steps > 0 && l.sampling.Horizon == 0 && !l.starting {
		if err := l.refitHorizon(); err != nil {
			return err
		}
		rolledBack := l.rollBack()
		if rolledBack {
			return nil
		}
	}
	if err := l.refitCurvature(); err != nil {
		return err
	}
	l.reserve = l.validationReserve()
	spacing := min(widestSpacing, l.steps/stepsPerSpacing)
	if l.horizon > l.longestHorizon() {
		spacing = widestSpacing // as the budget then pays for few steps
	}
	l.nextCalibration.steps, l.nextCalibration.spent = max(secondCalibration, 2*l.steps), l.spent+int64(spacing)*(l.spent-spent)
	l.sizeCalibrated = l.sizeBefore
	return nil
}

// refitCurvature probes every gain that is being learned. A game with no mean field has the same
// equilibrium in both blocks, so it goes on with one if the first probe finds the other unexcited.
func (l *Learner) refitCurvature() error {
	horizon := l.horizon
	if l.Opts.Method == step.Natural {
		horizon = min(horizon, max(l.longestHorizon(), firstStageLimit)) // which changes only Σ's size, and the rule divides that out
	}
	for _, b := range l.learned {
		for _, p := range l.movable() {
			guess := l.curvature[b][p]
			probed := guess.lengthScale > 0
			if !probed {
				guess = l.firstGuess(b, p)
			}
			repeats := int(min(max(leastRepeats, l.spent/l.agents/int64(l.horizon)/rolloutsPerRepeat), mostRepeats))
			t, err := l.probe(b, p, guess, max(repeats, 2*l.n), l.gamma, horizon)
			switch unexcited := errors.Is(err, errUnexcited); {
			case unexcited && (probed || l.unbounded):
				return l.giveUp("one mode of the state has come to dwarf the others, as it does when the rollouts diverge")
			case unexcited && p == block.Player1 && len(l.learned) == 2 && !l.Game.MeanField():
				l.learned = []int{1 - b}
				l.shareGains()
				return l.refitCurvature()
			case err != nil:
				return err
			}
			l.curvature[b][p] = t
		}
	}
	return nil
}

// rollBack keeps gains that have a finite cost as a checkpoint. If later ones
// have none, it returns there to go on with shorter steps, and reports so.
func (l *Learner) rollBack() bool {
	if !l.unbounded {
		l.checkpoint = block.Flatten(l.checkpoint[:0], l.Gains)
	}
	if !l.unbounded || l.checkpoint == nil || l.Opts.Step != 0 || l.rollbacks == mostRollbacks {
		return false
	}
	l.Gains, l.iterates, l.unbounded = l.Pair.Unflatten(l.checkpoint), averager{}, false
	l.rollbacks++
	l.restart(l.gamma, l.horizon)
	return true
}

// points is how many rollouts a perturbation takes.
func (l *Learner) points() int {
	if l.sampling.OnePoint {
		return 1
	}
	return 2
}

// perturbation is how training perturbs one gain. A given radius is that of a plain sphere.
func (l *Learner) perturbation(index int, p block.Player) perturbation {
	switch t := &l.curvature[index][p]; {
	case l.sampling.Radius != 0:
		return perturbation{radius: l.sampling.Radius}
	case l.sampling.OnePoint:
		return perturbation{t.lengthScale * math.Sqrt(onePointChange), t.whitened}
	default:
		return perturbation{t.lengthScale * math.Sqrt(probeChange), t.shape}
	}
}

// setting is how training measures p's gradient.
func (l *Learner) setting(p block.Player) setting {
	at := setting{gamma: l.gamma, horizon: l.horizon, points: l.points(), blocks: l.learned}
	balanced := len(l.learned) == 2 && l.sampling.Radius == 0 && !l.sampling.OnePoint
	for _, b := range l.learned {
		at.how[b] = l.perturbation(b, p)
		// The blocks share one cost, so neither's change may hide the other's.
		own, other := &l.curvature[b][p], &l.curvature[1-b][p]
		if share := other.slope * other.lengthScale / (own.slope * own.lengthScale); balanced && share < 1 {
			at.how[b].radius *= max(share, leastRadiusShare)
		}
	}
	return at
}

// criticalBatch is the number of perturbations at which a two-point estimate's
// error is as large as the gradient: each sees one direction and one state.
func (l *Learner) criticalBatch(p block.Player) int { return 2 * l.inputs[p] * l.n * (l.n + 2) }

// batchSize starts small, where many rough steps gain most, and grows with the
// samples spent, so that the iterates close in on the equilibrium.
func (l *Learner) batchSize(p block.Player) int {
	each := l.agents * int64(l.horizon*l.points())
	grown := l.spent / each / batchGrowth
	// The leader moves less often, but gets as many samples as the follower.
	if p == l.Opts.Leader && !l.OnePlayer && !l.starting {
		grown *= int64(cmp.Or(l.Opts.InnerSteps, map[string]int{step.Nested: responseSteps, step.Alternating: step.AlternatingSteps, step.Simultaneous: 1}[l.Opts.Scheme]))
	}
	size := max(leastBatch, int64(2*l.n), min(int64(spareBatch+l.criticalBatch(p)), l.budget/each/leastSteps), min(grown, l.spent/each/fastestGrowth))
	return cmp.Or(l.sampling.Batch, int(size+batchMultiple-1)/batchMultiple*batchMultiple)
}

// stepSize is 1/(2λmax(H)), the safe natural step, less an allowance for the
// estimate's own error.
func (l *Learner) stepSize(index int, p block.Player, m *measurement) float64 {
	if l.Opts.Step != 0 {
		return l.Opts.Step
	}
	t := l.curvature[index][p]
	largest := t.hMax
	if m.sigma[index] != nil {
		// H₁ is at least R₁, and a leading player 2's curvature at most R₂.
		largest = max(largest, t.rMax)
	}
	if l.Opts.Method == step.Gradient {
		largest *= t.sigmaMax
	}
	if len(l.movable()) == 2 && (l.Opts.Scheme == step.Simultaneous || p == block.Player1 && p == l.Opts.Leader) {
		largest *= 2 // for the other's reaction
	}
	noise := float64(l.criticalBatch(p))
	if l.sampling.OnePoint {
		d, change := float64(l.inputs[p]*l.n), math.Pow(l.perturbation(index, p).radius/t.lengthScale, 2)
		noise += onePointNoise * d * d / change
	}
	return math.Ldexp(l.stepScale[p], -l.rollbacks) / (2 * largest * (1 + noise/float64(m.perturbations)))
}
