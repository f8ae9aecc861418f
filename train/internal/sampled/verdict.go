package sampled

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/internal/step"
)

const (
	// tolerance is the largest relative error of a gain that has converged.
	tolerance = 0.1
	// earlyTolerance is a bound on the iterates' spread at which more samples would be wasted.
	earlyTolerance = tolerance / 500
	// The test for an early end is costly, so it waits for the samples to grow by 1/judgeInterval.
	judgeInterval = 4
	// boundaryMargin counts a gain within 2% of the projection's edge as on it, since iterates scatter.
	boundaryMargin = 1.02
	// A run that was given no budget, and lacks only samples, has its budget multiplied by budgetGrowth up to
	// mostExtensions times. That narrows a bound threefold.
	budgetGrowth, mostExtensions = 3, 2
)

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

func (l *Learner) Finish() (step.Verdict, error) {
	if l.failure != nil {
		return step.Verdict{}, l.failure
	}
	// Iterates that are still on their way are better than their average.
	a := l.bestAverage()
	if l.gaveUp == "" && a.gains != nil && (a.settled || a.bound <= tolerance) {
		l.Gains = l.Pair.Unflatten(a.gains)
	} else {
		a.distances = nil
	}
	result := step.Verdict{Cost: l.reported(l.cost), ErrorBound: math.Inf(1), Reason: l.objection(a)}
	result.Undecided = a.gains == nil && l.gaveUp == "" && !l.starting && !l.unbounded
	var err error
	if result.Reason == "" {
		err = l.judge(&result, a)
	}
	result.Samples, result.Undecided = l.spent, result.Undecided && !l.Opts.Budgeted && l.extensions < mostExtensions
	if result.Undecided {
		l.extend()
	} else if err == nil && l.sampling.Simulator == nil {
		err = l.describeOnModel(&result)
	}
	return result, err
}

// extend lets training go on from the gains that were judged.
func (l *Learner) extend() {
	l.budget, l.extensions = budgetGrowth*l.budget, l.extensions+1
	l.reserve, l.averaged = l.validationReserve(), l.spent
	l.current, l.pending, l.nextCalibration.steps = [2]*measurement{}, nil, l.steps
}

// objection says why the gains are not worth validating, or is empty.
func (l *Learner) objection(a average) string {
	switch {
	case l.gaveUp != "":
		return l.gaveUp + "; " + l.divergenceRemedy()
	case l.starting:
		return "the samples ran out before any gains with a finite cost were found; allow more samples, or give a start that stabilises the plant, if any can"
	case l.unbounded:
		return errUnbounded.Error() + "; " + l.divergenceRemedy()
	case a.gains == nil:
		return fmt.Sprintf("%d steps are too few to judge; %s", l.steps, l.longerRemedy())
	}
	for _, i := range l.learned {
		if projector := l.Projectors[i]; projector != nil {
			beyond := fastmat.New(l.inputs[block.Player2], l.n)
			beyond.Scale(boundaryMargin, l.Gains[i][block.Player2])
			if !projector.Contains(beyond) {
				return fmt.Sprintf("the projection holds player 2 at its edge in the %s block, and may exclude the equilibrium; train without it", l.Pair.Blocks[i].Name)
			}
		}
	}
	return ""
}

// judge validates the gains, and gives the verdict. It is the same for every simulator.
func (l *Learner) judge(result *step.Verdict, a average) error {
	v, err := l.validate(a.horizon)
	switch {
	case errors.Is(err, step.ErrStop):
		result.Reason = cmp.Or(l.objection(a), "too few samples were left to validate the gains; allow more samples")
		result.Undecided = true
		return nil
	case errors.Is(err, errDiverged), errors.Is(err, errUnbounded), errors.Is(err, errNeedsPlayer):
		result.Reason = err.Error() + "; " + l.divergenceRemedy()
		return nil
	case err != nil:
		return err
	}
	bound := l.errorBound(a, v)
	wrong, doubtful := l.curvatureFlaws(v, min(bound.total, tolerance))
	switch {
	case wrong != "":
		result.Reason = wrong + "; " + l.divergenceRemedy()
	case bound.total > tolerance:
		result.Reason, result.Undecided = l.shortfall(bound, v)
	case doubtful != "":
		result.Reason, result.Undecided = doubtful+"; allow more samples, or raise R2 if the game is at the edge of having a saddle point", true
	default:
		result.Converged, result.Reason = true, l.evidence(bound)
	}
	if wrong == "" && doubtful == "" {
		result.ErrorBound = bound.total
	}
	return nil
}

