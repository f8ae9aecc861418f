package lookahead

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// solveMembers plans for the agents in the mean.
func (p *Planner) solveMembers(u []float64, t *Tick, room float64) Outcome {
	p.standStill()
	if !p.admit(t, Member, p.center, room) || p.coupling == nil {
		p.sharing = false
		p.iterate(t, 0, 0)
		return p.finish(u, 0)
	}
	members := t.agents()
	for _, role := range t.Roles {
		if role != Member {
			members--
		}
	}
	// The bound agents move the mean, which may bring others to a limit.
	admitMore := func() bool {
		return len(p.bound) < members && !p.expired && p.admit(t, Member, p.shared, p.roomOf(p.shared))
	}
	if p.sharing {
		p.advance(p.shared, p.shared)
		admitMore()
	} else {
		copy(p.shared, p.center)
	}
	for more := true; more; {
		p.iterate(t, 0, members)
		more = p.iterations < p.Iterations && admitMore()
	}
	outcome := p.finish(u, 0)
	p.sharing = len(p.bound) < members && p.travel < untried
	if outcome == Abandoned {
		p.standStill()
	} else if p.sharing {
		p.moveFree(u, t, Member, p.shared)
	}
	return outcome
}

// standStill lets the mean follow its law.
func (p *Planner) standStill() {
	clear(p.drift)
	clear(p.sum)
	p.travel = 0
}

func (p *Planner) roomOf(plan []float64) float64 {
	return -p.excess(p.spare, plan, p.zeros, p.screen.unit)
}

// solveFollowers comes after the members, who therefore do not notice it.
func (p *Planner) solveFollowers(u []float64, t *Tick) Outcome {
	first, taken, moved := len(p.bound), p.iterations, p.travel > 0
	copy(p.followed, p.center)
	for i := 0; moved && i < p.Iterations && p.spend(t, p.stride*p.stride); i++ {
		if p.stepFree(p.followed) {
			break
		}
	}
	p.iterations = 0
	p.admit(t, Follower, p.followed, p.roomOf(p.followed))
	p.iterate(t, first, 0)
	p.iterations = max(p.iterations, taken)
	if moved && !p.skipped {
		p.moveFree(u, t, Follower, p.followed)
	}
	return p.finish(u, first)
}

// admit binds the agents of a role whose plans, about that of the mean, pass a limit. It reports whether there were any.
func (p *Planner) admit(t *Tick, role Role, about []float64, room float64) bool {
	pending, before := p.pending[:0], len(p.bound)
	for agent, bound := range p.screen.bounds[:t.agents()] {
		if !(bound <= room) && p.place[agent] == 0 && t.role(agent) == role {
			pending = append(pending, agent)
		}
	}
	width := len(t.Mean)
	for ; len(pending) > 0 && p.spend(t, tileRows*width*p.stride); pending = pending[min(tileRows, len(pending)):] {
		tile := pending[:min(tileRows, len(pending))]
		errors, product := p.errors[len(tile)], p.product[len(tile)]
		for i, agent := range tile {
			e := errors.Row(i)
			floats.SubTo(e[:width], t.Rows[agent*width:][:width], t.Mean)
			clear(e[width:])
		}
		product.Mul(errors, p.plan[0])
		for i, agent := range tile {
			p.consider(agent, product.Row(i), about)
		}
	}
	p.skipped = p.skipped || len(pending) > 0
	return len(p.bound) > before
}

// consider binds an agent if its own part of the plan, added to the mean's, passes a limit.
func (p *Planner) consider(agent int, own, about []float64) {
	place := len(p.bound)
	v, z := p.row(p.v, place), p.row(p.z, place)
	excess := p.excess(z, own, about, p.weight)
	if !(excess > 0) {
		return
	}
	p.excess(v, own, p.center, p.weight)
	if last := int(p.lastPlace[agent]); last > 0 {
		p.advance(z, p.row(p.lastZ, last-1))
	}
	p.bound = append(p.bound, boundAgent{agent, p.Tolerance * max(p.Room, ExcessShare*excess), untried})
	p.place[agent] = int32(len(p.bound))
	if p.coupling != nil {
		p.reflect(p.spare, z, v)
		floats.Add(p.sum, p.spare)
	}
}

// finish sets the inputs of the bound agents from some place on.
func (p *Planner) finish(u []float64, first int) (outcome Outcome) {
	for place := first; place < len(p.bound); place++ {
		b := &p.bound[place]
		switch residual := b.residual + p.travel; {
		case residual <= b.tolerance:
			outcome = max(outcome, Converged)
		case residual < untried/2:
			outcome = max(outcome, Unfinished)
		default:
			outcome = Abandoned
			if !(residual < math.Inf(1)) {
				p.place[b.agent] = 0 // it overflowed, and is no start for the next step
			}
			continue
		}
		for j, z := range p.row(p.z, place)[:p.Inputs] {
			u[b.agent*p.Inputs+j] = min(max(z, p.low[j]), p.high[j])
		}
	}
	return outcome
}

// moveFree adds to the inputs of a role's free agents what the mean's plan asks of them.
func (p *Planner) moveFree(u []float64, t *Tick, role Role, shared []float64) {
	width := len(t.Mean)
	for agent := range t.agents() {
		if p.place[agent] != 0 || t.role(agent) != role {
			continue
		}
		inputs, row := u[agent*p.Inputs:][:p.Inputs], t.Rows[agent*width:][:width]
		for j, input := range inputs {
			low, high := p.low[j], p.high[j]
			if input == low || input == high {
				input = p.center[j]
				for l, mean := range t.Mean {
					input += p.plan[0].At(l, j) * (row[l] - mean)
				}
			}
			inputs[j] = min(max(input+shared[j]-p.center[j], low), high)
		}
	}
}
