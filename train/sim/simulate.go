package sim

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/variate"
	"github.com/mflq/mflq/train/game"
)

// Adversary is how player 2 acts.
type Adversary string

// The adversaries.
const (
	AsPolicy  Adversary = "policy"     // by the policy's K2 and L2, if it has them
	Silent    Adversary = "silent"     // not at all
	WorstCase Adversary = "worst-case" // by its best response to K1 and L1
)

// MaxRecorded is the most numbers that a simulated trajectory may hold: 2²⁸.
const MaxRecorded = check.MaxRecorded

// MaxCosts is the most rollouts whose costs a [Run] keeps.
const MaxCosts = 1_000_000

// DefaultSteps is the length of a run, unless its Scenario gives one.
const DefaultSteps = 500

// Scenario describes a run of a policy.
type Scenario struct {
	Options
	// Steps is the length of the run. Zero means DefaultSteps, or the game's horizon, which it must equal.
	Steps int `key:"steps"`
	// Rollouts is how many independent runs the cost is averaged over. Zero
	// picks from 16 to 4096, by the size of a run.
	Rollouts int    `key:"rollouts"`
	Seed     uint64 `key:"seed"`
	// Adversary is how player 2 acts. Zero is AsPolicy.
	Adversary Adversary
	// Signal gives player 2's inputs outright, as (step, input) for all agents
	// alike, or as (step, agent, input).
	Signal []float64
	// Dither excites the plant for identification. It is the standard deviation
	// of two Gaussian terms in player 1's inputs: one common, one for each agent.
	Dither float64 `key:"dither"`
	// Start is the initial state in place of a random one, as one row for all agents
	// or a row for each. It is the state itself, not its distance from the setpoint.
	Start []float64
	// Bias is the true load along the game's bias columns, as one row for all agents or a row
	// for each. Nil is zero. Each agent's then walks at random if the game has a BiasCov.
	Bias []float64
	// Progress, unless nil, is told now and then how many of the rollouts are done.
	Progress func(done, total int)

	finite bool // the game has a horizon
}

// Validate refuses the settings that no game could take.
func (sc Scenario) Validate() error {
	switch {
	case sc.Steps < 0:
		return fault.Input("steps is %d, but cannot be negative", sc.Steps)
	case sc.Rollouts < 0 || sc.Rollouts == 1:
		return fault.Input("rollouts is %d, but a standard error needs at least 2", sc.Rollouts)
	case !slices.Contains([]Adversary{"", AsPolicy, Silent, WorstCase}, sc.Adversary):
		return fault.Input("adversary is %q, but must be %q, %q or %q", sc.Adversary, AsPolicy, Silent, WorstCase)
	case sc.Signal != nil && sc.Adversary != "" && sc.Adversary != AsPolicy:
		return fault.Input("player 2 cannot both follow a signal and be %s", sc.Adversary)
	case !check.AllFinite(sc.Signal...):
		return fault.Input("the signal is not finite")
	case !check.Bounded(sc.Start):
		return fault.Input("start must be finite, and at most %g in magnitude", check.MaxEntry)
	case !check.Bounded(sc.Bias):
		return fault.Input("bias must be finite, and at most %g in magnitude", check.MaxEntry)
	case sc.Start != nil && sc.Init != "":
		return fault.Input("the initial state cannot be both a given start and %s; leave init out", sc.Init)
	case sc.Dither < 0 || !check.IsFinite(sc.Dither):
		return fault.Input("dither is %v, but must be finite and not negative", sc.Dither)
	}
	return sc.check()
}

var errNoAdversary = fault.Input("the game has no player 2 to act as the adversary; give it B2 and R2")

// Trajectory holds states and inputs as (step, agent, entry).
type Trajectory struct {
	Steps, Agents int
	// X has one more step than the inputs. U2 is nil where there is no record of it.
	X, U1, U2 []float64
}

