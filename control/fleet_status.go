package control

import (
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// A Status says how an agent was served in a step. Where several apply, it is the last of them.
type Status uint8

const (
	// OK is the law's own input, or the planned one.
	OK Status = iota
	// Clamped is the same, with at least one input held at a limit.
	Clamped
	// Coasting is an agent without a good reading. It runs on prediction, and is left out of the mean.
	Coasting
	// Stray is an agent far from the others. It is served, but left out of the mean.
	Stray
	// Failsafe is an agent that has no good reading and cannot coast, or whose reference is not finite. It gets the safe output.
	Failsafe
)

func (s Status) String() string {
	return [...]string{"ok", "clamped", "coasting", "stray", "failsafe"}[s]
}

// Status returns how each row of the last step was served. The slice is f's own, and holds until the next step.
func (f *Fleet) Status() []Status {
	f.markClamped()
	return f.status[:f.roster.count]
}

// AllOK reports whether every status of the last step is [OK].
func (f *Fleet) AllOK() bool { return f.allOK }

func (f *Fleet) clearStatus() {
	clear(f.status[:f.roster.count])
	f.allOK, f.unmarked = true, f.unmarked[:0]
}

// markUnreadable fails the agents with a reading past a sensor's limit, under a policy without memory.
func (f *Fleet) markUnreadable(y []float64) {
	if f.screen.Difference(f.roster.count, law.Same(f.scratch), law.Each(y, f.sizes.Sensors), law.Same(f.folded.zeros)) == law.Free {
		return
	}
	for i := range f.roster.count {
		if !observer.Within(law.Row(y, i, f.sizes.Sensors), f.limit) {
			f.status[i], f.allOK = Failsafe, false
		}
	}
}

// markUnmeasured gives their status to the agents that the observer has not corrected.
func (f *Fleet) markUnmeasured() {
	f.allOK = false
	for i, knowledge := range f.observer.Knowledge() {
		f.status[i] = [...]Status{observer.Measured: OK, observer.Coasting: Coasting, observer.Lost: Failsafe}[knowledge]
	}
}

// markClamped gives that status to the rows that have no graver one, and an input at a limit.
func (f *Fleet) markClamped() {
	low, high := f.setpoint.UMin, f.setpoint.UMax
	for i := range len(f.unmarked) / len(low) {
		// Which inputs are at a limit is hard to predict, so the loop has no branch on it.
		held := OK
		for j, v := range law.Row(f.unmarked, i, len(low)) {
			held |= clampedIf(v == low[j]) | clampedIf(v == high[j])
		}
		f.status[i] = max(f.status[i], held)
	}
	f.unmarked = f.unmarked[:0]
}

func clampedIf(held bool) Status {
	if held {
		return Clamped
	}
	return OK
}
