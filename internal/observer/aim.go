package observer

import "github.com/mflq/mflq/internal/law"

// Aim returns a row for each agent: its fed-back state, at the step when the next input will act, less
// the target under its bias; and then the target's input. The slice is o's own.
//
// xbar, unless it is nil, is the present mean of a wider population. Its aim is then written to
// meanAim, on the guess that its bias is that of these agents.
func (o *Observer) Aim(xbar, meanAim []float64) []float64 {
	switch {
	case xbar != nil && o.given:
		o.averageEstimates()
	case xbar != nil || o.aim.shared != nil:
		o.average()
	}
	o.given = xbar != nil
	copy(o.mean, xbar)
	o.aim.about(o.mean)
	estimates, sent := o.Rows()
	o.aim.own.Apply(o.agents, law.Each(o.aims, o.Aimed()), law.Same(o.aim.base), estimates, sent)
	if o.given {
		copy(meanAim, o.meanAim.Offset)
		addProduct(meanAim[:o.Aimed()], 1, o.meanAim.Own, o.mean)
	}
	return o.aims[:o.agents*o.Aimed()]
}

// LeaveOut leaves an agent out of the means, from the next Aim until the one after.
func (o *Observer) LeaveOut(agent int) { o.outside[agent], o.noneOutside = true, false }

// IncludeAll undoes every LeaveOut.
func (o *Observer) IncludeAll() {
	if !o.noneOutside {
		clear(o.outside)
		o.noneOutside = true
	}
}

// average sets w̄ from the agents that have an estimate and are not left out. Without any it stays.
func (o *Observer) average() {
	o.averageEstimates()
	copy(o.mean[o.Estimated():], o.meanOf(o.ofSent, o.now.sent))
}

func (o *Observer) averageEstimates() {
	if mean := o.meanOf(o.ofEstimates, o.now.estimates); mean != nil {
		o.convert(o.leave, o.scratch, mean)
		copy(o.mean, o.scratch[:o.Estimated()])
	}
}

func (o *Observer) meanOf(by *law.Averager, rows []float64) []float64 {
	if o.allMeasured && o.noneOutside && o.agents > 0 {
		return by.Mean(rows[:o.agents*by.Width()])
	}
	return by.MeanOf(rows, o.agents, func(i int) bool { return !o.outside[i] && o.now.knowledge[i] != Lost })
}
