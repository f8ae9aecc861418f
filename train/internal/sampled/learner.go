// Package sampled learns from rollouts alone, by zeroth-order estimates of the gradient.
package sampled

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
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
	defaultAgents = 10 // their mean is near the limit's, and a step stays cheap
	responseSteps = 4  // few, since a response starts from the last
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
// the weights and the discount; only its verdict may consult the model.
type Learner struct {
	sampler
	steppers [2]*step.Stepper

	// While starting, the discount is below the game's and player 2 does not move.
	starting bool
	gamma    float64
	horizon  int
	steps    int // since the discount was set

	curvature       [2][2]curvature // by block and player
	weightBounds    [2][2]float64   // the largest eigenvalue of each R
	nextCalibration struct {
		steps int
		spent int64
	}
	sizeCalibrated [2]float64
	unbounded      bool      // the last calibration found the state growing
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

	iterates averager
	averaged int64  // samples that the iterates account for
	judged   int64  // samples spent when their average was last judged
	failure  error  // met where it could not be returned
	gaveUp   string // why training cannot go on
}

// New returns a learner, or refuses a start that the model shows to be inadmissible.
func New(r *step.Run, opts Options) (*Learner, error) {
	n, m1, m2 := r.Game.Sizes()
	simulator, agents := opts.Simulator, opts.Agents
	if linear, ok := simulator.(*sim.Linear); ok {
		agents = linear.Agents()
	}
	if opts.Population {
		agents = cmp.Or(agents, defaultAgents)
		if agents < 2 {
			return nil, fault.Input("agents is %d, but it takes 2 to deviate from their mean", agents)
		}
	}
	var err error
	if simulator == nil {
		simulator, err = sim.New(block.WithoutFreeModes(r.Game), sim.Options{Agents: agents, Workers: opts.Workers})
	}
	if err := cmp.Or(err, check.Horizon("horizon", cmp.Or(opts.Horizon, 1), n)); err != nil {
		return nil, err
	}
	if r.Opts.Start != nil && opts.Simulator == nil {
		if cost, _ := game.Cost(r.Game, r.Opts.Start); math.IsInf(cost, 0) { // NewRun has checked its shape
			return nil, fault.Input("start is not admissible, as its cost is not finite; leave it out to have one found")
		}
	}
	if r.Opts.Start == nil {
		r.Gains = r.Pair.NewGains()
	}
	l := &Learner{
		sampler: sampler{
			Run: r, sampling: opts, simulator: simulator, n: n, inputs: [2]int{m1, m2},
			agents: int64(max(agents, 1)), budget: opts.Samples,
		},
		cost: math.NaN(),
	}
	for i, b := range r.Pair.Blocks {
		l.steppers[i], l.before[i] = step.NewStepper(r, i), b.NewGains()
		for _, p := range l.movable() {
			l.perturbers[i][p] = newPerturber(l.inputs[p], n)
			l.weightBounds[i][p] = slices.Max(dense.SymmetricEigenvalues(b.R[p]))
		}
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
	if l.OnePlayer || l.starting {
		return block.Players[:1]
	}
	return block.Players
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
	for b, stepper := range l.steppers {
		l.before[b].Copy(l.Gains[b])
		for _, p := range movers {
			m, gain := l.current[p], l.Gains[b][p]
			if l.steps == 0 && m.sigma[b] != nil && !hasFullRank(m.sigma[b]) {
				return l.unexcited(b, rankEvidence)
			}
			eta := l.stepSize(b, p, m)
			norm, ok := stepper.Step(gain, gain, p, eta, step.Slope{Gradient: m.gradient[b], Sigma: m.sigma[b]})
			if !ok {
				return l.giveUp("the rollouts diverged")
			}
			decay[2*int(p)+b] = eta * l.curvature[b][p].slowest(l.Opts.Method)
			if p == l.Opts.Leader && !l.starting {
				mapping = math.Hypot(mapping, norm)
				l.leaderStep.Step[b], l.leaderStep.MappingNorm = eta, mapping
			}
		}
	}
	if !l.starting {
		l.iterates.add(l.Gains, float64(l.spent-l.averaged), decay)
	}
	l.averaged, l.steps, l.current, l.pending = l.spent, l.steps+1, [2]*measurement{}, movers
	return nil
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
			m, err := l.estimate(p, l.perturbations(p), l.batchSize(p), l.gamma, l.horizon)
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
				return l.giveUp("the rollouts diverged")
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
		for b, gains := range l.Gains {
			gains.Copy(l.before[b])
		}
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
		for b := 0; m != nil && b < len(m.gradient); b++ {
			seen.GradientNorm = math.Hypot(seen.GradientNorm, l.reported(step.Norm(m.gradient[b])))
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
