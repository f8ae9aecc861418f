package sim

import (
	"context"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/variate"
	"github.com/mflq/mflq/train/game"
)

// play is a policy in a scenario: what all of its runs share.
type play struct {
	*Linear
	control.Setpoint
	gains         [2]block.Gains
	kt            [2]fastmat.Bundle // [K1; K2]ᵀ and [L1; L2]ᵀ
	scales        [2][]float64      // of the noise, for a batch of rows
	initScales    [2][]float64
	gamma         float64
	steps, burnIn int
	limited       bool
	signal        []float64
	dither        []float64 // the scales of a batch's joined inputs, or nil
	members       int       // agents simulated: one in the mean-field limit
}

func newPlay(s *Linear, g *game.Game, gains [2]block.Gains, setpoint control.Setpoint, sc Scenario, limited bool) *play {
	p := &play{Linear: s, Setpoint: setpoint, gains: gains, gamma: g.Gamma(), steps: sc.Steps, limited: limited, signal: sc.Signal, members: max(s.agents, 1)}
	if g.PerStep() {
		p.burnIn = sc.Steps / 2
	}
	if p.XRef == nil {
		p.XRef = make([]float64, s.n)
	}
	if p.URef == nil {
		p.URef = make([]float64, s.m1)
	}
	if sc.Dither > 0 {
		p.dither = slices.Repeat(append(slices.Repeat([]float64{sc.Dither}, s.m1), make([]float64, s.m2)...), p.batch(block.Deviation))
	}
	for b, blk := range s.blocks {
		k := mat.NewDense(s.m1+s.m2, s.n, nil)
		for i := range s.m1 {
			k.SetRow(i, gains[b][block.Player1].Row(i))
		}
		for i := range s.m2 {
			k.SetRow(s.m1+i, gains[b][block.Player2].Row(i))
		}
		p.kt[b] = fastmat.Repeat(k.T())
		p.scales[b], p.initScales[b] = blk.noise.scales(p.batch(b), 1), blk.init.scales(p.batch(b), 1)
	}
	return p
}

// rows is how many rows of a bundle a block's state takes.
func (p *play) rows(b int) int {
	if b == block.Mean {
		return 1
	}
	return (p.members + fastmat.BundleSize - 1) / fastmat.BundleSize
}

// batchRows is the most rows that are stepped at once, which bounds the scratch
// space. It is even, so that batches draw the same variates as a whole would.
const batchRows = 64

func (p *play) batch(b int) int { return min(p.rows(b), batchRows) }

// batches yields the first and last row of each of a block's batches.
func (p *play) batches(b int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for first, rows := 0, p.rows(b); first < rows; first += batchRows {
			if !yield(first, min(first+batchRows, rows)) {
				return
			}
		}
	}
}

// crowd steps one population through time, an agent a lane. Unlike a roller it
// has every agent's input at every step, to clamp, replace or record.
//
// Each array is by block: the agents' deviations, and the mean in every lane.
type crowd struct {
	*play
	streams           [2]variate.Streams
	x, v              [2]fastmat.Bundle // states, and joined inputs (−u1, u2)
	next, scratch, rv [2]fastmat.Bundle // for one batch
	u, wanted         []float64         // one agent's inputs, and player 1's before the limits
	demand            float64           // the largest |u1 − u_ref| that a limit refused at this step
	// The demand at the first step, and its peak over the run's last quarter or as it overflows.
	firstDemand, lateDemand float64
}

func newCrowd(p *play) *crowd {
	c := &crowd{play: p, u: make([]float64, p.m1+p.m2), wanted: make([]float64, p.m1)}
	for b := range c.x {
		rows, batch := p.rows(b), p.batch(b)
		c.x[b], c.next[b], c.scratch[b] = fastmat.NewBundle(rows, p.n), fastmat.NewBundle(batch, p.n), fastmat.NewBundle(batch, p.n)
		c.v[b], c.rv[b] = fastmat.NewBundle(rows, len(c.u)), fastmat.NewBundle(batch, len(c.u))
	}
	return c
}

