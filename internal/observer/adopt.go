package observer

import (
	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/law"
)

// reorder gives each row the memory of the row that from names, or none if that is negative.
func (o *Observer) reorder(from []int) {
	o.now, o.spare, o.agents = o.spare, o.now, len(from)
	old, remembered := &o.spare, o.Remembered()
	for i, source := range from {
		if source < 0 {
			o.now.knowledge[i], o.now.missed[i], o.allMeasured, o.free = Lost, 0, false, false
			fill(o.sent(i), o.Safe)
			continue
		}
		copy(o.estimate(i), law.Row(old.estimates, source, o.width))
		copy(law.Row(o.now.sent, i, remembered), law.Row(old.sent, source, remembered))
		o.now.knowledge[i], o.now.missed[i], o.now.settled[i] = old.knowledge[source], old.missed[source], old.settled[source]
	}
	o.IncludeAll()
}

// fill repeats a pattern all along dst.
func fill(dst, pattern []float64) {
	for at := 0; at < len(dst); at += len(pattern) {
		copy(dst[at:], pattern)
	}
}

// Adopt takes over the agents of an observer with the same states and inputs. Each bias is set so
// that the new model expects of the next step what the old one did, as nearly as a bias can.
func (o *Observer) Adopt(old *Observer) {
	o.agents, o.given, o.allMeasured, o.noneOutside, o.free = old.agents, false, false, false, false
	copy(o.outside, old.outside)
	copy(o.now.knowledge, old.Knowledge())
	copy(o.now.missed, old.now.missed[:old.agents])
	copy(o.now.settled, old.now.settled[:old.agents])
	o.corrections = old.corrections
	// unbiased sets x to an agent's old state with no bias.
	x := o.other[:o.Estimated()]
	unbiased := func(agent int) {
		clear(x)
		copy(x, old.Estimate(agent)[:o.States])
	}
	for i := range o.agents {
		unbiased(i)
		o.convert(o.enter, o.estimate(i), x)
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
		for _, each := range [...]*Observer{o, old} {
			each.predict(&each.open, each.other, i, 1)
			each.convert(each.leave, each.scratch, each.other)
		}
		unexpected := floats.SubTo(o.scratch[:o.States], old.scratch[:o.States], o.scratch[:o.States])
		unbiased(i)
		addProduct(x[o.States:], 1, o.biasInverse, unexpected)
		o.convert(o.enter, o.estimate(i), x)
	}
}
