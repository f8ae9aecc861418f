package train

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// Defaults of training on samples.
const (
	DefaultSamples = 20_000_000
	defaultAgents  = 10
	followerSteps  = 4
)

// sampledOracle learns from rollouts alone. Of the game it reads the sizes,
// the weights and the discount; only its verdict may consult the model.
type sampledOracle struct {
	sampler
	steppers [2]*stepper

	// While starting, the discount is below the game's and player 2 keeps still.
	starting bool
	gamma    float64
	horizon  int
	steps    int // since the discount was set

	terrain      [2][2]terrain // by block and player
	weightBounds [2][2]float64 // the largest eigenvalue of each R
	nextSurvey   struct {
		steps int
		spent int64
	}
	sizeSurveyed [2]float64
	unbounded    bool      // the last survey found the state growing
	haven        []float64 // the gains of the last survey that did not
	retreats     int

	// A step stands once a batch at the new gains has not blown up.
	before     [2]block.Gains
	sizeBefore [2]float64
	onTrial    []block.Player  // who took it
	caution    [2]float64      // by player: the share of its step that it takes
	current    [2]*measurement // by player, at the present gains
	latest     [2]*measurement // by player, at any
	cost       float64
	leaderStep Record

	trail   trail
	trailed int64  // samples that the trail accounts for
	judged  int64  // samples spent when the trail was last judged
	failure error  // met where it could not be returned
	gaveUp  string // why training cannot go on
}

func newSampledOracle(r *run) (oracle, error) {
	n, m1, m2 := r.game.Sizes()
	simulator, agents := r.opts.Simulator, r.opts.Agents
	if linear, ok := simulator.(*sim.Linear); ok {
		agents = linear.Agents()
	}
	if r.opts.Oracle == Population {
		if agents = cmp.Or(agents, defaultAgents); agents < 2 {
			return nil, fault.Input("agents is %d, but it takes 2 to deviate from their mean", agents)
		}
	}
	var err error
	if simulator == nil {
		simulator, err = sim.New(block.WithoutFreeModes(r.game), sim.Options{Agents: agents, Workers: r.opts.Workers})
	}
	if err = cmp.Or(err, check.Horizon("horizon", cmp.Or(r.opts.Horizon, 1), n)); err != nil {
		return nil, err
	}
	if r.opts.Start != nil && r.opts.Simulator == nil {
		if cost, _ := game.Cost(r.game, r.opts.Start); math.IsInf(cost, 0) { // newRun has checked its shape
			return nil, fault.Input("start is not admissible, as its cost is not finite; leave it out to have one found")
		}
	}
	o := &sampledOracle{
		sampler: sampler{
			run: r, simulator: simulator, n: n, inputs: [2]int{m1, m2},
			agents: int64(max(agents, 1)), budget: cmp.Or(r.opts.Samples, DefaultSamples),
		},
		cost: math.NaN(),
	}
	for b, blk := range block.Of(r.game).Blocks {
		o.steppers[b], o.before[b] = newStepper(r, b), blk.NewGains()
		for _, p := range o.movable() {
			o.shakers[b][p] = newShaker(o.inputs[p], n)
			o.weightBounds[b][p] = slices.Max(eigenvalues(blk.R[p]))
		}
	}
	o.retune(r.game.Gamma(), 0)
	return o, nil
}

// retune begins afresh at a discount. A horizon of zero is yet to be fitted.
func (o *sampledOracle) retune(gamma float64, horizon int) {
	o.gamma, o.horizon, o.steps, o.nextSurvey.steps, o.nextSurvey.spent = gamma, horizon, 0, 0, 0
	if !o.starting {
		o.horizon = cmp.Or(o.opts.Horizon, horizon)
	}
	o.current, o.onTrial, o.caution, o.trailed = [2]*measurement{}, nil, [2]float64{1, 1}, o.spent
}

// movable lists the players who take steps at present.
func (o *sampledOracle) movable() []block.Player {
	if o.lone || o.starting {
		return players[:1]
	}
	return players
}

// respond takes a fixed number of steps, since it starts from the last response.
func (o *sampledOracle) respond(p block.Player) error {
	return o.steer(p, cmp.Or(o.opts.InnerSteps, followerSteps))
}

func (o *sampledOracle) steer(p block.Player, steps int) error {
	for range steps {
		if err := o.advance(p); err != nil {
			return err
		}
	}
	return nil
}

