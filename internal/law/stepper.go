package law

import (
	"unsafe"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A Stepper is a [Filter] and then a [Shift], with as little between them as can be, which matters to a few agents.
type Stepper struct {
	// short is both in one kernel. It is nil unless an estimate is one vector, and the sizes are common ones.
	short  *kernel.Short
	filter *Filter
	shift  *Shift
	ownAt  int
}

// NewStepper takes the place in an estimate of the shift's own term. The filter's start must not change.
func NewStepper(f *Filter, s *Shift, ownAt int) *Stepper {
	return &Stepper{newShort(f, s, ownAt), f, s, ownAt}
}

// Fused reports whether a step is one kernel, which is the fastest way for any number of agents.
func (s *Stepper) Fused() bool { return s.short != nil }

func newShort(f *Filter, s *Shift, ownAt int) *kernel.Short {
	const width = simd.NarrowLen
	spans, columns := f.panel.Spans, f.panel.Gains
	for place, shape := range kernel.ShortShapes {
		if simd.Active == simd.Generic || f.terms.Stride != width || spans[1] > shape.States || s.Inputs != shape.Inputs || f.terms.Sensors != shape.Sensors {
			continue
		}
		t := &kernel.Short{Start: [width]float64(f.terms.Start), Bounds: [2]float64(f.terms.Bounds), First: min(spans[0], width-shape.States), CarriedAt: ownAt, Shape: place}
		for part, to := range [][][width]float64{t.OnState[spans[0]-t.First:], t.OnSent[spans[2]:], t.Gain[:]} {
			for j := range spans[2*part+1] {
				to[j], columns = [width]float64(columns), columns[width:]
			}
		}
		for lane := range width {
			input := lane % s.Inputs
			t.Low[lane], t.High[lane] = s.LimitsOf(input)[0], s.LimitsOf(input)[s.Group]
			for j := range s.States {
				t.OnMean[lane%len(t.OnMean)][j] = s.Gains[j*s.Group+input]
			}
		}
		return t
	}
	return nil
}

// Step is [Filter.Correct] and, unless that leaves some rows, [Shift.Apply]. It returns the outcome, or minus the rows that are left.
// It is given the first entry of each operand, and its caller checks their lengths.
func (s *Stepper) Step(count int, u, x, sent, y, start *float64) int {
	if s.short != nil {
		return kernel.StepShort(simd.Narrow, s.short, u, x, sent, y, start, count, 1/float64(count))
	}
	f := s.filter
	if left := kernel.FilterRows(simd.Active, &f.terms, &f.panel, x, sent, y, count); left > 0 {
		return -left
	}
	last, stride := (count-1)*s.shift.Inputs, f.terms.Stride
	return kernel.ShiftRows(simd.Active, &s.shift.Terms, entry(u, last), entry(sent, last), entry(x, (count-1)*stride+s.ownAt), start, first(f.Sum), stride, count, 1/float64(count))
}

func entry(first *float64, i int) *float64 {
	return (*float64)(unsafe.Add(unsafe.Pointer(first), i*simd.EntryBytes))
}
