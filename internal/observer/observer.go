package observer

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// Knowledge is what an agent's estimate rests on.
type Knowledge uint8

const (
	// Measured means that this step's reading corrected it, or started it.
	Measured Knowledge = iota
	// Coasting means that it is a prediction alone.
	Coasting
	// Lost means that there is no estimate.
	Lost
)

// Rules say which readings count, and for how long an agent does without.
type Rules struct {
	// Limit bounds each sensor's reading, and Gate its innovation.
	Limit, Gate []float64
	// Coast is the most steps on prediction alone.
	Coast int
	// Safe is the safe output, which an agent is taken to have had before it joined.
	Safe []float64
}

// An Observer holds a row of memory for each agent. It allocates only when it is made.
//
// A step is Advance, Reorder if the rows have changed, Correct, Aim and Commit.
type Observer struct {
	Sizes
	Rules
	model                 Model
	advance, correct, aim *Affine
	sensing, inverse      *mat.Dense // H, and C's pseudo-inverse
	biasInverse           *mat.Dense

	agents     int
	now, spare memory
	// outside marks the agents that are left out of the means.
	outside           []bool
	innovations, aims []float64
	// mean is w̄. If given, its state came from the caller, and its inputs are what the mean's law would have sent.
	mean  []float64
	given bool
	row   []float64 // scratch, as long as any row
}

// memory has a row for each agent.
type memory struct {
	estimates, sent []float64
	knowledge       []Knowledge
	missed          []int // steps since the last good reading
}

// New returns an observer for up to capacity agents.
func New(m Model, rules Rules, capacity int) *Observer {
	s, rest := m.Sizes(), m.Rest()
	rows := func() memory {
		return memory{make([]float64, capacity*s.Estimated()), make([]float64, capacity*s.Remembered()), make([]Knowledge, capacity), make([]int, capacity)}
	}
	o := &Observer{
		Sizes: s, Rules: rules, model: m, sensing: m.Sensing(), now: rows(), spare: rows(), outside: make([]bool, capacity),
		advance:     NewAffine(m.Advance(0), m.Advance(1), rest, rest[:s.Estimated()]),
		aim:         NewAffine(m.Aim(0), m.Aim(1), rest, m.RestAim()),
		innovations: make([]float64, capacity*s.Sensors), aims: make([]float64, capacity*s.Aimed()),
		mean: rest, row: make([]float64, len(rest)+s.Sensors),
	}
	if m.Blocks[0].Gain != nil {
		o.correct = NewAffine(m.Blocks[0].Gain, m.Blocks[1].Gain, nil, nil)
	}
	if m.C != nil {
		o.inverse = dense.PseudoInverse(m.C)
	}
	if s.Biases > 0 {
		o.biasInverse = dense.PseudoInverse(m.Blocks[0].Bias)
	}
	return o
}

// Footprint is the bytes that an observer keeps for each agent.
func (s Sizes) Footprint() int {
	return 8 * (2*(s.Estimated()+s.Remembered()+2) + s.Sensors + s.Aimed())
}

func row[T any](rows []T, i, width int) []T { return rows[i*width:][:width] }

// Estimate returns an agent's [x; b]. It has no meaning for one that is lost.
func (o *Observer) Estimate(agent int) []float64 { return row(o.now.estimates, agent, o.Estimated()) }

func (o *Observer) sent(agent int) []float64 { return row(o.now.sent, agent, o.Remembered()) }

// Knowledge returns each agent's.
func (o *Observer) Knowledge() []Knowledge { return o.now.knowledge[:o.agents] }

// CanCoast reports whether an agent would still have an estimate after one more step without a reading.
func (o *Observer) CanCoast(agent int) bool {
	return o.now.knowledge[agent] != Lost && o.now.missed[agent] < o.Coast && floats.Norm(o.Estimate(agent), 1) <= check.MaxEntry
}

// Reset forgets every agent.
func (o *Observer) Reset() { o.agents, o.given = 0, false }

// Advance moves the estimates on by a step, under the inputs that are due.
func (o *Observer) Advance() {
	if o.advance.Shared != nil && !o.given {
		o.average()
	}
	o.advance.about(o.mean)
	for i := range o.agents {
		o.advance.apply(row(o.spare.estimates, i, o.Estimated()), o.Estimate(i), o.sent(i))
	}
	o.now.estimates, o.spare.estimates = o.spare.estimates, o.now.estimates
}

