package observer

import "github.com/mflq/mflq/internal/law"

// Commit remembers a row of inputs for each agent, and the mean's. That is nil unless this step's Aim was given a mean.
func (o *Observer) Commit(u, meanInput []float64) {
	o.given = meanInput != nil
	if remembered := len(o.mean) - o.Estimated(); remembered > o.Inputs {
		// Each agent's oldest input lands where the next agent's newest goes.
		copy(o.now.sent[o.Inputs:o.agents*remembered], o.now.sent)
	}
	o.Amend(u)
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
	o.free = false
	if remembered := len(o.mean) - o.Estimated(); remembered > o.Inputs && o.agents > 0 {
		o.unlimited.Difference(o.agents, law.Each(o.now.sent, remembered), law.Each(u, o.Inputs), law.Same(o.zeros))
	} else {
		copy(o.now.sent, u)
	}
}

// centreAdvance sets the mean that barred dynamics act on.
func (o *Observer) centreAdvance() {
	if o.advance.shared != nil && !o.given {
		o.average()
	}
	o.advance.about(o.mean)
}

// predict sets rows of dst to some agents' estimates a step on, under the inputs that are due.
func (o *Observer) predict(by *predictor, dst []float64, first, count int) {
	estimates, sent := o.rowsFrom(first)
	by.own.Apply(count, law.Each(dst, o.width), law.Same(by.base), estimates, sent)
}

// Hold lets a step pass without a reading, in which each agent's last input is sent again.
func (o *Observer) Hold() {
	if o.agents == 0 {
		return
	}
	o.centreAdvance()
	o.predict(&o.open, o.spare.estimates, 0, o.agents)
	o.now.estimates, o.spare.estimates, o.allMeasured, o.free = o.spare.estimates, o.now.estimates, false, false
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
