// Package law holds the feedback law and its kernels.
package law

import (
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// Feedback applies u = clamp(uRef − K(x − x̄) − L(x̄ − xRef)) to plain slices.
//
// Differences are taken before the gains are applied, so no digits are lost
// when the mean dwarfs the spread.
type Feedback struct {
	// whole is the law as it stands. A population splits it in two: shared is the
	// law without limits, which at the mean gives the base of own, the part in K.
	whole, shared law
	own           crowdLaw
	*Averager
}

// Outcome says how a step ended.
type Outcome uint8

const (
	// Free means that every input is the law's own value.
	Free Outcome = kernel.Free
	// Clamped means that a limit changed at least one input.
	Clamped Outcome = kernel.Clamped
	// NotFinite means that a state was not finite or an input overflowed.
	// After [Feedback.StepAround] every row of u then holds uRef, clamped.
	NotFinite Outcome = kernel.NotFinite
	// Misfit means that a slice has the wrong length, or u overlaps another. u is untouched.
	Misfit = NotFinite + 1
)

// NewFeedback copies the law's terms. Nil references are zero, and nil limits are none.
func NewFeedback(k, l mat.Matrix, xRef, uRef, uMin, uMax []float64) *Feedback {
	inputs, states := k.Dims()
	if rows, cols := l.Dims(); rows != inputs || cols != states {
		panic(mat.ErrShape)
	}
	f := &Feedback{whole: newLaw(k, l, uMin, uMax), own: newCrowdLaw(k, uMin, uMax), Averager: NewAverager(states)}
	f.shared = f.whole
	f.shared.Limits = newTerms(states, inputs, f.whole.Group, nil, nil).Limits
	f.SetReference(xRef, uRef)
	return f
}

// SetReference changes the setpoint. A nil argument leaves its part as it is.
func (f *Feedback) SetReference(xRef, uRef []float64) {
	if xRef != nil && len(xRef) != f.whole.States || uRef != nil && len(uRef) != f.whole.Inputs {
		panic(mat.ErrShape)
	}
	copy(f.whole.Reference, xRef)
	copy(f.whole.Base, uRef)
}

// Step sets one agent's input from its state and the mean, given the first entry of each. So that it is
// inlined, its caller checks the lengths and that u overlaps neither, and calls [Feedback.Rest] after NotFinite.
func (f *Feedback) Step(u, x, xbar *float64) Outcome { return f.whole.apply(u, x, xbar) }

// Overlap reports whether two slices share memory.
func Overlap(a, b []float64) bool { return !Apart(first(a), len(a), first(b), len(b)) }

// Apart reports whether m entries from a on share no memory with n from b on.
func Apart(a *float64, m int, b *float64, n int) bool {
	// They share some when the end of a, less one, lies within their joint length of the start of b.
	return uintptr(unsafe.Pointer(a))+uintptr(simd.EntryBytes*m-1)-uintptr(unsafe.Pointer(b)) >= uintptr(simd.EntryBytes*(m+n)-1)
}

// StepAround sets a row of u for each row of x, of which there is at least one, all about the mean xbar.
func (f *Feedback) StepAround(u, x, xbar []float64) Outcome {
	states, inputs := f.whole.States, f.whole.Inputs
	agents := len(x) / states
	if agents == 0 || len(x) != agents*states || len(u) != agents*inputs || len(xbar) != states || Overlap(u, x) || Overlap(u, xbar) {
		return Misfit
	}
	outcome := Free
	if agents >= agentsPerTile {
		outcome = max(f.shared.apply(first(f.own.Base), first(xbar), first(xbar)), f.own.apply(u, x, xbar, agents))
	} else {
		for i := range agents {
			outcome = max(outcome, f.Step(&u[i*inputs], &x[i*states], first(xbar)))
		}
	}
	if outcome == NotFinite {
		f.Rest(u)
	}
	return outcome
}

// Rest fills each row of u with uRef, clamped.
func (f *Feedback) Rest(u []float64) {
	for i := range u {
		input := i % f.whole.Inputs
		u[i], _ = f.whole.Clamp(f.whole.Base[input], input)
	}
}
