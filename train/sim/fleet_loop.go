package sim

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/variate"
)

// A fleetLoop stands between a population's lanes and its fleet: sensors on the way in, and a delay and a load
// on the way out. It has random numbers of its own, so a seed gives the plant the same noise with it or without.
type fleetLoop struct {
	fleet     *control.Fleet
	sensors   *law.Sensors
	line      *law.DelayLine
	load      *law.Plant // nil without a bias
	biasNoise *law.Noise
	reaction  *law.Plant // player 2's to the last input, or nil

	// Each has a row for each agent. scratch is as wide as the state or player 2's input.
	y, u, dither, bias, scratch []float64
	firstBias                   []float64
	// firstUnread says that the run's first agent to fail did so for want of a reading, before any limit held it.
	firstUnread bool

	streams          variate.Streams
	variates         fastmat.Bundle
	ones             []float64
	uniform          bool
	noisy, noiseless law.Variates
}

// sensorStream is the substream of each lane's seed for the sensors' noise and the bias's.
const sensorStream = firstAgentStream + 1

func newFleetLoop(s *setup) (*fleetLoop, error) {
	const drawn = 256 // entries of a bundle at once
	f, agents := s.fleet, s.members
	fleet, err := control.NewFleet(f.policy, control.FleetOptions{Agents: agents, Allow: control.Allow{Unstable: true, FreeModes: true}})
	if err != nil {
		return nil, err
	}
	l := &fleetLoop{
		fleet: fleet, sensors: law.NewSensors(f.model), line: law.NewDelayLine(f.model, agents), biasNoise: law.NewNoise(f.model.BiasCov),
		y: make([]float64, agents*f.actual.Sensors), u: make([]float64, agents*s.m1), bias: make([]float64, agents*f.actual.Biases),
		scratch: make([]float64, agents*max(s.n, s.m2)), firstBias: f.bias,
		variates: fastmat.NewBundle(drawn, 1), ones: slices.Repeat([]float64{1}, drawn), uniform: f.uniform,
	}
	l.noisy, l.noiseless = l.draw, func(dst []float64) { clear(dst) }
	if s.dither != nil {
		l.dither = make([]float64, len(l.u))
	}
	if f.bias != nil || l.biasNoise != nil {
		l.load = law.NewPlant(agents, f.model.Bias)
	}
	if own := f.lastInput[block.Deviation]; own != nil {
		var bar mat.Dense
		bar.Sub(f.lastInput[block.Mean], own)
		l.reaction = law.NewPlant(agents, law.Term{M: own, Bar: &bar, Rest: s.URef})
	}
	return l, nil
}

func (l *fleetLoop) reset(seeds *[fastmat.BundleSize]uint64) {
	l.fleet.Reset()
	l.line.Reset()
	l.streams.Seed(seeds, sensorStream)
	clear(l.bias)
	law.AddToRows(l.bias, l.firstBias)
	l.firstUnread = false
}

func (l *fleetLoop) draw(dst []float64) {
	for part := range slices.Chunk(dst, len(l.ones)*fastmat.BundleSize) {
		variates := l.variates.Rows(0, (len(part)+fastmat.BundleSize-1)/fastmat.BundleSize)
		if l.uniform {
			l.streams.Uniform(variates, l.ones)
		} else {
			l.streams.Normal(variates, l.ones)
		}
		entries := variates.Entries()
		for e := range entries {
			copy(part[e*fastmat.BundleSize:], entries[e][:])
		}
	}
}

// gather sets a row of dst for each agent, to the first entries of its deviation plus the mean's.
func (p *population) gather(dst []float64, pair [2]fastmat.Bundle) {
	own, mean, width := pair[block.Deviation].Entries(), pair[block.Mean].Entries(), len(dst)/p.members
	for agent := range p.members {
		row, lane := own[agent/fastmat.BundleSize*len(mean):], agent%fastmat.BundleSize
		for i := range width {
			dst[agent*width+i] = row[i][lane] + mean[i][0]
		}
	}
}

