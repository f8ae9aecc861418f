// Package sampled learns from rollouts alone, by zeroth-order estimates of the gradient.
package sampled

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
	"github.com/mflq/mflq/train/sim"
)

// Options holds the fields of train.Options that are for samples, once they are checked.
type Options struct {
	Simulator            sim.Simulator // nil for a simulator of the game itself
	Population, OnePoint bool
	Seed                 uint64
	Samples              int64
	Radius               float64
	Horizon, Batch       int
	Agents, Workers      int
}

const (
	responseSteps = 4 // few, since a response starts from the last
	// leastValid is the share of a batch that must not diverge, for its median cost to mean anything.
	leastValid = 0.5
	// A step stands unless the state's size grows by more than growthLimit +
	// growthNoise/√perturbations, as the sizes of small batches differ by chance.
	growthLimit, growthNoise = 2, 12
	// stepRecovery makes up a halved step in about seven that stand.
	stepRecovery = 1.1
	// leastStepScale, twenty halvings, shows that no step is short enough.
	leastStepScale = 1e-6
)

// A Learner is the [step.Learner] on samples. Of the game it reads the sizes,
// the weights, the discount, and whether there is a mean field.
type Learner struct {
	sampler
	steppers [2]*step.Stepper

	// While starting, the discount is below the game's and player 2 does not move.
	starting bool
	gamma    float64
	horizon  int
	steps    int // since the discount was set
	// slow lets the horizon stretch. A loop that only turns slow after the start has more likely taken a bad step.
	slow bool

	curvature       [2][2]curvature // by block and player
	nextCalibration struct {
		steps int
		spent int64
	}
	sizeCalibrated [2]float64
	unbounded      bool      // the last calibration found the state growing
	persistent     bool      // or found noise sustaining it
	checkpoint     []float64 // the gains of the last calibration that did not
	rollbacks      int

	// A step stands once a batch at the new gains has not diverged.
	before     [2]block.Gains
	sizeBefore [2]float64
	pending    []block.Player  // who took it
	stepScale  [2]float64      // by player: the share of its step that it takes
	current    [2]*measurement // by player, at the present gains
	latest     [2]*measurement // by player, at any
	cost       float64
	leaderStep step.Observation

	extensions int // of the budget

	iterates averager
	averaged int64  // samples that the iterates account for
	judged   int64  // samples spent when their average was last judged
	failure  error  // met where it could not be returned
	gaveUp   string // why training cannot go on
}

// New returns a learner, or refuses a start that the model shows to be inadmissible.
func New(r *step.Run, opts Options) (*Learner, error) {
	if r.Opts.Start != nil && opts.Simulator == nil {
		if cost, _ := game.Cost(r.Game, r.Opts.Start); math.IsInf(cost, 0) { // NewRun has checked its shape
			return nil, fault.Input("start is not admissible, as its cost is not finite; leave it out to have one found")
		}
	}
	if r.Opts.Start == nil {
		r.Gains = r.Pair.NewGains()
	}
	return newLearner(r, opts)
}

func newLearner(r *step.Run, opts Options) (*Learner, error) {
	s, err := newSampler(r, opts)
	if err != nil {
		return nil, err
	}
	l := &Learner{sampler: s, cost: math.NaN()}
	for i, b := range r.Pair.Blocks {
		l.steppers[i], l.before[i] = step.NewStepper(r, i), b.NewGains()
	}
	l.restart(r.Game.Gamma(), 0)
	return l, nil
}

// restart starts again at a discount. A horizon of zero is yet to be fitted.
func (l *Learner) restart(gamma float64, horizon int) {
	l.gamma, l.horizon, l.steps, l.nextCalibration.steps, l.nextCalibration.spent = gamma, horizon, 0, 0, 0
	if !l.starting {
		l.horizon = cmp.Or(l.sampling.Horizon, horizon)
	}
	l.current, l.pending, l.stepScale, l.averaged = [2]*measurement{}, nil, [2]float64{1, 1}, l.spent
}

// movable lists the players who take steps at present.
func (l *Learner) movable() []block.Player {
	if l.starting {
		return block.Players[:1]
	}
	return l.players()
}

// shareGains gives a block that is not learned the other's gains, which is its equilibrium without a mean field.
func (l *Learner) shareGains() {
	if len(l.learned) == 1 {
		l.Gains[1-l.learned[0]].Copy(l.Gains[l.learned[0]])
	}
}

func (l *Learner) Release() {}

// Respond takes a fixed number of steps.
func (l *Learner) Respond(p block.Player) error {
	return l.takeSteps(p, cmp.Or(l.Opts.InnerSteps, responseSteps))
}

func (l *Learner) takeSteps(p block.Player, steps int) error {
	for range steps {
		if err := l.Advance(p); err != nil {
			return err
		}
	}
	return nil
}

