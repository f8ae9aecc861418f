package sim

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/variate"
)

// A population steps its agents through time, an agent a lane. Unlike a roller it
// has every agent's input at every step, to clamp, replace or record.
//
// Each array is by block: the agents' deviations, and the mean in every lane. Kept apart, the
// deviations keep their digits under a growing mean. The law is a [control.Controller]'s, in lanes,
// unless a [control.Fleet] gives player 1's inputs.
type population struct {
	*setup
	// These four are the setup's, unless a timeline changes them at each step.
	blocks  *[2]laneBlock
	scales  [2][]float64
	kt      [2]fastmat.Bundle
	offsets []float64

	streams           [2]variate.Streams
	x, v              [2]fastmat.Bundle // states, and joined inputs (−u1, u2)
	next, scratch, rv [2]fastmat.Bundle // for one batch
	u, wanted         []float64         // one agent's inputs, and player 1's before the limits
	demand            float64           // the largest |u1 − u_ref| that a limit refused at this step
	// The demand at the first step, and its peak over the run's last quarter or as it overflows.
	firstDemand, lateDemand float64
	clamped                 int        // steps of an agent, in this run, at which a limit held an input
	loop                    *fleetLoop // nil without a fleet
}

func newPopulation(s *setup) (*population, error) {
	p := &population{setup: s, u: make([]float64, s.m1+s.m2), wanted: make([]float64, s.m1)}
	p.blocks, p.scales, p.kt, p.offsets = &s.blocks, s.scales, s.kt, s.offsets
	if s.timeline != nil {
		p.kt, p.offsets = [2]fastmat.Bundle{fastmat.NewBundle(p.n, len(p.u)), fastmat.NewBundle(p.n, len(p.u))}, make([]float64, len(p.u))
	}
	for b := range p.x {
		rows, batch := p.rows(b), p.batch(b)
		p.x[b], p.next[b], p.scratch[b] = fastmat.NewBundle(rows, p.n), fastmat.NewBundle(batch, p.n), fastmat.NewBundle(batch, p.n)
		p.v[b], p.rv[b] = fastmat.NewBundle(rows, len(p.u)), fastmat.NewBundle(batch, len(p.u))
	}
	var err error
	if s.fleet != nil {
		p.loop, err = newFleetLoop(s)
	}
	return p, err
}

// run returns the cost of one run, and records it in into, unless that is nil.
func (p *population) run(ctx context.Context, seed uint64, into *Run) (cost float64) {
	var own, common [fastmat.BundleSize]uint64
	for lane := range own {
		own[lane], common[lane] = variate.Split(seed, uint64(lane)), seed
	}
	p.streams[block.Deviation].Seed(&own, firstAgentStream)
	p.streams[block.Mean].Seed(&common, fastmat.BundleSize)
	for b, blk := range p.blocks {
		for first, last := range p.batches(b) {
			blk.init.draw(p.x[b].Rows(first, last), p.scratch[b], &p.streams[b], p.initScales[b], 0)
		}
	}
	p.x[block.Mean].AddScaled(1, p.initMean)
	if p.start != nil {
		p.setStart()
	}
	p.centre(p.x)
	p.clamped = 0
	if p.loop != nil {
		p.loop.reset(&own)
	}
	if into != nil {
		p.reserve(into)
	}

	discount := 1.0
	for t := 0; t < p.steps && ctx.Err() == nil; t, discount = t+1, discount*p.gamma {
		if p.timeline != nil {
			p.enter(t)
		}
		p.act(t, into)
		if t == 0 {
			p.firstDemand, p.lateDemand = p.demand, 0
		} else if t >= p.steps*3/4 || p.demand >= overflow {
			p.lateDemand = max(p.lateDemand, p.demand)
		}
		if into != nil {
			p.recordStates(t, into)
		} else if t >= p.burnIn {
			cost += discount * p.stageCost()
		}
		p.advance(t)
	}
	if into != nil {
		p.recordStates(p.steps, into)
	} else if p.timeline != nil {
		cost += discount * p.finalCost()
	}
	if into != nil && into.Y != nil {
		p.sense(true)
		copy(into.Y[p.steps*len(p.loop.y):], p.loop.y)
	}
	return cost
}

// setStart replaces the random initial states.
func (p *population) setStart() {
	p.x[block.Deviation].Zero()
	own, mean := p.x[block.Deviation].Entries(), p.x[block.Mean].Entries()
	for i, x := range p.start[:p.n] {
		mean[i] = everyLane(x - p.XRef[i])
	}
	for e, x := range p.start {
		agent, i := e/p.n, e%p.n
		own[agent/fastmat.BundleSize*p.n+i][agent%fastmat.BundleSize] = x - p.start[i]
	}
}

// advance moves the states on from step t. Past the run's end there is no noise.
func (p *population) advance(t int) {
	if p.loop != nil {
		p.delayInputs()
	}
	for b := range p.blocks {
		block := &p.blocks[b]
		for first, last := range p.batches(b) {
			x, next := p.x[b].Rows(first, last), p.next[b].Rows(0, last-first)
			if t < p.steps {
				block.noise.draw(next, p.scratch[b], &p.streams[b], p.scales[b], 0)
			} else {
				next.Zero()
			}
			block.AddStep(next, x, p.v[b].Rows(first, last))
			if t%flushPeriod == 0 {
				flush(next)
			}
			x.Copy(next)
		}
	}
	if p.loop != nil {
		p.addLoad(t < p.steps)
	}
	p.centre(p.x)
}