// curvatureFlaws tests that each player loses by moving its own gain, H ≻ 0. It words
// a case in which that is false, and one in which the samples cannot tell.
func (l *Learner) curvatureFlaws(v *validation, gainError float64) (wrong, doubtful string) {
	for _, b := range l.learned {
		for _, p := range l.players() {
			least := func(allowance float64) (float64, float64) {
				value, margin := v.jackknife(func(e estimate) []float64 {
					return whitenedEigenvalues(l.ownCurvature(e.hessian[b], p, allowance), l.curvature[b][p].weights)[:1]
				})
				return value[0], margin
			}
			value, margin := least(-gainError)
			if value+margin < 0 {
				wrong = fmt.Sprintf("the sampled curvature says that player %d gains by moving away in the %s block, so this is no saddle point", p+1, l.Pair.Blocks[b].Name)
			}
			value, margin = least(gainError)
			if !(value-margin > 0) {
				doubtful = fmt.Sprintf("the samples cannot tell whether player %d loses by moving away in the %s block", p+1, l.Pair.Blocks[b].Name)
			}
		}
	}
	return wrong, doubtful
}

// ownCurvature is p's H in a Hessian of both players' inputs. An error in player 1's
// gain moves H₂ by about that share of XᵀH₁⁻¹X, so an allowance of that is taken off.
func (l *Learner) ownCurvature(hessian *mat.Dense, p block.Player, allowance float64) *mat.Dense {
	m1, m2 := l.inputs[block.Player1], l.inputs[block.Player2]
	h1 := dense.Part(hessian, 0, 0, m1, m1)
	if p == block.Player1 {
		return h1
	}
	cross := dense.Part(hessian, m1, 0, m2, m1)
	h2 := dense.Product(divide(cross, h1), cross.T())
	h2.Scale(-allowance, h2)
	h2.Sub(h2, dense.Part(hessian, m1, m1, m2, m2))
	return h2
}

func (l *Learner) evidence(bound errorBound) string {
	reason := fmt.Sprintf("the samples bound the error of every gain to %.2g%%, bias included, and show the curvature of a saddle point", 100*bound.total)
	if bound.zeros != nil {
		reason += fmt.Sprintf("; %s cannot be told from zero, so the bound there is on the effect on the cost", strings.Join(bound.zeros, " and "))
	}
	if len(l.learned) == 1 {
		reason += fmt.Sprintf("; the game has no mean field, so the %s block's gains serve for both", l.Pair.Blocks[l.learned[0]].Name)
	}
	if l.sampling.Simulator != nil {
		reason += "; without a model there is no certificate"
	}
	return reason
}

// shortfall words a bound that is too wide, with the remedy for its larger part, and reports whether more samples are one.
func (l *Learner) shortfall(bound errorBound, v *validation) (reason string, wantsSamples bool) {
	reason = fmt.Sprintf("the samples bound the error of %s only to %.1f%%, and %.0f%% is needed", bound.gain, 100*bound.total, 100*tolerance)
	if math.IsInf(bound.total, 1) {
		reason = "the samples do not bound the error of " + bound.gain
	}
	biased := bound.bias > tolerance/2
	if given := l.given(v.horizon > v.trained || biased, biased); given != "" {
		return reason + "; " + given, false
	}
	if l.Opts.Method == step.Gradient {
		return reason + "; use the natural rule, which needs Sy and Sz, or " + l.longerRemedy(), true
	}
	return reason + "; " + l.longerRemedy(), true
}

// given asks the user to give up the options that may be at fault, or is empty.
func (l *Learner) given(horizon, radius bool) string {
	var names []string
	for name, suspect := range map[string]bool{
		"horizon": horizon && l.sampling.Horizon != 0, "radius": radius && l.sampling.Radius != 0,
		"step": l.Opts.Step != 0, "estimator": l.sampling.OnePoint,
	} {
		if suspect {
			names = append(names, name)
		}
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return "leave out " + strings.Join(names, " and ") + ", for training to choose"
}

func (l *Learner) longerRemedy() string {
	if l.Opts.Iterations > 0 && l.Iteration >= l.Opts.Iterations {
		return "allow more iterations"
	}
	return "allow more samples"
}

func (l *Learner) divergenceRemedy() string {
	remedy := "allow more samples, or give a start that stabilises the plant, if any can"
	if !l.OnePlayer {
		remedy = "raise R2, as the game may have no saddle point; if it has one, allow more samples"
	}
	return cmp.Or(l.given(true, true), remedy)
}

// describeOnModel gives a result from a built-in simulator its exact cost and, if it has
// failed, a covariance that may be the cause. It never changes the verdict or the bound.
func (l *Learner) describeOnModel(result *step.Verdict) (err error) {
	l.Pair.DropFree(l.Gains)
	result.Cost, err = exactCost(l.Game, l.Pair.Policy(l.Gains), l.sampling)
	if cause := l.singularCovariance(); cause != nil && !result.Converged {
		result.Reason += "; " + cause.Error()
	}
	return err
}

// singularCovariance names a block whose covariances leave out a direction. The dynamics
// may carry the state there all the same, so this only explains a failure.
func (l *Learner) singularCovariance() error {
	for _, i := range l.learned {
		if l.Game.PerStep() || i == block.Mean && l.sampling.Population {
			break // the start, or the agents' own noise, excites what W leaves out
		}
		if b := l.Pair.Blocks[i]; b.Excitation() != b.W {
			return l.unexcited(i, "its covariances leave out a direction")
		}
	}
	return nil
}
