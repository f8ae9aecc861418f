package law

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// Rows locates a row for each agent.
type Rows = kernel.Rows

// Each returns rows that lie so many entries apart.
func Each(data []float64, stride int) Rows { return Rows{Data: data, Stride: stride} }

// Same returns one row that stands for every agent's.
func Same(row []float64) Rows { return Rows{Data: row} }

// Row returns row i of rows that lie end to end.
func Row[T any](rows []T, i, width int) []T { return rows[i*width:][:width] }

// RowFor returns an agent's row, given one for all or one for each.
func RowFor(rows []float64, agent, width int) []float64 {
	return Row(rows, agent%(len(rows)/width), width)
}

// Or returns v, or fallback if v is nil.
func Or(v, fallback []float64) []float64 {
	if v == nil {
		return fallback
	}
	return v
}

const tooFewRows = "law: too few rows"

// mustHold panics unless there are count rows, at least one, of some width. The kernels check nothing.
func mustHold(r *Rows, count, width int) {
	if count < 1 || len(r.Data) < (count-1)*r.Stride+width {
		panic(tooFewRows)
	}
}

// Padded returns the length of a row of so many entries, in whole vectors.
func Padded(width int) int {
	vector := simd.For(width).Len()
	return simd.Parts(width, vector) * vector
}

// Limits bound each entry of a row.
type Limits struct{ terms }

// NewLimits copies the bounds. Nil is none.
func NewLimits(width int, low, high []float64) *Limits {
	return &Limits{newTerms(0, width, simd.NarrowLen, low, high)}
}

// NewMagnitudeLimits bounds each entry's magnitude.
func NewMagnitudeLimits(bounds []float64) *Limits {
	return NewLimits(len(bounds), floats.ScaleTo(make([]float64, len(bounds)), -1, bounds), bounds)
}

// Difference sets count rows of dst to a − b, within the limits. An entry that is not finite leaves any value there.
func (l *Limits) Difference(count int, dst, a, b Rows) Outcome {
	mustHold(&dst, count, l.Inputs)
	mustHold(&a, count, l.Inputs)
	mustHold(&b, count, l.Inputs)
	return Outcome(kernel.ClampRows(simd.Active, &l.Terms, &dst, &a, &b, count))
}

// A Shift finishes a law whose term for each agent is known: u = clamp(own − start − gain·mean).
type Shift struct{ terms }

// NewShift copies the gain and the limits.
func NewShift(gain *mat.Dense, low, high []float64) *Shift {
	inputs, _ := gain.Dims()
	states := Trimmed(gain).End
	s := &Shift{newTerms(simd.Parts(states, simd.NarrowLen)*simd.NarrowLen, inputs, simd.NarrowLen, low, high)}
	s.Gains = simd.Floats(len(s.Base) * s.States)
	for i := range inputs {
		for j, v := range gain.RawRowView(i)[:states] {
			s.Gains[i&-s.Group*s.States+j*s.Group+i%s.Group] = v
		}
	}
	return s
}

// Apply sets count rows of u, end to end, and the same rows of sent. The mean is sum/count.
// The rows of own lie as far apart as sum is long. That and start are [Padded].
func (s *Shift) Apply(count int, u, sent, own, start, sum []float64) Outcome {
	last, lastOwn := (count-1)*s.Inputs, (count-1)*len(sum)
	if len(u) < last+s.Inputs || len(sent) < last+s.Inputs || len(own) < lastOwn+s.Inputs || len(start) < len(s.Base) || len(sum) < s.States {
		panic(tooFewRows)
	}
	return Outcome(kernel.ShiftRows(simd.Active, &s.Terms, &u[last], &sent[last], &own[lastOwn], first(start), first(sum), len(sum), count, 1/float64(count)))
}

// Last returns start + gain·mean, as the last Apply found it.
func (s *Shift) Last() []float64 { return s.Base }

// SortColumns sorts the columns of a few finite rows from first to before end, and any that share a vector with those.
// Its cost grows as the number of rows squared. They must be at least two, with a width from [Padded].
func SortColumns(rows []float64, width, first, end int) {
	for column := first &^ (simd.NarrowLen - 1); column < end; column += simd.NarrowLen {
		kernel.SortColumns(simd.Active, &rows[column], width, len(rows)/width)
	}
}
