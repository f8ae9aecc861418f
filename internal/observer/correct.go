package observer

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd"
)

// A corrector is the part of an observer that takes readings in.
type corrector struct {
	// open holds whatever inputs were sent, and predictor is the one for this correction.
	open      predictor
	predictor *predictor
	// gain is M, or without a filter takes a reading for the state. barredGain is M − M̄, or nil.
	gain, barredGain *law.Map
	// direct is C⁺, which moves the state by the part of an innovation that the gain is spared.
	direct *law.Map
	// gates and limits pass only good readings, though not all of them. limits is nil if the gates imply it.
	gates, limits, none *law.Limits
	// These are from [Model.Settling], and count corrections.
	wideGate                          []float64
	corrections, settling, resettling int64
	// batch is how many agents are taken at once.
	batch         int
	innovations   []float64
	ofInnovations *law.Averager
	// uncorrected lists the batch's agents that have no innovation to use, and heard marks the others.
	uncorrected []int
	heard       []bool
	// total is the sum of the estimates, in sum or the filter's own room. It is nil unless the last step corrected every agent.
	total, sum []float64
}

// batchEntries keeps a batch's estimates, predictions and innovations in the first-level cache.
const batchEntries = 1024

// gatePerClip puts the clip at 10 standard deviations, which no sound sensor's noise reaches, for a gate of 1,000.
const gatePerClip = 100

// gainAndGates returns M in o's coordinates, and gates that are finite.
func (o *Observer) gainAndGates() (gain *mat.Dense, gates []float64) {
	gain, gates = o.To, slices.Clone(o.Gate)
	if deviation := o.model.Blocks[0].Gain; deviation != nil {
		gain = dense.Product(o.To, deviation)
	}
	for j := range gates {
		gates[j] = min(gates[j], check.MaxEntry/2)
	}
	return gain, gates
}

func (o *Observer) newCorrector(gain *mat.Dense, gates []float64, capacity int) corrector {
	c := corrector{batch: max(16, batchEntries/o.width&^3), ofInnovations: law.NewAverager(o.Sensors), sum: simd.Floats(o.width)}
	c.open = predictor{own: o.advance.own, base: o.advance.base}
	if deviation := o.model.Blocks[0].Gain; deviation != nil {
		if shared := NewAffine(deviation, o.model.Blocks[1].Gain, nil, nil).Shared; shared != nil {
			shared.Scale(-1, shared)
			// The mean innovation comes before any correction.
			c.barredGain, c.batch = law.NewMap(law.NoSummary, law.Whole(dense.Product(o.To, shared))), capacity
			c.none = law.NewLimits(o.width, nil, nil)
		}
	}
	c.gain, c.batch = law.NewMap(law.Mean, law.Whole(gain)), min(c.batch, capacity)
	c.innovations, c.uncorrected, c.heard = simd.Floats(c.batch*o.Sensors), make([]int, 0, c.batch), make([]bool, c.batch)
	inverse := cmp.Or(o.inverse, dense.Identity(o.States))
	c.direct = law.NewMap(law.NoSummary, law.Whole(dense.Product(dense.Part(o.To, 0, 0, o.To.RawMatrix().Rows, o.States), inverse)))
	c.wideGate = slices.Clone(gates)
	floats.Scale(settlingGate, c.wideGate)
	first, again := o.model.Settling()
	c.settling, c.resettling = int64(first), int64(again)
	c.gates = law.NewMagnitudeLimits(gates)
	if o.model.Blocks[0].Gain != nil && c.barredGain == nil {
		c.open.fused = law.NewFilter(o.advance.base, o.advance.parts[0], o.advance.parts[1], gain, gates)
	}
	if slices.Min(o.Limit) < check.MaxEntry {
		c.limits = law.NewMagnitudeLimits(o.Limit)
	}
	return c
}

