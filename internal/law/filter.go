package law

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// LongestFiltered is the longest estimate that a [Filter] can keep in registers.
const LongestFiltered = kernel.PanelVectors * simd.NarrowLen

// A Filter is a whole step of a steady Kalman filter, for short estimates that start with their expected reading:
//
//	p = start + A·x + B·sent,   x = p + M(y − the first entries of p)
type Filter struct {
	// Sum is that of the estimates, after a call that has corrected all of them. It is as long as a row.
	Sum []float64

	terms kernel.Filter
	panel kernel.Panel
}

// NewFilter returns nil if an estimate is too long. It copies all but start. An estimate's row is [Padded].
func NewFilter(start []float64, a, b Part, m *mat.Dense, gates []float64) *Filter {
	estimated, sensors := m.Dims()
	if estimated > LongestFiltered {
		return nil
	}
	f := &Filter{Sum: simd.Floats(Padded(estimated)), panel: newMap(simd.For(simd.NarrowLen), Mean, []Part{a, b, Whole(m)}).panels[0]}
	f.panel.Totals = f.Sum
	f.terms = kernel.Filter{
		Start: start[:len(f.Sum)], Bounds: slices.Repeat([]float64{math.Inf(1)}, LongestFiltered), Innovations: simd.Floats(kernel.PanelAgents * LongestFiltered),
		Stride: len(f.Sum), SentStride: b.Gain.RawMatrix().Cols, Sensors: sensors,
	}
	for j, gate := range gates {
		f.terms.Bounds[j] = gate * gate
	}
	return f
}

// Correct moves count rows of x on, in order, and returns how many it has. It stops before any whose
// innovation is past a gate or is not finite, and may stop shortly before one that is past half of a gate.
func (f *Filter) Correct(count int, x, sent, y []float64) (corrected int) {
	t := &f.terms
	if count < 1 || len(x) < count*t.Stride || len(sent) < count*t.SentStride || len(y) < count*t.Sensors {
		panic(tooFewRows)
	}
	return count - kernel.FilterRows(simd.Active, t, &f.panel, first(x), first(sent), first(y), count)
}