func (o *sampledOracle) advance(movers ...block.Player) error {
	if err := o.measure(movers); err != nil {
		return err
	}
	o.sizeBefore = o.current[movers[0]].size
	if o.steps == 0 {
		o.sizeSurveyed = o.sizeBefore
	}
	if err := o.surveyIfDue(); err != nil || o.current[movers[0]] == nil {
		return err // or else it retreated, and the measurement is void
	}
	var decay [4]float64
	var mapping float64
	for b, stepper := range o.steppers {
		o.before[b].Copy(o.gains[b])
		for _, p := range movers {
			m, gain := o.current[p], o.gains[b][p]
			if o.steps == 0 && m.sigma[b] != nil && !hasFullRank(m.sigma[b]) {
				return o.unexcited(b, rankEvidence)
			}
			eta := o.stepSize(b, p, m)
			norm, ok := stepper.step(gain, gain, p, eta, slope{gradient: m.gradient[b], sigma: m.sigma[b]})
			if !ok {
				return o.giveUp("the rollouts diverged")
			}
			decay[2*int(p)+b] = eta * o.terrain[b][p].slowest(o.opts.Method)
			if p == o.leader && !o.starting {
				mapping = math.Hypot(mapping, norm)
				o.leaderStep.Step[b], o.leaderStep.MappingNorm = eta, mapping
			}
		}
	}
	if !o.starting {
		o.trail.add(o.gains, float64(o.spent-o.trailed), decay)
	}
	o.trailed, o.steps, o.current, o.onTrial = o.spent, o.steps+1, [2]*measurement{}, movers
	return nil
}

func (o *sampledOracle) giveUp(reason string) error {
	o.gaveUp = reason
	return errStop
}

// measure brings the movers' measurements up to date. If they show that the
// last step went too far, it takes that step back and halves the next.
func (o *sampledOracle) measure(movers []block.Player) error {
	if o.steps == 0 {
		if err := o.surveyIfDue(); err != nil {
			return err
		}
	}
	for _, p := range movers {
		for o.current[p] == nil {
			m, err := o.estimate(p, o.perturbations(p), o.batchSize(p), o.gamma, o.horizon)
			if err != nil {
				return err
			}
			diverged := m.sound < 0.5
			if o.onTrial != nil && o.opts.Step == 0 && !o.review(m, diverged) {
				if min(o.caution[0], o.caution[1]) < 1e-6 {
					return o.giveUp("the rollouts diverge after every step, however short")
				}
				continue
			}
			if diverged {
				return o.giveUp("the rollouts diverged")
			}
			o.current[p], o.latest[p], o.cost, o.onTrial = m, m, m.cost, nil
		}
	}
	return nil
}

// review judges the step on trial by the batch that follows it, and reports
// whether it stands.
func (o *sampledOracle) review(m *measurement, diverged bool) bool {
	// The sizes of a small batch differ by chance.
	limit := 2 + 12/math.Sqrt(float64(m.perturbations))
	stands := !diverged && m.size[0] <= limit*o.sizeBefore[0] && m.size[1] <= limit*o.sizeBefore[1]
	for _, p := range o.onTrial {
		if stands {
			o.caution[p] = min(m.sound, o.caution[p]*1.1)
		} else {
			o.caution[p] /= 2
		}
	}
	if !stands {
		for b, gains := range o.gains {
			gains.Copy(o.before[b])
		}
		o.trail.withdraw()
		o.onTrial = nil
	}
	return stands
}

// observe takes the measurement that the next step needs.
func (o *sampledOracle) observe(record *Record) (stop bool) {
	next := players[o.leader:][:1]
	if o.opts.Scheme == Alternating && !o.lone {
		next = players[o.leader.Other():][:1]
	}
	err := errStop
	if o.gaveUp == "" && !o.starting {
		err = o.measure(next)
	}
	if !errors.Is(err, errStop) {
		o.failure = err
	}
	record.Samples, record.Cost, record.Residual = o.spent, o.reported(o.cost), math.NaN()
	record.Step, record.MappingNorm = o.leaderStep.Step, o.leaderStep.MappingNorm
	for _, m := range o.latest {
		for b := 0; m != nil && b < len(m.gradient); b++ {
			record.GradientNorm = math.Hypot(record.GradientNorm, o.reported(norm(m.gradient[b])))
		}
	}
	return err != nil || o.exactEnough()
}

// reported turns a sum over the horizon into the game's own measure of cost.
func (o *sampledOracle) reported(sum float64) float64 {
	if o.game.PerStep() {
		return sum / float64(o.horizon)
	}
	return sum
}
