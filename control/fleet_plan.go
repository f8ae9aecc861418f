package control

import (
	"cmp"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/lookahead"
	"github.com/mflq/mflq/internal/observer"
)

// A Plan says how looking ahead went in a step. Where several apply, it is the last of them.
type Plan uint8

const (
	// Unplanned is the plain law: no limit would bind, or the policy does not look ahead.
	Unplanned = Plan(lookahead.Free)
	// Converged is a step in which every plan met its tolerance.
	Converged = Plan(lookahead.Converged)
	// Unfinished used a plan that ran out of iterations or of its budget. The next step carries on from it.
	Unfinished = Plan(lookahead.Unfinished)
	// Abandoned gave some agent the clamped law, as the budget did not cover one iteration for all.
	Abandoned = Plan(lookahead.Abandoned)
)

func (p Plan) String() string {
	return [...]string{"unplanned", "converged", "unfinished", "abandoned"}[p]
}

// Plan returns how looking ahead went in the last step.
func (f *Fleet) Plan() Plan {
	if f.planner == nil {
		return Unplanned
	}
	return f.planner.last
}

// Effort bounds the work of looking ahead in one step. It has no effect under a policy that does not look ahead.
type Effort struct {
	// Budget is the time after which plans are used as they stand. Zero is no limit, and keeps the inputs reproducible.
	Budget time.Duration
	// A plan has converged when an iteration moves it by Tolerance times the distance from
	// the setpoint to the nearest limit. Iterations is the most in a step. For each, zero is automatic.
	Tolerance  float64
	Iterations int
}

// A planner joins a fleet's rows to its look-ahead.
type planner struct {
	*lookahead.Planner
	tick  lookahead.Tick
	last  Plan
	roles []lookahead.Role
	// blocks have the targets, which take a bias to its rest point.
	blocks [2]observer.Block
	// rows and mean have each agent's own rest point in the limited states too.
	rows, mean, meanBias []float64
	// Each of these is the fed-back state's reference, and then the channels' values there.
	atRest, moved, zeros []float64

	budget  time.Duration
	started time.Time // zero until a step first reads the clock
}

// newPlanner returns nil if there is nothing to plan for.
func newPlanner(w *observer.Law, agents int, e Effort) (*planner, error) {
	if e.Budget < 0 || e.Iterations < 0 || !(e.Tolerance >= 0 && e.Tolerance <= 1) {
		return nil, fault.Input("the budget is %v, the iterations %d and the tolerance %v, but none may be negative, nor the tolerance above 1", e.Budget, e.Iterations, e.Tolerance)
	}
	if w.Plan == nil || !w.Plan.HasLimits() {
		return nil, nil
	}
	design, err := lookahead.NewDesign(w.Plan)
	if err != nil {
		return nil, err
	}
	design.Tolerance, design.Iterations = cmp.Or(e.Tolerance, design.Tolerance), cmp.Or(e.Iterations, design.Iterations)
	width := design.Fed + design.Channels
	p := &planner{
		Planner: lookahead.New(design, agents), roles: make([]lookahead.Role, agents), blocks: w.Blocks, budget: e.Budget,
		mean: make([]float64, width), meanBias: make([]float64, w.Sizes().Biases),
		atRest: make([]float64, width), moved: make([]float64, width), zeros: make([]float64, width),
	}
	p.setReference(p.atRest, w.XRest, w.URest)
	if design.Limited != nil {
		p.rows = make([]float64, agents*width)
	}
	if e.Budget > 0 {
		p.tick.Expired = p.expired
	}
	return p, nil
}

func (p *planner) setReference(dst, xRef, uRef []float64) {
	copy(dst[copy(dst, xRef):p.Fed], uRef)
	copy(dst[p.Fed:], uRef)
	for j, state := range p.Limited {
		dst[p.Fed+p.Inputs+j] = xRef[state]
	}
}

func (p *planner) reset() {
	p.Reset()
	p.last = Unplanned
}

// expired starts the budget at its first call, so that a step with little to plan never reads the clock.
func (p *planner) expired() bool {
	if p.started.IsZero() {
		p.started = time.Now()
		return false
	}
	return time.Since(p.started) >= p.budget
}