func (l *Learner) Advance(movers ...block.Player) error {
	if err := l.measure(movers); err != nil {
		return err
	}
	l.sizeBefore = l.current[movers[0]].size
	if l.steps == 0 {
		l.sizeCalibrated = l.sizeBefore
	}
	if err := l.calibrateIfDue(); err != nil || l.current[movers[0]] == nil {
		return err // a return to the checkpoint voids the measurement
	}
	var decay [4]float64
	var mapping float64
	for _, b := range l.learned {
		l.before[b].Copy(l.Gains[b])
		for _, p := range movers {
			m, gain := l.current[p], l.Gains[b][p]
			if l.steps == 0 && m.sigma[b] != nil && !hasFullRank(m.sigma[b]) {
				return l.unexcited(b, rankEvidence)
			}
			eta := l.stepSize(b, p, m)
			norm, ok := l.steppers[b].Step(gain, gain, p, eta, l.slope(b, p, m))
			if !ok {
				return l.giveUp(errDiverged.Error())
			}
			decay[2*int(p)+b] = eta * l.curvature[b][p].slowest(l.Opts.Method)
			if p == l.Opts.Leader && !l.starting {
				mapping = math.Hypot(mapping, norm)
				l.leaderStep.Step[b], l.leaderStep.MappingNorm = eta, mapping
			}
		}
	}
	l.shareGains()
	if !l.starting {
		l.iterates.add(l.Gains, float64(l.spent-l.averaged), l.horizon, decay)
	}
	l.averaged, l.steps, l.current, l.pending = l.spent, l.steps+1, [2]*measurement{}, movers
	return nil
}

// slope is a measured gradient, with the inputs whitened.
func (l *Learner) slope(index int, p block.Player, m *measurement) step.Slope {
	at := step.Slope{Gradient: fastmat.From(m.gradient[index]), Sigma: m.sigma[index]}
	if l.Opts.Step == 0 {
		t := &l.curvature[index][p]
		for i, weight := range t.weights {
			floats.Scale(1/weight, at.Gradient.Row(i))
		}
		at.Inputs = t.whitened.inputs.metric
	}
	return at
}

func (l *Learner) giveUp(reason string) error {
	l.gaveUp = reason
	return step.ErrStop
}

// measure brings the movers' measurements up to date. If they show that the
// last step went too far, it takes that step back and halves the next.
func (l *Learner) measure(movers []block.Player) error {
	if l.steps == 0 {
		if err := l.calibrateIfDue(); err != nil {
			return err
		}
	}
	for _, p := range movers {
		for l.current[p] == nil {
			m, err := l.estimate(p, l.batchSize(p), l.setting(p))
			if err != nil {
				return err
			}
			diverged := m.valid < leastValid
			withdrawn := l.pending != nil && l.Opts.Step == 0 && !l.review(m, diverged)
			if withdrawn {
				if min(l.stepScale[0], l.stepScale[1]) < leastStepScale {
					return l.giveUp("the rollouts diverge after every step, however short")
				}
				continue
			}
			if diverged {
				return l.giveUp(errDiverged.Error())
			}
			l.current[p], l.latest[p], l.cost, l.pending = m, m, m.cost, nil
		}
	}
	return nil
}

// review judges the pending step by the batch that follows it, and reports
// whether it stands.
func (l *Learner) review(m *measurement, diverged bool) bool {
	limit := growthLimit + growthNoise/math.Sqrt(float64(m.perturbations))
	stands := !diverged && m.size[0] <= limit*l.sizeBefore[0] && m.size[1] <= limit*l.sizeBefore[1]
	for _, p := range l.pending {
		if stands {
			l.stepScale[p] = min(m.valid, l.stepScale[p]*stepRecovery)
		} else {
			l.stepScale[p] /= 2
		}
	}
	if !stands {
		for _, b := range l.learned {
			l.Gains[b].Copy(l.before[b])
		}
		l.shareGains()
		l.iterates.withdraw()
		l.pending = nil
	}
	return stands
}

// Observe takes the measurement that the next step needs.
func (l *Learner) Observe() (seen step.Observation, stop bool) {
	next := step.Alone(l.Opts.Leader)
	if l.Opts.Scheme == step.Alternating && !l.OnePlayer {
		next = step.Alone(l.Opts.Leader.Other())
	}
	err := step.ErrStop
	if l.gaveUp == "" && !l.starting {
		err = l.measure(next)
	}
	if !errors.Is(err, step.ErrStop) {
		l.failure = err
	}
	seen.Samples, seen.Cost, seen.Residual = l.spent, l.reported(l.cost), math.NaN()
	seen.Step, seen.MappingNorm = l.leaderStep.Step, l.leaderStep.MappingNorm
	for _, m := range l.latest {
		for i := 0; m != nil && i < len(l.learned); i++ {
			seen.GradientNorm = math.Hypot(seen.GradientNorm, l.reported(step.Norm(m.gradient[l.learned[i]])))
		}
	}
	return seen, err != nil || l.accurateEnough()
}

// reported turns a sum over the horizon into the game's own measure of cost.
func (l *Learner) reported(sum float64) float64 {
	if l.Game.PerStep() {
		return sum / float64(l.horizon)
	}
	return sum
}