// Run is a simulated trajectory, and an estimate of the policy's cost.
type Run struct {
	// Trajectory has one representative agent in the mean-field limit.
	Trajectory
	// Mean is xbar, as (step, entry).
	Mean []float64
	// The next five are by (step, agent), and nil where there are none. Y is what the game's
	// sensors read, with as many steps as X. The others have as many as the inputs.
	Y []float64
	// throughC says that Y is not a reading of the states themselves.
	throughC bool
	// Bias is the true load.
	Bias []float64
	// XHat and BiasHat are the policy's estimates, and NaN for an agent that it has lost.
	XHat, BiasHat []float64
	// Status is how a [control.Fleet] served each agent, where one ran.
	Status []control.Status
	// Clamped is the share of the agents' steps, over all rollouts, at which a limit held an input.
	Clamped float64
	// Cost is the discounted sum over the run's steps, averaged over Rollouts
	// runs, and StdErr is its standard error.
	Cost, StdErr float64
	Rollouts     int
	// Costs holds each rollout's cost, averaged over the agents. It is nil past [MaxCosts] rollouts, or if one diverges.
	Costs []float64
	// PerStep says that Cost is instead an average over the steps of the runs'
	// second half, as it is in a game whose [game.Game.PerStep] says so.
	PerStep bool
	// Dt is the game's time step, or zero.
	Dt float64
	// Names are the game's.
	control.Names
}

// Simulate runs a policy on a game's dynamics. The policy's setpoint is taken
// as the plant's rest point, which the initial state and the costs are measured
// from, and its limits clamp player 1.
//
// The game gives the true plant, with its sensors, bias and delay, and the policy has its own
// model of them. Where either has such a key, or strays could change the inputs, player 1 is a
// [control.Fleet], as in the daemon. Player 2 sees the exact state, and acts at once.
//
// If a rollout diverges, the error matches ErrNoSolution and comes with a Run.
// That holds the rollout, for as long as its numbers stay in range, and a NaN cost.
func Simulate(ctx context.Context, g *game.Game, policy *control.Policy, sc Scenario) (*Run, error) {
	if err := sc.Validate(); err != nil {
		return nil, err
	}
	shared, err := sc.prepare(g, policy)
	if err != nil {
		return nil, err
	}
	p, err := newPopulation(shared)
	if err != nil {
		return nil, err
	}
	run := &Run{Rollouts: sc.Rollouts, PerStep: g.PerStep(), Dt: g.Discrete().Dt, Names: g.Names()}
	worst, err := p.estimate(ctx, sc, run)
	if err != nil {
		return nil, err
	}
	divergence := p.record(ctx, variate.Split(sc.Seed, 0), worst, run)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if divergence != nil {
		run.Cost, run.StdErr, run.Costs = math.NaN(), math.NaN(), nil
		run.cutAtOverflow()
	}
	return run, divergence
}

// prepare completes the scenario, and returns what its runs share.
func (sc *Scenario) prepare(g *game.Game, policy *control.Policy) (*setup, error) {
	if g.Horizon() > 0 {
		return sc.prepareFinite(g, policy)
	}
	undelayed, err := withoutFraction(g)
	if err != nil {
		return nil, err
	}
	s, err := newLinear(undelayed, sc.Options)
	if err != nil {
		return nil, err
	}
	feedback, err := sc.stateFeedback(g, policy)
	if err != nil {
		return nil, err
	}
	fleet, err := newFleetSetup(g, policy, feedback.LastInput, sc)
	if err != nil {
		return nil, err
	}
	feedback.LastInput = control.LastInput{}
	gains, err := block.Of(undelayed).Gains(&feedback)
	if err != nil {
		return nil, err
	}
	limited := slices.ContainsFunc(slices.Concat(policy.UMin, policy.UMax), check.IsFinite)
	if err := sc.complete(s, limited, fleet); err != nil {
		return nil, err
	}
	shared := newSetup(s, undelayed, gains, policy.Setpoint, *sc, limited)
	shared.fleet, shared.offsets = fleet, block.Of(undelayed).Offsets(&feedback)[block.Mean].Joined()
	return shared, nil
}