// run returns the cost of one run, and records it in into, unless that is nil.
func (c *crowd) run(ctx context.Context, seed uint64, into *Run) (cost float64) {
	var own, common [fastmat.BundleSize]uint64
	for lane := range own {
		own[lane], common[lane] = variate.Split(seed, uint64(lane)), seed
	}
	c.streams[block.Deviation].Seed(&own, firstAgentStream)
	c.streams[block.Mean].Seed(&common, fastmat.BundleSize)
	for b, blk := range c.blocks {
		for first, last := range c.batches(b) {
			blk.init.draw(c.x[b].Rows(first, last), c.scratch[b], &c.streams[b], c.initScales[b], 0)
		}
	}
	c.x[block.Mean].AddScaled(1, c.initMean)
	c.centre(c.x)
	if into != nil {
		c.reserve(into)
	}

	for t, discount := 0, 1.0; t < c.steps && ctx.Err() == nil; t, discount = t+1, discount*c.gamma {
		c.act(t, into)
		if t == 0 {
			c.firstDemand, c.lateDemand = c.demand, 0
		} else if t >= c.steps*3/4 || c.demand >= largest {
			c.lateDemand = max(c.lateDemand, c.demand)
		}
		if into != nil {
			c.recordStates(t, into)
		} else if t >= c.burnIn {
			cost += discount * c.stageCost()
		}
		c.advance(t)
	}
	if into != nil {
		c.recordStates(c.steps, into)
	}
	return cost
}

// advance moves the states on from step t. Past the run's end there is no noise.
func (c *crowd) advance(t int) {
	for b := range c.blocks {
		block := &c.blocks[b]
		for first, last := range c.batches(b) {
			x, next := c.x[b].Rows(first, last), c.next[b].Rows(0, last-first)
			if t < c.steps {
				block.noise.draw(next, c.scratch[b], &c.streams[b], c.scales[b], 0)
			} else {
				next.Zero()
			}
			next.AddMul(x, block.at)
			next.AddMul(c.v[b].Rows(first, last), block.bt)
			if t%flushPeriod == 0 {
				flush(next)
			}
			x.Copy(next)
		}
	}
	c.centre(c.x)
}

// act sets the inputs of step t. Past the run's end there is no dither or signal.
func (c *crowd) act(t int, into *Run) {
	dithered, signalled := c.dither != nil && t < c.steps, c.signal != nil && t < c.steps
	for b := range c.v {
		for first, last := range c.batches(b) {
			v := c.v[b].Rows(first, last)
			if dithered {
				c.streams[b].Normal(v, c.dither)
			} else {
				v.Zero()
			}
			v.AddMul(c.x[b].Rows(first, last), c.kt[b])
		}
	}
	c.demand = 0
	if dithered {
		c.centre(c.v)
	}
	own, mean := c.v[block.Deviation].Entries(), c.v[block.Mean].Entries()
	var signals []float64 // each agent's own
	if signalled && len(c.signal) == c.steps*c.m2 {
		for i, v := range c.signal[t*c.m2:][:c.m2] {
			mean[c.m1+i] = everyLane(v)
		}
	} else if signalled {
		signals = c.signal[t*c.members*c.m2:]
	}
	altered := c.limited || signals != nil
	if !altered && into == nil {
		return
	}
	u1, u2 := c.u[:c.m1], c.u[c.m1:]
	for agent := range c.members {
		row, lane := own[agent/fastmat.BundleSize*len(c.u):], agent%fastmat.BundleSize
		for i := range u1 {
			u1[i] = c.URef[i] - row[i][lane] - mean[i][0]
			c.wanted[i] = u1[i]
		}
		if c.limited && c.Clamp(u1) {
			for i, u := range u1 {
				if u != c.wanted[i] {
					c.demand = max(c.demand, math.Abs(c.wanted[i]-c.URef[i]))
				}
				row[i][lane] = c.URef[i] - u - mean[i][0]
			}
		}
		for i := range u2 {
			if signals != nil {
				row[c.m1+i][lane] = signals[agent*c.m2+i]
			}
			u2[i] = row[c.m1+i][lane] + mean[c.m1+i][0]
		}
		if into != nil {
			copy(into.U1[(t*c.members+agent)*c.m1:], u1)
			copy(into.U2[(t*c.members+agent)*c.m2:], u2)
		}
	}
	if altered {
		c.centre(c.v)
	}
}

