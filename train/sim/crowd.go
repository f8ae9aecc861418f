package sim

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/train/game"
)

// play is a policy in a scenario: what all of its runs share.
type play struct {
	*Linear
	control.Setpoint
	gains         [2]game.Gains
	kt            [2]fastmat.Bundle // [K1; K2]ᵀ and [L1; L2]ᵀ
	scales        [2][]float64      // of the noise, for all agents of one step
	initScales    [2][]float64
	gamma         float64
	steps, burnIn int
	limited       bool
	signal        []float64
	dither        []float64 // the scales of all agents' joined inputs, or nil
	members       int       // agents simulated: one in the mean-field limit
}

func newPlay(s *Linear, g *game.Game, gains [2]game.Gains, setpoint control.Setpoint, sc Scenario, limited bool) *play {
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
		p.dither = slices.Repeat(append(slices.Repeat([]float64{sc.Dither}, s.m1), make([]float64, s.m2)...), p.rows(game.Deviation))
	}
	for b, block := range s.blocks {
		k := mat.NewDense(s.m1+s.m2, s.n, nil)
		for i := range s.m1 {
			k.SetRow(i, gains[b][game.Player1].Row(i))
		}
		for i := range s.m2 {
			k.SetRow(s.m1+i, gains[b][game.Player2].Row(i))
		}
		p.kt[b] = fastmat.Repeat(k.T())
		p.scales[b], p.initScales[b] = block.noise.scales(p.rows(b), 1), block.init.scales(p.rows(b), 1)
	}
	return p
}

// rows is how many rows of a bundle a block's state takes.
func (p *play) rows(b int) int {
	if b == game.Mean {
		return 1
	}
	return (p.members + fastmat.BundleSize - 1) / fastmat.BundleSize
}

// crowd steps one population through time, an agent a lane. Unlike a roller it
// has every agent's input at every step, to clamp, replace or record.
//
// Each array is by block: the agents' deviations, and the mean in every lane.
type crowd struct {
	*play
	streams           [2]fastmat.Streams
	x, v              [2]fastmat.Bundle // states, and joined inputs (−u1, u2)
	next, scratch, rv [2]fastmat.Bundle
	u                 []float64 // one agent's inputs
}

func newCrowd(p *play) *crowd {
	c := &crowd{play: p, u: make([]float64, p.m1+p.m2)}
	for b := range c.x {
		rows := p.rows(b)
		c.x[b], c.next[b], c.scratch[b] = fastmat.NewBundle(rows, p.n), fastmat.NewBundle(rows, p.n), fastmat.NewBundle(rows, p.n)
		c.v[b], c.rv[b] = fastmat.NewBundle(rows, len(c.u)), fastmat.NewBundle(rows, len(c.u))
	}
	return c
}

// run returns the cost of one run, and records it in into, unless that is nil.
func (c *crowd) run(ctx context.Context, seed uint64, into *Run) (cost float64) {
	var own, common [fastmat.BundleSize]uint64
	for lane := range own {
		own[lane], common[lane] = fastmat.Split(seed, uint64(lane)), seed
	}
	c.streams[game.Deviation].Seed(&own, firstAgentStream)
	c.streams[game.Mean].Seed(&common, fastmat.BundleSize)
	for b, block := range c.blocks {
		block.init.draw(c.x[b], c.scratch[b], &c.streams[b], c.initScales[b], 0)
	}
	c.x[game.Mean].AddScaled(1, c.initMean)
	c.centre(c.x)
	if into != nil {
		c.reserve(into)
	}

	for t, discount := 0, 1.0; t < c.steps && ctx.Err() == nil; t, discount = t+1, discount*c.gamma {
		c.act(t, into)
		if into != nil {
			c.recordStates(t, into)
		} else if t >= c.burnIn {
			cost += discount * c.stageCost()
		}
		for b, block := range c.blocks {
			block.noise.draw(c.next[b], c.scratch[b], &c.streams[b], c.scales[b], 0)
			c.next[b].AddMul(c.x[b], block.at)
			c.next[b].AddMul(c.v[b], block.bt)
			if t%flushPeriod == 0 {
				flush(c.next[b])
			}
		}
		c.x, c.next = c.next, c.x
		c.centre(c.x)
	}
	if into != nil {
		c.recordStates(c.steps, into)
	}
	return cost
}

// act sets the inputs of step t.
func (c *crowd) act(t int, into *Run) {
	for b := range c.v {
		if c.dither != nil {
			c.streams[b].Normal(c.v[b], c.dither)
		} else {
			c.v[b].Zero()
		}
		c.v[b].AddMul(c.x[b], c.kt[b])
	}
	if c.dither != nil {
		c.centre(c.v)
	}
	own, mean := c.v[game.Deviation].Entries(), c.v[game.Mean].Entries()
	var signals []float64 // each agent's own
	if len(c.signal) == c.steps*c.m2 {
		for i, v := range c.signal[t*c.m2:][:c.m2] {
			mean[c.m1+i] = everyLane(v)
		}
	} else if c.signal != nil {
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
		}
		if c.limited {
			c.Clamp(u1)
			for i, u := range u1 {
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
	own, mean := pair[game.Deviation].Entries(), pair[game.Mean].Entries()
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
	for b, block := range c.blocks {
		c.scratch[b].Zero()
		c.scratch[b].AddMul(c.x[b], block.q)
		c.rv[b].Zero()
		c.rv[b].AddMul(c.v[b], block.r)
		states, inputs := c.scratch[b].Dot(c.x[b]), c.rv[b].Dot(c.v[b])
		floats.AddTo(costs[b][:], states[:], inputs[:])
	}
	total := floats.Sum(costs[game.Deviation][:])
	y, z := c.x[game.Deviation].Entries(), c.x[game.Mean].Entries()
	for agent := range len(c.extraQ) / (c.n * c.n) {
		row, lane := y[agent/fastmat.BundleSize*c.n:], agent%fastmat.BundleSize
		for i := range c.n {
			for j, q := range c.extraQ[(agent*c.n+i)*c.n:][:c.n] {
				total += q * (row[i][lane]*row[j][lane] + z[i][0]*z[j][0])
			}
		}
	}
	return total/float64(c.members) + costs[game.Mean][0]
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
	y, mean := c.x[game.Deviation].Entries(), into.Mean[t*c.n:][:c.n]
	for i, z := range c.x[game.Mean].Entries() {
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
