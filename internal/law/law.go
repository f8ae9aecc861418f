package law

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// terms are the parts of a feedback law, packed for a kernel. The assembly reads the first six fields.
type terms struct {
	gains []float64
	// base is the input at the reference.
	base []float64
	// limits has, for each group of inputs, their lower limits and then their
	// upper. All are finite, so that an input that is not shows as changed.
	limits         []float64
	reference      []float64
	states, inputs int

	group   int
	kernels simd.Set
}

func newTerms(states, inputs, group int, uMin, uMax []float64) terms {
	padded := simd.Parts(inputs, group) * group
	t := terms{states: states, inputs: inputs, group: group, base: simd.Floats(padded), limits: simd.Floats(2 * padded)}
	for i := range padded {
		low, high := -math.MaxFloat64, math.MaxFloat64
		if i < len(uMin) {
			low = max(uMin[i], low)
		}
		if i < len(uMax) {
			high = min(uMax[i], high)
		}
		t.limitsOf(i)[0], t.limitsOf(i)[group] = low, high
	}
	return t
}

// A group is a power of two.
func (t *terms) limitsOf(input int) []float64 { return t.limits[input+input&-t.group:] }

// clamp returns the input within its limits, and what that did to it.
func (t *terms) clamp(free float64, input int) (float64, Outcome) {
	limits := t.limitsOf(input)
	switch clamped := min(max(free, limits[0]), limits[t.group]); {
	case clamped == free:
		return clamped, Free
	case check.IsFinite(free):
		return clamped, Clamped
	default:
		return clamped, NotFinite
	}
}

func (t *terms) start() **float64 { return (**float64)(unsafe.Pointer(t)) }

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
	w.kernels, w.gains, w.reference = simd.For(states), simd.Floats(2*len(w.base)*blocks*vector), simd.Floats(blocks*vector)
	for which, gain := range []mat.Matrix{k, l} {
		for i := range inputs {
			for j := range states {
				block, start := 2*(i/w.group*blocks+j/vector)+which, w.blockStart(j/vector, vector)
				w.gains[(block*w.group+i%w.group)*vector+j-start] = gain.At(i, j)
			}
		}
	}
	return w
}

// blockStart returns the first state that a block reads.
func (w *law) blockStart(block, vector int) int { return max(0, min(block*vector, w.states-vector)) }

func (w *law) apply(u, x, center []float64) Outcome {
	switch w.kernels {
	case simd.Wide:
		return Outcome(lawWide(w.start(), first(u), first(x), first(center)))
	case simd.Narrow:
		return Outcome(lawAsm(w.start(), first(u), first(x), first(center)))
	}
	return lawGo(w, u, x, center)
}

func lawGo(w *law, u, x, center []float64) (worst Outcome) {
	const size = simd.NarrowLen * simd.NarrowLen
	blocks := simd.Parts(w.states, simd.NarrowLen)
	for i := range w.inputs {
		own, shared := 0.0, 0.0
		for block := range blocks {
			row, start := w.gains[2*(i/simd.NarrowLen*blocks+block)*size+i%simd.NarrowLen*simd.NarrowLen:], w.blockStart(block, simd.NarrowLen)
			for j := range min(simd.NarrowLen, w.states) {
				own += row[j] * (x[start+j] - center[start+j])
				shared += row[size+j] * (center[start+j] - w.reference[start+j])
			}
		}
		input, outcome := w.clamp(w.base[i]-(own+shared), i)
		u[i], worst = input, max(worst, outcome)
	}
	return worst
}