// withoutFraction returns g, or a copy whose blocks do not have the last input as a state.
func withoutFraction(g *game.Game) (*game.Game, error) {
	if !block.Of(g).Widened() {
		return g, nil
	}
	spec := g.Spec()
	spec.Delay = 0
	return game.New(spec)
}

// stateFeedback returns the policy's gains and offsets alone, with player 2's as the scenario has them.
func (sc Scenario) stateFeedback(g *game.Game, policy *control.Policy) (gains control.Policy, err error) {
	if err := block.Of(g).Fits(policy); err != nil {
		return gains, err
	}
	_, _, m2 := g.Sizes()
	switch {
	case m2 == 0 && (sc.Signal != nil || sc.Adversary == WorstCase):
		return gains, errNoAdversary
	case sc.Adversary == Silent || sc.Signal != nil:
		return control.Policy{K1: policy.K1, L1: policy.L1, Offset1: policy.Offset1}, nil
	case sc.Adversary == WorstCase:
		if policy, err = game.BestResponse(g, policy, 2); err != nil {
			return gains, err
		}
	}
	return control.Policy{K1: policy.K1, L1: policy.L1, K2: policy.K2, L2: policy.L2, Offset1: policy.Offset1, Offset2: policy.Offset2, LastInput: policy.LastInput}, nil
}

// stepwise reports whether a rollout is more than the linear laws from a random start, so that each needs a population.
func (sc Scenario) stepwise(limited bool, fleet *fleetSetup) bool {
	return sc.finite || limited || fleet != nil || sc.Signal != nil || sc.Dither > 0 || sc.Start != nil
}

// checkRows accepts nil, one row, or a row for each agent.
func checkRows(name string, values []float64, width, agents int) error {
	if values != nil && len(values) != width && len(values) != agents*width {
		return fault.Input("%s has %d numbers, but needs %d, or that many for each of the %d agents", name, len(values), width, agents)
	}
	return nil
}

// complete fills in the scenario's defaults, and checks its sizes.
func (sc *Scenario) complete(s *Linear, limited bool, fleet *fleetSetup) error {
	sc.Steps = cmp.Or(sc.Steps, DefaultSteps)
	if err := check.Horizon("steps", sc.Steps, s.n); err != nil {
		return err
	}
	agents := max(s.agents, 1)
	const effort = 80_000_000 // state entries simulated for the cost
	work := agents * sc.Steps * max(s.n, 4)
	recorded := s.n + s.m1 + s.m2
	if sc.stepwise(limited, fleet) {
		work = 4 * (agents + 32) * sc.Steps * max(s.n, 4)
	}
	if fleet != nil && fleet.key != "" {
		// The sensors and the filter take about twice as long as the plant.
		work, recorded = 3*work, recorded+fleet.recorded()
	}
	sc.Rollouts = cmp.Or(sc.Rollouts, max(16, min(4096, effort/work)))
	switch size := (sc.Steps + 1) * agents * recorded; {
	case size > MaxRecorded:
		return fault.Input("%d steps of %d agents are %d numbers, but the limit is %d; simulate fewer steps or agents", sc.Steps, agents, size, MaxRecorded)
	case limited && s.agents == 0:
		return fault.Input("the policy limits its inputs, which the mean-field limit cannot follow; give a number of agents")
	case sc.Signal != nil && len(sc.Signal) != sc.Steps*s.m2 && len(sc.Signal) != sc.Steps*agents*s.m2:
		return fault.Input("the signal has %d numbers, but %d steps of player 2's %d inputs need %d, or that many for each agent", len(sc.Signal), sc.Steps, s.m2, sc.Steps*s.m2)
	}
	return checkRows("start", sc.Start, s.n, agents)
}
