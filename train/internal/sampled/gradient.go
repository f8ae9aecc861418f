package sampled

import (
	"errors"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/internal/step"
)

// A Sample is one estimate of the cost and its gradient.
type Sample struct {
	Gradient       [2]block.Gains
	Cost, Diverged float64
	Horizon        int
	Samples        int64
}

// Estimate samples the gradient at r's start, as a step of training would, from a batch for each player.
func Estimate(r *step.Run, opts Options) (Sample, error) {
	l, err := newLearner(r, opts)
	if err != nil {
		return Sample{}, err
	}
	s, err := l.sample()
	switch {
	case !errors.Is(err, step.ErrStop):
		return s, err
	case l.gaveUp != "":
		return s, fault.Input("%s; give a policy that stabilises the plant, or a smaller radius", l.gaveUp)
	}
	return s, fault.Input("the estimate needs more than %d samples; raise samples, or lower batch or horizon", l.budget)
}

func (l *Learner) sample() (Sample, error) {
	if err := l.calibrateOmitted(); err != nil {
		return Sample{}, err
	}
	s := Sample{Gradient: l.Pair.NewGains(), Horizon: l.horizon}
	players := float64(len(l.players()))
	for _, p := range l.players() {
		m, err := l.estimate(p, l.sampling.Batch, l.setting(p))
		if err != nil {
			return s, err
		}
		if m.valid < leastValid {
			return s, l.giveUp(errDiverged.Error())
		}
		for b, gradient := range m.gradient {
			s.Gradient[b][p].Scale(l.reported(1), gradient)
		}
		s.Cost, s.Diverged = s.Cost+l.reported(m.cost)/players, s.Diverged+(1-m.valid)/players
	}
	s.Samples = l.spent
	return s, nil
}

// calibrateOmitted fits the horizon and the perturbations, unless they are given. It leaves both blocks to be perturbed.
func (l *Learner) calibrateOmitted() error {
	if l.horizon == 0 {
		l.slow = true
		if err := l.refitHorizon(); err != nil {
			return err
		}
		if l.unbounded {
			return l.giveUp(errUnbounded.Error())
		}
	}
	if l.sampling.Radius != 0 {
		return nil
	}
	given, both := block.Flatten(nil, l.Gains), l.learned
	err := l.refitCurvature()
	if len(l.learned) == 1 {
		l.curvature[1-l.learned[0]] = l.curvature[l.learned[0]]
		l.Gains, l.learned = l.Pair.Unflatten(given), both
	}
	return err
}