// plan betters the inputs that the law gave, and reports whether it may have changed any. from is as [Fleet.admit] returns it.
func (f *Fleet) plan(u []float64, given *aimed, r *Reading, from []int) bool {
	p, t := f.planner, &f.planner.tick
	if given.centre == nil {
		p.reset()
		return false
	}
	if from != nil {
		p.Reorder(from)
	}
	reference := p.atRest
	if given.by == f.separate {
		reference = p.zeros
	} else if r.XRef != nil || r.URef != nil {
		reference = p.moved
		p.setReference(reference, law.Or(r.XRef, f.setpoint.XRef), law.Or(r.URef, f.setpoint.URef))
	}
	t.Rows, t.Mean, t.Roles, t.Reference = given.rows, given.centre, f.roles(r.Mean != nil), reference
	if p.Limited != nil && len(t.Mean) > p.Fed {
		f.addRestPoints(t, given.by, r)
	}
	p.started = time.Time{}
	p.last = Plan(p.Step(u, t))
	t.Rows, t.Mean = nil, nil // they may be the caller's
	return p.last != Unplanned
}

func (f *Fleet) anyAtLimit(u []float64) bool {
	for row := range slices.Chunk(u, f.sizes.Inputs) {
		for j, v := range row {
			if v == f.setpoint.UMin[j] || v == f.setpoint.UMax[j] {
				return true
			}
		}
	}
	return false
}

// roles returns nil if every agent is in the mean.
func (f *Fleet) roles(meanGiven bool) []lookahead.Role {
	if f.allOK && !meanGiven {
		return nil
	}
	inMean, roles := OK, f.planner.roles[:f.roster.count]
	if !slices.Contains(f.Status(), OK) {
		inMean = Coasting
	}
	for i, status := range f.Status() {
		switch {
		case status == Failsafe:
			roles[i] = lookahead.Absent
		case status == inMean && !meanGiven:
			roles[i] = lookahead.Member
		default:
			roles[i] = lookahead.Follower
		}
	}
	return roles
}

// addRestPoints widens each row by what its own reference and its target add to the limited states.
func (f *Fleet) addRestPoints(t *lookahead.Tick, by *feedback, r *Reading) {
	p, states := f.planner, f.sizes.States
	given, width, xRefs := len(t.Mean), len(p.mean), law.Or(r.XRef, f.setpoint.XRef)
	f.averageBias()
	clear(p.mean[copy(p.mean, t.Mean):])
	members := 0.0
	for i, status := range f.Status() {
		row := law.Row(p.rows, i, width)
		offsets := row[copy(row, law.Row(t.Rows, i, given)):]
		clear(offsets)
		if status == Failsafe {
			continue
		}
		var bias []float64
		if len(p.meanBias) > 0 {
			_, bias = f.Estimate(i)
		}
		for j, state := range p.Limited {
			if by == f.separate {
				offsets[j] = law.RowFor(xRefs, i, states)[state]
			}
			if bias != nil {
				own, shared := p.blocks[0].Target.RawRowView(state), p.blocks[1].Target.RawRowView(state)
				offsets[j] += floats.Dot(own, bias) + floats.Dot(shared, p.meanBias) - floats.Dot(own, p.meanBias)
			}
		}
		// Any centre gives the same plans, and the screen does best about the members' mean.
		if t.Roles == nil || t.Roles[i] == lookahead.Member {
			members++
			for j, offset := range offsets {
				p.mean[given+j] += (offset - p.mean[given+j]) / members
			}
		}
	}
	t.Rows, t.Mean = p.rows[:f.roster.count*width], p.mean
}

// averageBias takes the agents that the observer does: those with an estimate, but for strays.
func (f *Fleet) averageBias() {
	mean, count := f.planner.meanBias, 0.0
	for i := 0; len(mean) > 0 && i < f.roster.count; i++ {
		if _, bias := f.Estimate(i); bias != nil && f.status[i] != Stray {
			count++
			for j, v := range bias {
				mean[j] += (v - mean[j]) / count
			}
		}
	}
}