// addRows adds a row to each agent's lane, from the entry first on.
func (p *population) addRows(to fastmat.Bundle, first int, rows []float64) {
	_, stride := to.Dims()
	own, width := to.Entries(), len(rows)/p.members
	for agent := range p.members {
		row, lane := own[agent/fastmat.BundleSize*stride+first:], agent%fastmat.BundleSize
		for i, v := range rows[agent*width:][:width] {
			row[i][lane] += v
		}
	}
}

// sense sets the readings.
func (p *population) sense(noisy bool) {
	l, draw := p.loop, p.loop.noiseless
	if noisy {
		draw = l.noisy
	}
	errors := l.scratch[:p.members*p.n]
	p.gather(errors, p.x)
	l.sensors.Measure(l.y, errors, draw)
}

// serve has the fleet answer the readings of step t, and sends its inputs with the dither that the lanes hold.
// It adds to the lanes what player 2 makes of the last input.
func (p *population) serve(t int, dithered bool, into *Run) {
	l := p.loop
	p.sense(t < p.steps)
	_ = l.fleet.Step(l.u, control.Reading{Y: l.y}) // only wrong sizes are an error
	if into != nil {
		l.record(t, into)
	}
	if dithered {
		p.gather(l.dither, p.v)
		floats.Sub(l.u, l.dither)
		for agent := range p.members {
			p.Clamp(l.u[agent*p.m1:][:p.m1])
		}
		_ = l.fleet.Sent(l.u) // a run whose dither overflows is found to diverge
	}
	l.line.Send(l.u)
	if rows := l.scratch[:p.members*p.m2]; l.reaction != nil {
		l.reaction.Step(rows, l.line.Last())
		p.addRows(p.v[block.Deviation], p.m1, rows)
	}
}

// takeServed sets u to what the fleet sent an agent. A fleet does not say what it wanted, so feedback
// from the exact state stands in for the demand, wherever the loop is not the linear one.
func (p *population) takeServed(agent int, u []float64) {
	l := p.loop
	copy(u, l.u[agent*p.m1:])
	status, clamped := l.fleet.Status()[agent], false
	unread := status == control.Coasting || status == control.Failsafe
	watched := unread || p.fleet.tooLongForPoles()
	for i, v := range u {
		// Without a dither, an input that is OK has reached a limit of its own accord.
		held := (v == p.fleet.law.Low[i] || v == p.fleet.law.High[i]) && status != control.Failsafe && (status != control.OK || l.dither != nil)
		if held || watched {
			p.demand = max(p.demand, math.Abs(p.wanted[i]-p.URef[i]))
		}
		clamped = clamped || held
	}
	if clamped {
		p.clamped++
	}
	l.firstUnread = l.firstUnread || unread && p.clamped == 0
}

// delayInputs replaces player 1's inputs, which the step has been charged for, by those that act.
func (p *population) delayInputs() {
	if l := p.loop; p.fleet.actual.Delay() > 0 {
		floats.Sub(l.u, l.line.Acting) // the lanes hold −u
		p.addRows(p.v[block.Deviation], 0, l.u)
		p.centre(p.v)
	}
}

// addLoad pushes the states by the bias, which then walks if it may.
func (p *population) addLoad(walks bool) {
	l := p.loop
	if l.load == nil {
		return
	}
	push := l.scratch[:p.members*p.n]
	l.load.Step(push, l.bias)
	p.addRows(p.x[block.Deviation], 0, push)
	if walks {
		l.biasNoise.Add(l.bias, l.noisy)
	}
}

func (l *fleetLoop) record(t int, into *Run) {
	if into.Y != nil {
		copy(into.Y[t*len(l.y):], l.y)
	}
	copy(into.Bias[t*len(l.bias):], l.bias)
	copy(into.Status[t*into.Agents:], l.fleet.Status())
	rows := into.Steps * into.Agents
	for agent := 0; into.XHat != nil && agent < into.Agents; agent++ {
		x, bias := l.fleet.Estimate(agent)
		for _, part := range [...][2][]float64{{into.XHat, x}, {into.BiasHat, bias}} {
			width := len(part[0]) / rows
			row := part[0][(t*into.Agents+agent)*width:][:width]
			copy(row, part[1])
			if x == nil {
				floats.AddConst(math.NaN(), row)
			}
		}
	}
}
