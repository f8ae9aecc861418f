package sampled

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

const (
	// tolerance is the largest relative error of a gain that has converged.
	tolerance = 0.1
	// earlyTolerance is a bound on it at which more samples would be wasted.
	earlyTolerance = tolerance / 500
	// leastGain is the share of its length scale against which a smaller gain's error is judged.
	leastGain = 0.1
	// A longer burn-in must shrink the bound to this share, or it was picked by chance.
	burnInGain = 0.75
	// The test for an early end is costly, so it waits for the samples to grow by 1/judgeInterval.
	judgeInterval = 4
	// boundaryMargin counts a gain within 2% of the projection's edge as on it, since iterates scatter.
	boundaryMargin = 1.02
)

// burnIns are the shares of the samples that an average may leave out.
var burnIns = []float64{0.08, 0.15, 0.3, 0.5, 0.7, 0.85}

var gainNames = [4]string{"K1", "L1", "K2", "L2"}

// worstGain returns the largest of the gains' relative errors, and its gain.
// Distance gets a gain's number and its entries' range.
func (l *Learner) worstGain(gains []float64, distance func(gain, first, last int) float64) (worst float64, name string) {
	first := 0
	for gain := range 2 * len(l.movable()) {
		last := first + l.inputs[gain/2]*l.n
		size := max(floats.Norm(gains[first:last], 2), leastGain*l.curvature[gain%2][gain/2].lengthScale)
		if d := distance(gain, first, last); d != 0 && !(d/size <= worst) {
			worst, name = d/size, gainNames[gain]
		}
		first = last
	}
	return worst, name
}

// average is the mean of the iterates after a burn-in, and the evidence for it.
type average struct {
	gains         []float64
	burnIn, bound float64
	gain          string // the one with that bound on its relative error
	settled       bool   // its parts look independent
}

// bestAverage tries several burn-ins, and prefers a short one.
func (l *Learner) bestAverage() (best average) {
	for _, burnIn := range burnIns {
		tail := l.iterates.tail(burnIn)
		if tail == nil {
			break
		}
		a := average{gains: tail.mean, burnIn: burnIn, settled: true}
		a.bound, a.gain = l.worstGain(tail.mean, func(gain, first, last int) float64 {
			decay := tail.whole.decay[gain]
			bound, independent := tail.error(first, last, cmp.Or(max(decay, 0), tailGroups))
			a.settled = a.settled && independent
			if decay <= 0 && !independent {
				return math.Inf(1) // nothing says how far a drift will go
			}
			return bound
		})
		if best.gains == nil || a.bound < burnInGain*best.bound {
			best = a
		}
	}
	return best
}

// accurateEnough ends training that was given no budget once more samples would be
// wasted, as they soon are on a plant without noise.
func (l *Learner) accurateEnough() bool {
	if l.Opts.Budgeted || l.spent < l.judged+l.judged/judgeInterval {
		return false
	}
	l.judged = l.spent
	a := l.bestAverage()
	return a.bound < earlyTolerance && l.objection(a) == ""
}

func (l *Learner) Finish() (result step.Verdict, err error) {
	if l.failure != nil {
		return result, l.failure
	}
	// Iterates that are still on their way are better than their average.
	a := l.bestAverage()
	if l.gaveUp == "" && a.gains != nil && (a.settled || a.bound <= tolerance) {
		l.Gains = l.Pair.Unflatten(a.gains)
	}
	objection := l.objection(a)
	result.Cost, result.ErrorBound = l.reported(l.cost), math.Inf(1)
	if objection == "" {
		result.ErrorBound = a.bound
	}
	result.Reason = fmt.Sprintf("the iterates of the last %.0f%% of the samples are steady, and bound the error of their average to %.2g%% of a gain", 100*(1-a.burnIn), 100*a.bound)
	if l.sampling.Simulator != nil {
		result.Reason += "; the sampled curvature is that of a saddle point, but without a model there is no certificate"
	} else {
		objection, err = l.consultModel(&result, objection)
		if err != nil {
			return result, err
		}
		if cause := l.singularCovariance(); objection != "" && cause != nil {
			if (l.gaveUp != "" || l.unbounded) && !l.Opts.Budgeted {
				return result, cause
			}
			objection += "; " + cause.Error()
		}
	}
	result.Converged, result.Reason = objection == "", cmp.Or(objection, result.Reason)
	return result, nil
}