// Correct moves the estimates on by a step, takes a row of readings for each agent, and reports whether
// all are Measured. from, unless it is nil, has each row's place in the last step, or −1 for one that joins.
// An agent that starts takes what its sensors do not show from xRef, which is one row or a row each.
func (o *Observer) Correct(y, xRef []float64, from []int) (allMeasured bool) {
	if o.advance.shared != nil {
		o.centreAdvance()
	}
	if from != nil {
		o.reorder(from)
	}
	o.corrections++
	corrected := o.begun
	o.begun, o.predictor = 0, o.choosePredictor()
	if fused := o.predictor.fused; corrected == 0 && fused != nil && o.allMeasured && (o.limits == nil || o.withinLimits(y, o.agents)) {
		corrected, o.total = fused.Correct(o.agents, o.now.estimates, o.now.sent, y), fused.Sum
	}
	switch {
	case corrected < o.agents:
		o.allMeasured = o.correctFrom(corrected, y, xRef)
	case corrected == 1:
		o.total = o.estimate(0) // which is ready sooner
	}
	o.IncludeAll()
	return o.allMeasured
}

func (o *Observer) withinLimits(y []float64, count int) bool {
	return o.limits.Difference(count, law.Same(o.scratch), law.Each(y, o.Sensors), law.Same(o.zeros)) == law.Free
}

// correctFrom is Correct for the agents from some place on, whatever their sizes and readings.
func (o *Observer) correctFrom(first int, y, xRef []float64) (allMeasured bool) {
	allMeasured, o.total = true, o.sum
	if first > 0 {
		o.total = nil
	}
	clear(o.sum)
	for ; first < o.agents; first += o.batch {
		count := min(o.batch, o.agents-first)
		// Once the sum is lost, a batch without a fault may as well be fused.
		next := first
		if o.total == nil {
			next += o.fuseBatch(y[first*o.Sensors:], first, count)
		}
		if next == first+count {
			continue
		}
		o.correctBatch(y[next*o.Sensors:], next, first+count-next)
		for _, i := range o.uncorrected {
			o.total = nil
			allMeasured = o.replace(next+i, law.Row(o.spare.estimates, i, o.width), law.Row(y, next+i, o.Sensors), xRef) && allMeasured
		}
		floats.AddScaled(o.sum, float64(count), o.gain.Mean)
	}
	return allMeasured
}

// fuseBatch returns how many of a batch's first agents the fused filter has corrected.
func (o *Observer) fuseBatch(y []float64, first, count int) int {
	if o.predictor.fused == nil || !o.wereMeasured(first, count) || o.limits != nil && !o.withinLimits(y, count) {
		return 0
	}
	estimates, sent := o.rowsFrom(first)
	return o.predictor.fused.Correct(count, estimates.Data, sent.Data, y)
}

func (o *Observer) wereMeasured(first, count int) bool {
	return o.allMeasured || slices.Max(o.now.knowledge[first:][:count]) == Measured
}

// correctBatch leaves the predictions at the start of the spare estimates. The rows that it lists as uncorrected are spoiled.
func (o *Observer) correctBatch(y []float64, first, count int) {
	o.predict(o.predictor, o.spare.estimates, first, count)
	predicted, estimates := law.Each(o.spare.estimates, o.width), law.Each(o.now.estimates[first*o.width:], o.width)
	readings, innovations := law.Each(y, o.Sensors), law.Each(o.innovations, o.Sensors)
	// e = y − Hx
	suspect := o.limits != nil && !o.withinLimits(y, count)
	suspect = o.gates.Difference(count, innovations, readings, predicted) != law.Free || suspect
	o.uncorrected = o.uncorrected[:0]
	if suspect || !o.wereMeasured(first, count) {
		o.screen(y, first, count)
	}
	// x += Me + (M̄ − M)ē
	if mean := o.meanInnovation(); mean != nil {
		o.convert(o.barredGain, o.scratch, mean)
		o.none.Difference(count, estimates, predicted, law.Same(o.scratch))
		predicted = estimates
	}
	if o.model.Blocks[0].Gain == nil {
		predicted, innovations = law.Same(o.zeros), readings
	}
	o.gain.Apply(count, estimates, predicted, innovations)
}

