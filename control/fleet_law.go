package control

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// aimed is what a law is given: a row for each agent, and the centre about which it acts.
type aimed struct {
	rows, centre []float64
	by           *feedback
}

// serveEach sets u with a look at each agent.
func (f *Fleet) serveEach(u []float64, r *Reading) aimed {
	given := f.serve(u, r)
	if given.by.Clamped() && f.strays != nil && r.Mean == nil && f.strays.mark(f.status[:f.roster.count], given.rows) {
		f.allOK = false
		for i := 0; f.observer != nil && i < f.roster.count; i++ {
			if f.status[i] == Stray {
				f.observer.LeaveOut(i)
			}
		}
		given = f.serve(u, r)
	}
	return given
}

func (f *Fleet) separateReferences(r *Reading) bool {
	return len(r.XRef) > f.sizes.States || len(r.URef) > f.sizes.Inputs
}

// aim has a centre only if the reading gives the mean.
func (f *Fleet) aim(r *Reading) aimed {
	rows, mean := r.Y, r.Mean
	if f.observer != nil {
		rows = f.observer.Aim(r.Mean, f.meanAim)
		if mean != nil {
			mean = f.meanAim[:f.sizes.Aimed()]
		}
	}
	by := f.common
	if f.separateReferences(r) {
		by = f.separate
		rows, mean = f.lessReferences(rows, mean, r)
	} else {
		f.setReference(r)
	}
	return aimed{rows, mean, by}
}

// serve applies the law about the mean of the sound agents. The centre is nil if every agent has failed.
func (f *Fleet) serve(u []float64, r *Reading) aimed {
	given := f.aim(r)
	rows, mean, by := given.rows, given.centre, given.by
	if f.observer != nil && mean != nil && !by.apply(f.meanInput, mean, mean) {
		copy(f.meanInput, f.safe)
	}
	if f.allOK {
		centre := mean
		if centre == nil {
			centre = by.Mean(rows)
		}
		if by.apply(u, rows, centre) {
			return aimed{rows, centre, by}
		}
	}
	return f.serveSound(u, rows, mean, by)
}

// setReference moves the common law to a step's references.
func (f *Fleet) setReference(r *Reading) {
	if r.XRef != nil || r.URef != nil || f.common.moved {
		f.moveReference(r)
	}
}

func (f *Fleet) moveReference(r *Reading) {
	s, uRef := &f.sizes, law.Or(r.URef, f.setpoint.URef)
	reference := f.reference[:s.Aimed()]
	copy(reference, law.Or(r.XRef, f.setpoint.XRef))
	copy(reference[s.States:s.Fed()], uRef)
	f.common.feedback.SetReference(reference, uRef)
	f.common.moved = r.XRef != nil || r.URef != nil
}

// lessReferences returns each agent's error from its own references, followed by its own input at no
// error. A given mean gets the same, with the mean of the references that are finite.
func (f *Fleet) lessReferences(aims, mean []float64, r *Reading) (rows, meanRow []float64) {
	s, xRefs, uRefs := &f.sizes, law.Or(r.XRef, f.setpoint.XRef), law.Or(r.URef, f.setpoint.URef)
	width, counted := len(f.meanAim), 0.0
	if mean != nil {
		meanRow = f.meanAim
		clear(meanRow[copy(meanRow, mean):])
	}
	sum := f.scratch[:width]
	clear(sum)
	for i := range f.roster.count {
		row := law.Row(f.errors, i, width)
		xRef, uRef := law.RowFor(xRefs, i, s.States), law.RowFor(uRefs, i, s.Inputs)
		floats.ScaleTo(row[:s.States], -1, xRef)
		floats.ScaleTo(row[s.States:s.Fed()], -1, uRef[:s.Fed()-s.States])
		copy(row[s.Fed():], uRef)
		if mean != nil && check.Bounded(row) {
			floats.Add(sum, row)
			counted++
		}
		floats.Add(row[:s.Aimed()], law.Row(aims, i, s.Aimed()))
	}
	if counted > 0 {
		floats.AddScaled(meanRow, 1/counted, sum)
	}
	return f.errors[:f.roster.count*width], meanRow
}

// serveSound is the law for a population with bad rows.
func (f *Fleet) serveSound(u, given, mean []float64, by *feedback) aimed {
	rows, width := f.errors[:len(given)], by.states
	copy(rows, given)
	f.markUnbounded(rows, by)
	f.allOK = false
	// Agents that coast stand in for the mean only when there is no other.
	for _, status := range [...]Status{OK, Coasting} {
		if mean == nil {
			mean = f.meanOf(status, rows, by)
		}
	}
	for i, status := range f.status[:f.roster.count] {
		if status == Failsafe {
			copy(law.Row(rows, i, width), mean)
		}
	}
	overflowed := mean == nil || !by.apply(u, rows, mean)
	for i := range f.status[:f.roster.count] {
		if overflowed || f.status[i] == Failsafe {
			f.status[i] = Failsafe
			copy(law.Row(u, i, len(f.safe)), f.safe)
		}
	}
	if overflowed {
		mean = nil
	}
	return aimed{rows, mean, by}
}

// markUnbounded fails the agents whose rows are not bounded. Few are, so it tries many at once.
func (f *Fleet) markUnbounded(rows []float64, by *feedback) {
	const batch = 32
	for first := 0; first < f.roster.count; first += batch {
		count := min(batch, f.roster.count-first)
		if by.bounds.Difference(count, law.Same(f.scratch), law.Each(rows[first*by.states:], by.states), law.Same(by.zeros)) == law.Free {
			continue
		}
		for i := first; i < first+count; i++ {
			if !check.Bounded(law.Row(rows, i, by.states)) {
				f.status[i] = Failsafe
			}
		}
	}
}

// meanOf returns the mean of the rows that have a status, or nil if none has.
func (f *Fleet) meanOf(wanted Status, rows []float64, by *feedback) []float64 {
	return by.MeanOf(rows, f.roster.count, func(i int) bool { return f.status[i] == wanted })
}

// A feedback is a Controller, with the mean of its rows.
type feedback struct {
	*Controller
	*law.Averager
	bounds *law.Limits // those of [check.Bounded]
	zeros  []float64
	moved  bool // it holds a step's reference, not the policy's
}

func newFeedback(w *observer.Law, width int, xRef, uRef []float64) *feedback {
	return &feedback{
		Controller: newController(w.Gain(0, width), w.Gain(1, width), Setpoint{xRef, uRef, w.Low, w.High}), Averager: law.NewAverager(width),
		bounds: law.NewMagnitudeLimits(slices.Repeat([]float64{check.MaxEntry}, width)), zeros: make([]float64, width),
	}
}

// apply is StepAround for rows of the right lengths. It reports whether the inputs are finite.
func (by *feedback) apply(u, rows, mean []float64) bool {
	if len(rows) == by.states {
		by.outcome = by.feedback.Step(&u[0], &rows[0], &mean[0])
	} else {
		by.outcome = by.feedback.StepAround(u, rows, mean)
	}
	return by.outcome <= law.Clamped
}