// Reorder gives each row the memory of the row that from names, or none if that is negative.
func (o *Observer) Reorder(from []int) {
	old := o.now
	o.now, o.spare, o.agents = o.spare, old, len(from)
	for i, source := range from {
		if source < 0 {
			o.now.knowledge[i], o.now.missed[i] = Lost, 0
			fill(o.sent(i), o.Safe)
			continue
		}
		copy(o.Estimate(i), row(old.estimates, source, o.Estimated()))
		copy(o.sent(i), row(old.sent, source, o.Remembered()))
		o.now.knowledge[i], o.now.missed[i] = old.knowledge[source], old.missed[source]
	}
	clear(o.outside)
}

// fill repeats a pattern all along dst.
func fill(dst, pattern []float64) {
	for at := 0; at < len(dst); at += len(pattern) {
		copy(dst[at:], pattern)
	}
}

// Within reports whether no entry of v is NaN, or larger in magnitude than its bound.
func Within(v, bounds []float64) bool {
	for j, entry := range v {
		if !(math.Abs(entry) <= bounds[j]) {
			return false
		}
	}
	return true
}

// Correct takes a row of readings for each agent, and reports whether all are Measured. An
// agent that starts takes what its sensors do not show from xRef, which is one row or a row each.
func (o *Observer) Correct(y, xRef []float64) (allMeasured bool) {
	allMeasured = true
	meanInnovation, heard := o.row[:o.Sensors], 0
	clear(meanInnovation)
	for i := range o.agents {
		reading, innovation := row(y, i, o.Sensors), row(o.innovations, i, o.Sensors)
		copy(innovation, reading)
		addProduct(innovation, -1, o.sensing, 0, o.Estimate(i))
		readable, followed := Within(reading, o.Limit), o.now.knowledge[i] != Lost
		switch {
		case readable && followed && Within(innovation, o.Gate):
			o.now.knowledge[i], o.now.missed[i] = Measured, 0
			if !o.outside[i] {
				floats.Add(meanInnovation, innovation)
				heard++
			}
			continue
		case o.CanCoast(i):
			o.now.knowledge[i] = Coasting
			o.now.missed[i]++
		case readable:
			o.start(i, reading, row(xRef, i%(len(xRef)/o.States), o.States))
		default:
			o.now.knowledge[i] = Lost
			clear(o.Estimate(i))
		}
		allMeasured = allMeasured && o.now.knowledge[i] == Measured
		innovation[0] = math.NaN() // there is nothing to correct
	}
	if o.correct != nil {
		if heard == 0 || o.given {
			clear(meanInnovation)
		}
		floats.Scale(1/float64(max(heard, 1)), meanInnovation)
		o.correct.about(meanInnovation)
	}
	for i := range o.agents {
		switch innovation, change := row(o.innovations, i, o.Sensors), o.row[:o.Estimated()]; {
		case math.IsNaN(innovation[0]):
		case o.correct == nil:
			copy(o.Estimate(i), row(y, i, o.Sensors))
		default:
			o.correct.apply(change, innovation, nil)
			floats.Add(o.Estimate(i), change)
		}
	}
	return allMeasured
}

// start sets x = xRef + C⁺(y − C·xRef), with no bias.
func (o *Observer) start(agent int, reading, xRef []float64) {
	o.now.knowledge[agent], o.now.missed[agent] = Measured, 0
	estimate := o.Estimate(agent)
	clear(estimate)
	if o.inverse == nil {
		copy(estimate, reading)
		return
	}
	if !(floats.Norm(xRef, 1) <= check.MaxEntry) {
		xRef = o.model.XRest
	}
	copy(estimate, xRef)
	unexplained := row(o.innovations, agent, o.Sensors)
	copy(unexplained, reading)
	addProduct(unexplained, -1, o.sensing, 0, estimate)
	addProduct(estimate[:o.States], 1, o.inverse, 0, unexplained)
}

// LeaveOut says whether an agent is left out of the means, from the next Aim until the one after.
func (o *Observer) LeaveOut(agent int, out bool) { o.outside[agent] = out }

// IncludeAll undoes every LeaveOut.
func (o *Observer) IncludeAll() { clear(o.outside[:o.agents]) }