// screen judges a batch's readings one by one.
func (o *Observer) screen(y []float64, first, count int) {
	for i := range count {
		reading, innovation := law.Row(y, i, o.Sensors), law.Row(o.innovations, i, o.Sensors)
		for j, expected := range law.Row(o.spare.estimates, i, o.width)[:o.Sensors] {
			innovation[j] = reading[j] - expected
		}
		o.heard[i] = o.now.knowledge[first+i] != Lost && Within(reading, o.Limit) && o.passesGate(first+i, innovation)
		if !o.heard[i] {
			o.uncorrected = append(o.uncorrected, i)
			continue
		}
		if o.now.knowledge[first+i] == Coasting {
			o.clip(innovation, law.Row(o.spare.estimates, i, o.width))
		}
		o.now.knowledge[first+i], o.now.missed[first+i] = Measured, 0
	}
}

func (o *Observer) passesGate(agent int, innovation []float64) bool {
	if Within(innovation, o.Gate) {
		return true
	}
	if o.corrections > o.now.settled[agent] || !Within(innovation, o.wideGate) {
		return false
	}
	o.now.settled[agent] = max(o.now.settled[agent], o.corrections+o.settling)
	return true
}

// clip bounds the first innovation after coasting, and adds C⁺·(the excess) to the predicted state. The steady gain
// takes an innovation for one step's drift, so that of a long blackout would throw the rates and the bias far off.
func (o *Observer) clip(innovation, predicted []float64) {
	excess := o.scratch[:o.Sensors]
	for j, e := range innovation {
		bound := o.Gate[j] / gatePerClip
		innovation[j] = min(max(e, -bound), bound)
		excess[j] = e - innovation[j]
	}
	o.direct.Apply(1, law.Same(predicted), law.Same(predicted), law.Same(excess))
}

// meanInnovation is nil where it has no effect.
func (o *Observer) meanInnovation() []float64 {
	switch {
	case o.barredGain == nil || o.given:
		return nil
	case len(o.uncorrected) == 0 && o.noneOutside:
		return o.ofInnovations.Mean(o.innovations[:o.agents*o.Sensors])
	}
	return o.ofInnovations.MeanOf(o.innovations, o.agents, func(i int) bool { return !o.outside[i] && (len(o.uncorrected) == 0 || o.heard[i]) })
}

// replace sets the estimate of an agent that was not corrected, and reports whether it has started from its reading.
func (o *Observer) replace(agent int, predicted, reading, xRef []float64) bool {
	switch {
	case o.canCoast(agent, predicted):
		o.now.knowledge[agent] = Coasting
		o.now.missed[agent]++
		copy(o.estimate(agent), predicted)
	case Within(reading, o.Limit):
		o.start(agent, reading, law.RowFor(xRef, agent, o.States))
		return true
	default:
		o.now.knowledge[agent] = Lost
		clear(o.estimate(agent))
	}
	return false
}

// start sets x = xRef + C⁺(y − C·xRef), with no bias.
func (o *Observer) start(agent int, reading, xRef []float64) {
	o.now.settled[agent] = o.corrections + o.resettling
	if o.now.knowledge[agent] == Lost {
		o.now.settled[agent] = o.corrections + o.settling
	}
	o.now.knowledge[agent], o.now.missed[agent] = Measured, 0
	x := o.other[:o.Estimated()]
	clear(x)
	if o.inverse == nil {
		copy(x, reading)
	} else {
		if !(floats.Norm(xRef, 1) <= check.MaxEntry) {
			xRef = o.model.XRest
		}
		copy(x, xRef)
		unexplained := append(o.scratch[:0], reading...)
		addProduct(unexplained, -1, o.model.C, xRef)
		addProduct(x[:o.States], 1, o.inverse, unexplained)
	}
	o.convert(o.enter, o.estimate(agent), x)
}
