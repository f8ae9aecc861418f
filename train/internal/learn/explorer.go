package learn

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/sim"
)

// Environment is train.Environment.
type Environment interface {
	Reset(seed uint64) (x []float64, err error)
	Step(u []float64) (x []float64, done bool, err error)
}

// vector is what train.VectorEnvironment adds.
type vector interface {
	Copies() int
	Restarted(copy int) (restarted bool, final []float64)
}

// A regime is a way to run episodes. Each gets a third of a round's steps.
type regime int

const (
	short  regime = iota // resets spread the state in directions that the inputs hardly reach
	long                 // slow modes, delay and sensor noise show
	gentle               // long, with a small white dither: nearest to the setpoint, where a plant is most linear
	regimes
)

const (
	shortLength = 8
	gentleShare = 0.3 // of the dither
	// persistence is the correlation of a long episode's dither from step to step. White dither hardly moves slow states.
	persistence = 0.9
	// The dither has a part common to all agents and each one's own, whose squares sum to 1.
	// The first is larger, as a step shows the mean once, and the differences once for each agent.
	commonPart, ownPart = 0.8, 0.6
	// An episode has diverged once its state is so many times further from x_ref than any was after a first step.
	// A sound policy may overshoot that far on a plant with few inputs; without one, there is no way back.
	blindReach, policyReach = 30, 1000
)

// A round is the episodes of one policy and dither.
type round struct {
	episodes [regimes][]*sim.Trajectory
	// diverged says that an episode was cut short for that, and saturated is the share of feedback at a limit.
	diverged  bool
	saturated float64
}

// An explorer runs an environment's episodes.
type explorer struct {
	*problem
	env            Environment
	copies, agents int
	random         *rand.Rand
	progress       func(samples int64)
	samples        int64

	x, u, variates   []float64 // a row for each agent of each copy
	feedback, common []float64
	fresh            bool              // x is from a reset, and no step has followed
	open             []*sim.Trajectory // by copy; nil before an episode's first step
}

// newExplorer resets the environment, whose observation shows the number of agents.
func newExplorer(env Environment, p *problem, o *Options) (*explorer, error) {
	e := &explorer{problem: p, env: env, copies: 1, random: rand.New(rand.NewPCG(o.Seed, 0)), progress: o.Progress}
	if v, ok := env.(vector); ok {
		e.copies = v.Copies()
	}
	if e.copies < 1 {
		return nil, fault.Input("the environment has %d copies, but needs at least one", e.copies)
	}
	if err := e.reset(); err != nil {
		return nil, err
	}
	e.agents = len(e.x) / e.n / e.copies
	e.u, e.feedback, e.common = make([]float64, e.rows()*e.m), make([]float64, e.agents*e.m1), make([]float64, e.m)
	e.open, e.variates = make([]*sim.Trajectory, e.copies), make([]float64, len(e.u))
	return e, nil
}

// rows is the number of samples in a step.
func (e *explorer) rows() int { return e.copies * e.agents }

func (e *explorer) reset() error {
	x, err := e.env.Reset(e.random.Uint64())
	switch {
	case err != nil:
		return err
	case len(x) == 0 || len(x)%(e.n*e.copies) != 0:
		return fault.Input("the environment's observation has %d entries, but Q has %d states: it must be a row of those for each agent", len(x), e.n)
	case !finite(x):
		return fault.Input("the environment's observation after a reset is not finite")
	}
	e.fresh = true
	return e.observe(x)
}

func (e *explorer) observe(x []float64) error {
	if e.x != nil && len(x) != len(e.x) {
		return fault.Input("the environment's observation has %d entries, but had %d at first; the agents must stay the same", len(x), len(e.x))
	}
	e.x = append(e.x[:0], x...)
	return nil
}

// finite reports whether a fit can square x.
func finite(x []float64) bool { return floats.Norm(x, 1) <= check.MaxEntry }

// ofCopy returns a copy's part of all rows.
func (e *explorer) ofCopy(rows []float64, c int) []float64 {
	size := len(rows) / e.copies
	return rows[c*size:][:size]
}

// A plan says how to explore.
type plan struct {
	policy *control.Policy // nil holds the inputs at rest
	dither []float64
	length int // of a long episode
}

// A run is a round under way.
type run struct {
	*explorer
	plan
	round
	fleets          []*control.Fleet // by copy
	firstStep       float64          // the furthest that a state has been from x_ref after an episode's first step
	served, clamped int
}