// act sets the inputs of step t. Past the run's end there is no dither or signal.
func (p *population) act(t int, into *Run) {
	dithered, signalled := p.dither != nil && t < p.steps, p.signal != nil && t < p.steps
	for b := range p.v {
		for first, last := range p.batches(b) {
			v := p.v[b].Rows(first, last)
			if dithered {
				p.streams[b].Normal(v, p.dither)
			} else {
				v.Zero()
			}
		}
	}
	if p.loop != nil {
		p.serve(t, dithered, into)
	}
	for b := range p.v {
		for first, last := range p.batches(b) {
			p.v[b].Rows(first, last).AddMul(p.x[b].Rows(first, last), p.kt[b])
		}
	}
	for i, o := range p.offsets {
		floats.AddConst(o, p.v[block.Mean].Entries()[i][:])
	}
	p.demand = 0
	if dithered {
		p.centre(p.v)
	}
	own, mean := p.v[block.Deviation].Entries(), p.v[block.Mean].Entries()
	var signals []float64 // each agent's own
	if signalled && len(p.signal) == p.steps*p.m2 {
		for i, v := range p.signal[t*p.m2:][:p.m2] {
			mean[p.m1+i] = everyLane(v)
		}
	} else if signalled {
		signals = p.signal[t*p.members*p.m2:]
	}
	altered := p.limited || signals != nil || p.loop != nil
	if !altered && into == nil {
		return
	}
	u1, u2 := p.u[:p.m1], p.u[p.m1:]
	for agent := range p.members {
		row, lane := own[agent/fastmat.BundleSize*len(p.u):], agent%fastmat.BundleSize
		for i := range u1 {
			u1[i] = p.URef[i] - row[i][lane] - mean[i][0]
			p.wanted[i] = u1[i]
		}
		switch {
		case p.loop != nil:
			p.takeServed(agent, u1)
			for i, u := range u1 {
				row[i][lane] = p.URef[i] - u - mean[i][0]
			}
		case p.limited && p.Clamp(u1):
			p.clamped++
			for i, u := range u1 {
				if u != p.wanted[i] {
					p.demand = max(p.demand, math.Abs(p.wanted[i]-p.URef[i]))
				}
				row[i][lane] = p.URef[i] - u - mean[i][0]
			}
		}
		for i := range u2 {
			if signals != nil {
				row[p.m1+i][lane] = signals[agent*p.m2+i]
			}
			u2[i] = row[p.m1+i][lane] + mean[p.m1+i][0]
		}
		if into != nil {
			copy(into.U1[(t*p.members+agent)*p.m1:], u1)
			copy(into.U2[(t*p.members+agent)*p.m2:], u2)
		}
	}
	if altered {
		p.centre(p.v)
	}
}

func everyLane(v float64) fastmat.Lanes {
	return fastmat.Lanes{v, v, v, v, v, v, v, v}
}

// centre moves the mean of the agents' deviations into the mean block, and
// clears the lanes that hold no agent. In the mean-field limit that mean is zero.
func (p *population) centre(pair [2]fastmat.Bundle) {
	own, mean := pair[block.Deviation].Entries(), pair[block.Mean].Entries()
	width, used := len(mean), (p.members-1)%fastmat.BundleSize+1
	for j := range mean {
		last := &own[len(own)-width+j]
		clear(last[used:])
		if p.agents == 0 {
			continue
		}
		var sum float64
		for e := j; e < len(own); e += width {
			v := &own[e]
			sum += ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]))
		}
		shift := sum / float64(p.agents)
		for e := j; e < len(own); e += width {
			v := &own[e]
			*v = fastmat.Lanes{v[0] - shift, v[1] - shift, v[2] - shift, v[3] - shift, v[4] - shift, v[5] - shift, v[6] - shift, v[7] - shift}
		}
		clear(last[used:])
		mean[j] = everyLane(mean[j][0] + shift)
	}
}

// stageCost is the agents' mean cost at this step.
func (p *population) stageCost() float64 {
	var costs [2]fastmat.Lanes
	for b := range p.blocks {
		for first, last := range p.batches(b) {
			x, v := p.x[b].Rows(first, last), p.v[b].Rows(first, last)
			qx, rv := p.scratch[b].Rows(0, last-first), p.rv[b].Rows(0, last-first)
			p.blocks[b].AddCost(&costs[b], qx, rv, x, v)
		}
	}
	total := floats.Sum(costs[block.Deviation][:])
	y, z := p.x[block.Deviation].Entries(), p.x[block.Mean].Entries()
	for agent := range len(p.extraQ) / (p.n * p.n) {
		row, lane := y[agent/fastmat.BundleSize*p.n:], agent%fastmat.BundleSize
		for i := range p.n {
			for j, q := range p.extraQ[(agent*p.n+i)*p.n:][:p.n] {
				total += q * (row[i][lane]*row[j][lane] + z[i][0]*z[j][0])
			}
		}
	}
	return total/float64(p.members) + costs[block.Mean][0]
}

func (p *population) reserve(into *Run) {
	into.Steps, into.Agents = p.steps, p.members
	into.X, into.Mean = make([]float64, (p.steps+1)*p.members*p.n), slices.Repeat(p.XRef, p.steps+1)
	into.U1 = make([]float64, p.steps*p.members*p.m1)
	if p.m2 > 0 {
		into.U2 = make([]float64, p.steps*p.members*p.m2)
	}
	if p.loop != nil {
		p.fleet.reserve(into)
	}
}

func (p *population) recordStates(t int, into *Run) {
	y, mean := p.x[block.Deviation].Entries(), into.Mean[t*p.n:][:p.n]
	for i, z := range p.x[block.Mean].Entries() {
		mean[i] += z[0]
	}
	for agent := range p.members {
		row, lane := y[agent/fastmat.BundleSize*p.n:], agent%fastmat.BundleSize
		x := into.X[(t*p.members+agent)*p.n:]
		for i, m := range mean {
			x[i] = m + row[i][lane]
		}
	}
}