// average sets w̄ from the agents that have an estimate and are not left out. Without any it stays.
func (o *Observer) average() {
	o.averageInto(o.mean[:o.Estimated()], o.now.estimates)
	o.averageInto(o.mean[o.Estimated():], o.now.sent)
}

func (o *Observer) averageInto(mean, rows []float64) {
	count := 0.0
	for i := range o.agents {
		if o.outside[i] || o.now.knowledge[i] == Lost {
			continue
		}
		count++
		for j, v := range row(rows, i, len(mean)) {
			if count == 1 {
				mean[j] = v
			}
			mean[j] += (v - mean[j]) / count
		}
	}
}

// Aim returns a row for each agent: its fed-back state, at the step when the next input will act, less
// the target under its bias; and then the target's input. The slice is o's own.
//
// xbar, unless it is nil, is the present mean of a wider population. Its aim is then written to
// meanAim, on the guess that its bias is that of these agents.
func (o *Observer) Aim(xbar, meanAim []float64) []float64 {
	switch {
	case xbar != nil && o.given:
		o.averageInto(o.mean[:o.Estimated()], o.now.estimates)
	case xbar != nil || o.aim.Shared != nil:
		o.average()
	}
	o.given = xbar != nil
	copy(o.mean, xbar)
	if o.Biases == 0 && o.Delay() == 0 {
		copy(meanAim, xbar)
		return o.now.estimates[:o.agents*o.States]
	}
	o.aim.about(o.mean)
	for i := range o.agents {
		o.aim.apply(row(o.aims, i, o.Aimed()), o.Estimate(i), o.sent(i))
	}
	if o.given {
		o.aim.apply(meanAim[:o.Aimed()], o.mean, nil)
	}
	return o.aims[:o.agents*o.Aimed()]
}

// Delay is in steps.
func (s Sizes) Delay() float64 { return float64(s.Whole) + s.Fraction }

// Commit remembers a row of inputs for each agent, and the mean's if Aim was given one.
func (o *Observer) Commit(u, meanInput []float64) {
	for i := range o.agents {
		push(o.sent(i), row(u, i, o.Inputs))
	}
	if o.given {
		push(o.mean[o.Estimated():], meanInput)
	}
}

func push(history, newest []float64) {
	copy(history[len(newest):], history)
	copy(history, newest)
}

// Amend replaces the inputs of the last Commit.
func (o *Observer) Amend(u []float64) {
	for i := range o.agents {
		copy(o.sent(i), row(u, i, o.Inputs))
	}
}

// Hold lets a step pass without a reading, in which each agent's last input is sent again.
func (o *Observer) Hold() {
	o.Advance()
	for i := range o.agents {
		push(o.sent(i), o.sent(i)[:o.Inputs])
		if o.CanCoast(i) {
			o.now.knowledge[i] = Coasting
			o.now.missed[i]++
		} else {
			o.now.knowledge[i] = Lost
		}
	}
	push(o.mean[o.Estimated():], o.mean[o.Estimated():][:o.Inputs])
}

// Adopt takes over the agents of an observer with the same states and inputs. Each bias is set so
// that the new model expects of the next step what the old one did, as nearly as a bias can.
func (o *Observer) Adopt(old *Observer) {
	o.agents, o.given = old.agents, false
	copy(o.outside, old.outside)
	copy(o.now.knowledge, old.Knowledge())
	copy(o.now.missed, old.now.missed[:old.agents])
	for i := range o.agents {
		clear(o.Estimate(i))
		copy(o.Estimate(i), old.Estimate(i)[:o.States])
		fill(o.sent(i), old.sent(i)[old.Remembered()-o.Inputs:])
		copy(o.sent(i), old.sent(i))
	}
	if o.Biases == 0 {
		return
	}
	for _, each := range [...]*Observer{o, old} {
		each.average()
		each.advance.about(each.mean)
	}
	for i := range o.agents {
		expected, unbiased := old.row[:old.Estimated()], o.row[:o.Estimated()]
		old.advance.apply(expected, old.Estimate(i), old.sent(i))
		o.advance.apply(unbiased, o.Estimate(i), o.sent(i))
		floats.Sub(expected[:o.States], unbiased[:o.States])
		addProduct(o.Estimate(i)[o.States:], 1, o.biasInverse, 0, expected[:o.States])
	}
}
