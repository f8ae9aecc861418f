package sampled

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/internal/step"
)

// Iterates can settle where a biased gradient vanishes, or at a stationary point that is no
// saddle point. So the final gains are validated on fresh rollouts, at a reference setting
// whose horizon fits them and whose radius is negligible.
const (
	// rounds is how many independent parts the validation has, for the jackknife.
	rounds = 8
	// The validation takes validationShare of the samples. If its smallest rounds need more, it may take largestShare.
	validationShare, largestShare = 0.1, 0.3
	// spareHorizon leaves room for a reference horizon that turns out longer than expected.
	spareHorizon = 1.25
	// referenceLoss asks for some ten correlation times, which is enough for horizonBias to measure the rest.
	referenceLoss = 0.1
	// extraDiscount, over the horizon, is the share by which horizonBias lowers the discount. It leaves the last step e⁻⁴ of its weight.
	extraDiscount = 4
	// referenceChange, in place of probeChange, leaves a hundredth of the bias of training's own radius.
	referenceChange = probeChange / 100
	// hessianStretch lengthens the Hessian's rollouts, as a second derivative loses far more than a first by their being cut short.
	hessianStretch = 2
	// leastPerturbations, in one round, fill the lanes of a vector.
	leastPerturbations = batchMultiple / 2
	// silentRollouts is one bundle of lanes.
	silentRollouts = 16
	// silentExcess is the share of the cost that an inexact player 2 may lose by playing: tolerance².
	silentExcess = tolerance * tolerance
)

var (
	errDiverged    = errors.New("the rollouts diverged")
	errUnbounded   = errors.New("the state grows faster than the discount shrinks it, so the cost is not finite")
	errNeedsPlayer = errors.New("the cost rises without bound if player 2 stays silent, so this is no saddle point")
)

// A validation is the evidence on the final gains.
type validation struct {
	horizon, trained int // the reference's, and training's
	// estimates holds what all rounds give, and then all but each one in turn.
	estimates [1 + rounds]estimate
}

// An estimate has changes to the gains, laid out as by [block.Flatten].
type estimate struct {
	// newton is the distance from where the reference gradient vanishes.
	newton []float64
	// settingBias is the distance of that point from where training's gradient does.
	settingBias []float64
	// horizonBias is its distance from the equilibrium, and trainedBias what is left of that if training's horizon was longer.
	horizonBias, trainedBias []float64
	hessian                  [2]*mat.Dense // by block
}

func (l *Learner) hasMoments() bool { return l.curvature[l.learned[0]][block.Player1].sigmaMin != 0 }

// roundRollouts returns the rollouts that a round takes for each perturbation, and for each repeat of its second differences.
func (l *Learner) roundRollouts() (perturbation, repeat int) {
	const settings = 4 // the reference, the discounted, the first half, and training's
	m := l.inputs[0] + l.inputs[1]
	repeat = hessianStretch * differenceRollouts(m*(m+1)/2)
	if !l.hasMoments() {
		repeat += (settings - 1) * differenceRollouts(l.n*(l.n+1)/2)
	}
	return 2 * settings * len(l.players()) * len(l.learned), repeat * len(l.learned)
}

// leastValidation is the rollouts of the smallest validation.
func (l *Learner) leastValidation() int64 {
	const growthRuns = 3 // horizons: one, and then two
	perturbation, repeat := l.roundRollouts()
	return int64(rounds*(leastPerturbations*perturbation+repeat) + growthRuns*growthRollouts + (1+len(l.learned))*silentRollouts)
}

// shortestReference is longer than training's horizon, so that a dying transient leaves it little bias. If
// noise sustains the state, the bias falls only as 1/horizon, and shorter rollouts measure it far better.
func (l *Learner) shortestReference(trained int) int {
	horizon := trained + trained/2
	if l.persistent {
		horizon = trained / horizonStretch
	} else if l.sampling.Horizon != 0 {
		horizon = 2 * trained // which no fit has vouched for
	}
	return min(max(horizon, minHorizon), longestPath/l.n)
}

// validationSamples is what the validation should get, after training has spent some samples.
func (l *Learner) validationSamples(spent int64) int64 {
	return int64(max(validationShare*float64(spent), spareHorizon*float64(l.leastValidation()*int64(l.shortestReference(l.horizon))*l.agents)))
}

func (l *Learner) validationReserve() int64 {
	return min(l.validationSamples(l.budget), int64(largestShare*float64(l.budget)))
}

// validate measures the final gains, which were trained at a horizon. It returns step.ErrStop if the samples are too few.
func (l *Learner) validate(trained int) (*validation, error) {
	const spareSamples = 4 // times the usual, for a run that stopped short of its budget
	l.reserve = max(0, l.budget-l.spent-spareSamples*l.validationSamples(l.spent))
	longest := min(int64(l.affordable(1))/l.leastValidation(), longestPath/int64(l.n))
	horizon := l.shortestReference(trained)
	f, err := l.fitHorizon(l.gamma, horizon, max(int(longest), horizon), referenceLoss)
	if err != nil {
		return nil, err
	}
	if !f.finite && f.horizon >= int(longest) && math.Pow(f.rate, float64(f.horizon)) <= growingTail {
		return nil, step.ErrStop
	}
	if !f.finite {
		return nil, errUnbounded
	}
	if float64(f.horizon) > trustedExtension*float64(horizon) {
		horizon = f.horizon
	}
	v := &validation{horizon: horizon, trained: trained}
	if err := l.checkSilence(horizon); err != nil {
		return nil, err
	}

	// The Hessian gets a third of the rollouts.
	perturbation, repeat := l.roundRollouts()
	rollouts := l.affordable(horizon) / rounds
	repeats := max(1, rollouts/3/repeat)
	perturbations := max(1, (rollouts-repeats*repeat)/perturbation)
	var readings [rounds][2]reading
	for i := range readings {
		for _, b := range l.learned {
			readings[i][b], err = l.read(b, perturbations, repeats, v)
			if err != nil {
				return nil, err
			}
		}
	}
	for i := range v.estimates {
		v.estimates[i] = l.solve(pooled(readings[:], i-1), v)
	}
	return v, nil
}

// checkSilence tests that player 2 does not raise the cost by staying silent. A stationary
// point that needs player 2 to keep the loop stable has the right curvature, yet is no saddle point.
func (l *Learner) checkSilence(horizon int) error {
	for i := 0; !l.OnePlayer && i < len(l.learned); i++ {
		l.prepare(silentRollouts, 2)
		stack, size := *l.stack(l.learned[i], block.Player2), l.inputs[block.Player2]*l.n
		for group := range silentRollouts {
			clear(stack[(2*group+1)*size:][:size])
		}
		out, err := l.simulate(l.gamma, horizon, false)
		if err != nil {
			return err
		}
		// Counting signs is proof against the heavy tail of a loop that diverges.
		rises := 0
		for group := range silentRollouts {
			if playing, silent := out.Cost[2*group], out.Cost[2*group+1]; !(silent-playing <= silentExcess*math.Abs(playing)) {
				rises++
			}
		}
		if 4*rises > 3*silentRollouts {
			return errNeedsPlayer
		}
	}
	return nil
}

// jackknife returns a statistic of the validation, and a bound on the norm of its error.
func (v *validation) jackknife(statistic func(estimate) []float64) (value []float64, margin float64) {
	var values [][]float64
	for _, e := range v.estimates[1:] {
		values = append(values, statistic(e))
	}
	squares, stdErrs := scatter(values)
	return statistic(v.estimates[0]), stdErrs * math.Sqrt(squares*(rounds-1)/rounds)
}