// singularCovariance names a block whose covariances leave out a direction. The dynamics
// may carry the state there all the same, so this only explains a failure.
func (l *Learner) singularCovariance() error {
	for i, b := range l.Pair.Blocks {
		if l.Game.PerStep() || i == block.Mean && l.sampling.Population {
			break // the start, or the agents' own noise, excites what W leaves out
		}
		if b.Excitation() != b.W {
			return l.unexcited(i, "its covariances leave out a direction")
		}
	}
	return nil
}

// objection says why the samples do not show a saddle point, or is empty.
func (l *Learner) objection(a average) string {
	switch {
	case l.gaveUp != "":
		return l.gaveUp
	case l.starting:
		return "the samples ran out before any gains with a finite cost were found"
	case l.unbounded:
		return "the state grows faster than the discount shrinks it, so the cost is not finite"
	case a.gains == nil:
		return fmt.Sprintf("%d steps are too few to judge; allow more samples or iterations", l.steps)
	}
	for i, b := range l.Pair.Blocks {
		for _, p := range l.movable() {
			if l.curvature[i][p].hMin < 0 {
				return fmt.Sprintf("the sampled curvature says that player %d gains by moving away in the %s block, so this is no saddle point", p+1, b.Name)
			}
		}
		if projector := l.Projectors[i]; projector != nil {
			beyond := fastmat.New(l.inputs[block.Player2], l.n)
			beyond.Scale(boundaryMargin, l.Gains[i][block.Player2])
			if !projector.Contains(beyond) {
				return fmt.Sprintf("the projection holds player 2 at its edge in the %s block, and may exclude the equilibrium", b.Name)
			}
		}
	}
	switch {
	case math.IsInf(a.bound, 1):
		return a.gain + " was still drifting; allow more samples or iterations"
	case !(a.bound <= tolerance):
		return fmt.Sprintf("the spread and drift of the iterates bound the error of %s only to %.0f%%, and %.0f%% is needed; allow more samples or iterations", a.gain, 100*a.bound, 100*tolerance)
	}
	return ""
}

// consultModel checks a result from a built-in simulator against the game that
// it simulates. It returns the objection that remains.
func (l *Learner) consultModel(result *step.Verdict, objection string) (string, error) {
	l.Pair.DropFree(l.Gains)
	policy := l.Pair.Policy(l.Gains)
	cost, err := game.Cost(l.Game, policy)
	if l.sampling.Population {
		cost, err = game.PopulationCost(l.Game, policy, int(l.agents))
	}
	if err != nil {
		return "", err
	}
	result.Cost = cost
	if math.IsInf(cost, 0) {
		objection = cmp.Or(objection, "the model says that the gains' cost is not finite")
	}
	solution, err := game.Solve(l.Game)
	if err != nil && l.Opts.Budgeted {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	exactGains, err := l.Pair.Gains(solution.Policy)
	if err != nil {
		return "", err
	}
	learned, exact := block.Flatten(nil, l.Gains), block.Flatten(nil, exactGains)
	worst, name := l.worstGain(exact, func(_, first, last int) float64 { return floats.Distance(learned[first:last], exact[first:last], 2) })
	if objection == "" && !(worst <= tolerance) {
		objection = fmt.Sprintf("the iterates settled, but with %s %.0f%% from the model's equilibrium; try a longer horizon or a smaller radius", name, 100*worst)
	}
	result.Reason += fmt.Sprintf("; the model's own equilibrium is within %.2g%%", 100*worst)
	return objection, nil
}
