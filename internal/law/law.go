package law

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// terms are the parts of a feedback law, packed for the kernels of a set.
type terms struct {
	kernel.Terms
	set simd.Set
}

func newTerms(states, inputs, group int, uMin, uMax []float64) terms {
	padded := simd.Parts(inputs, group) * group
	t := terms{Terms: kernel.Terms{States: states, Inputs: inputs, Group: group, Base: simd.Floats(padded), Limits: simd.Floats(2 * padded)}}
	for i := range padded {
		low, high := -math.MaxFloat64, math.MaxFloat64
		if i < len(uMin) {
			low = max(uMin[i], low)
		}
		if i < len(uMax) {
			high = min(uMax[i], high)
		}
		t.LimitsOf(i)[0], t.LimitsOf(i)[group] = low, high
	}
	return t
}

func first(values []float64) *float64 { return unsafe.SliceData(values) }

// A law is u = clamp(base − K(x − center) − L(center − reference)) for one agent.
// Its gains are blocks of four rows by one vector, of K and L in turn. The last
// block ends at the last state, and is zero where it overlaps another.
//
// A state that is not finite always spoils an input, since 0·∞ is NaN.
type law struct{ terms }

func newLaw(k, l mat.Matrix, uMin, uMax []float64) law {
	inputs, states := k.Dims()
	w, vector := law{newTerms(states, inputs, simd.NarrowLen, uMin, uMax)}, simd.For(states).Len()
	blocks := simd.Parts(states, vector)
	w.set, w.Gains, w.Reference = simd.For(states), simd.Floats(2*len(w.Base)*blocks*vector), simd.Floats(blocks*vector)
	for which, gain := range []mat.Matrix{k, l} {
		for i := range inputs {
			for j := range states {
				block, start := 2*(i/w.Group*blocks+j/vector)+which, w.BlockStart(j/vector, vector)
				w.Gains[(block*w.Group+i%w.Group)*vector+j-start] = gain.At(i, j)
			}
		}
	}
	return w
}

func (w *law) apply(u, x, center *float64) Outcome {
	return Outcome(kernel.Law(w.set, &w.Terms, u, x, center))
}