func everyLane(v float64) fastmat.Lanes {
	return fastmat.Lanes{v, v, v, v, v, v, v, v}
}

// centre moves the mean of the agents' deviations into the mean block, and
// clears the lanes that hold no agent. In the mean-field limit that mean is zero.
func (c *crowd) centre(pair [2]fastmat.Bundle) {
	own, mean := pair[block.Deviation].Entries(), pair[block.Mean].Entries()
	width, used := len(mean), (c.members-1)%fastmat.BundleSize+1
	for j := range mean {
		last := &own[len(own)-width+j]
		clear(last[used:])
		if c.agents == 0 {
			continue
		}
		var sum float64
		for e := j; e < len(own); e += width {
			v := &own[e]
			sum += ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]))
		}
		shift := sum / float64(c.agents)
		for e := j; e < len(own); e += width {
			v := &own[e]
			*v = fastmat.Lanes{v[0] - shift, v[1] - shift, v[2] - shift, v[3] - shift, v[4] - shift, v[5] - shift, v[6] - shift, v[7] - shift}
		}
		clear(last[used:])
		mean[j] = everyLane(mean[j][0] + shift)
	}
}

// stageCost is the agents' mean cost at this step.
func (c *crowd) stageCost() float64 {
	var costs [2]fastmat.Lanes
	for b := range c.blocks {
		for first, last := range c.batches(b) {
			x, v := c.x[b].Rows(first, last), c.v[b].Rows(first, last)
			qx, rv := c.scratch[b].Rows(0, last-first), c.rv[b].Rows(0, last-first)
			qx.Zero()
			qx.AddMul(x, c.blocks[b].q)
			rv.Zero()
			rv.AddMul(v, c.blocks[b].r)
			states, inputs := qx.Dot(x), rv.Dot(v)
			floats.Add(costs[b][:], states[:])
			floats.Add(costs[b][:], inputs[:])
		}
	}
	total := floats.Sum(costs[block.Deviation][:])
	y, z := c.x[block.Deviation].Entries(), c.x[block.Mean].Entries()
	for agent := range len(c.extraQ) / (c.n * c.n) {
		row, lane := y[agent/fastmat.BundleSize*c.n:], agent%fastmat.BundleSize
		for i := range c.n {
			for j, q := range c.extraQ[(agent*c.n+i)*c.n:][:c.n] {
				total += q * (row[i][lane]*row[j][lane] + z[i][0]*z[j][0])
			}
		}
	}
	return total/float64(c.members) + costs[block.Mean][0]
}

func (c *crowd) reserve(into *Run) {
	into.Steps, into.Agents = c.steps, c.members
	into.X, into.Mean = make([]float64, (c.steps+1)*c.members*c.n), slices.Repeat(c.XRef, c.steps+1)
	into.U1 = make([]float64, c.steps*c.members*c.m1)
	if c.m2 > 0 {
		into.U2 = make([]float64, c.steps*c.members*c.m2)
	}
}

func (c *crowd) recordStates(t int, into *Run) {
	y, mean := c.x[block.Deviation].Entries(), into.Mean[t*c.n:][:c.n]
	for i, z := range c.x[block.Mean].Entries() {
		mean[i] += z[0]
	}
	for agent := range c.members {
		row, lane := y[agent/fastmat.BundleSize*c.n:], agent%fastmat.BundleSize
		x := into.X[(t*c.members+agent)*c.n:]
		for i, m := range mean {
			x[i] = m + row[i][lane]
		}
	}
}