// explore takes a number of steps.
func (e *explorer) explore(ctx context.Context, p plan, steps int) (*round, error) {
	r := &run{explorer: e, plan: p}
	for c := 0; c < e.copies && p.policy != nil; c++ {
		fleet, err := control.NewFleet(p.policy, control.FleetOptions{Agents: e.agents, Allow: control.Allow{Unstable: true, FreeModes: true}})
		if err != nil {
			return nil, err
		}
		r.fleets = append(r.fleets, fleet)
	}
	var spent [regimes]int
	for left := steps; left > 0; {
		how, length := regime(slices.Index(spent[:], slices.Min(spent[:]))), p.length
		if how == short {
			length = min(length, shortLength)
		}
		taken, err := r.episode(ctx, how, min(length, left))
		if err != nil {
			return nil, err
		}
		spent[how], left = spent[how]+taken, left-taken
	}
	r.saturated = float64(r.clamped) / float64(max(r.served, 1))
	return &r.round, nil
}

// episode resets the environment, and takes up to length steps.
func (r *run) episode(ctx context.Context, how regime, length int) (taken int, err error) {
	if !r.fresh {
		if err := r.reset(); err != nil {
			return 0, err
		}
	}
	r.fresh = false
	clear(r.open)
	for over := false; !over && taken < length; taken++ {
		for c := range r.copies {
			r.act(c, how)
		}
		x, done, err := r.env.Step(r.u)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		if err := r.observe(x); err != nil {
			return 0, err
		}
		r.samples += int64(r.rows())
		if r.progress != nil {
			r.progress(r.samples)
		}
		diverged := false
		for c := range r.copies {
			diverged = r.record(c, how) || diverged
		}
		r.diverged, over = r.diverged || diverged, done || diverged
	}
	return taken, nil
}

// act sets a copy's action, and starts its episode if none is open.
func (r *run) act(c int, how regime) {
	x, u := r.ofCopy(r.x, c), r.ofCopy(r.u, c)
	if r.open[c] == nil {
		r.open[c] = &sim.Trajectory{Agents: r.agents, X: slices.Clone(x)}
		if r.fleets != nil {
			r.fleets[c].Reset()
		}
	}
	if r.fleets != nil {
		_ = r.fleets[c].Step(r.feedback, control.Reading{Y: x}) // only wrong sizes are an error
		r.served += r.agents
		for _, status := range r.fleets[c].Status() {
			if status == control.Clamped {
				r.clamped++
			}
		}
	}
	scale := 1.0
	if how == gentle {
		scale = gentleShare
	}
	// d′ = ρd + √(1 − ρ²)·noise has unit variance, and starts afresh with an episode.
	rho, variates := 0.0, r.ofCopy(r.variates, c)
	if how == long && r.open[c].Steps > 0 {
		rho = persistence
	}
	for j := range r.common {
		r.common[j] = commonPart * r.random.NormFloat64()
	}
	for i, d := range variates {
		variates[i] = rho*d + math.Sqrt(1-rho*rho)*(r.common[i%r.m]+ownPart*r.random.NormFloat64())
	}
	for agent := range r.agents {
		row, feedback := u[agent*r.m:][:r.m], r.feedback[agent*r.m1:][:r.m1]
		copy(row, r.actions.URef)
		if r.fleets != nil {
			copy(row, feedback)
		}
		for j, deviation := range r.dither {
			row[j] += scale * deviation * variates[agent*r.m+j]
		}
		r.actions.Clamp(row)
		copy(feedback, row)
	}
	if r.fleets != nil {
		_ = r.fleets[c].Sent(r.feedback) // finite, as the state is
	}
}

// record adds the last step to a copy's episode, and reports whether that has diverged.
// The step that ends an episode is kept: to drop steps for where they led would bias the fit.
func (r *run) record(c int, how regime) (diverged bool) {
	t, next := r.open[c], r.ofCopy(r.x, c)
	if v, ok := r.env.(vector); ok {
		if restarted, final := v.Restarted(c); restarted {
			r.open[c], diverged = nil, !finite(next)
			if len(final) != len(next) {
				return diverged
			}
			next = final
		}
	}
	if !finite(next) {
		return true
	}
	t.Steps, t.X = t.Steps+1, append(t.X, next...)
	for row := range slices.Chunk(r.ofCopy(r.u, c), r.m) {
		t.U1, t.U2 = append(t.U1, row[:r.m1]...), append(t.U2, row[r.m1:]...)
	}
	distance := 0.0
	for row := range slices.Chunk(next, r.n) {
		distance = max(distance, floats.Distance(row, r.actions.XRef, math.Inf(1)))
	}
	if t.Steps == 1 {
		r.episodes[how], r.firstStep = append(r.episodes[how], t), max(r.firstStep, distance)
	}
	if r.fleets == nil {
		return diverged || distance > blindReach*r.firstStep
	}
	return diverged || distance > policyReach*r.firstStep
}

// episodesOf returns the rounds' episodes in some regimes.
func episodesOf(rounds []*round, kinds ...regime) (episodes []*sim.Trajectory) {
	for _, r := range rounds {
		for _, how := range kinds {
			episodes = append(episodes, r.episodes[how]...)
		}
	}
	return episodes
}
