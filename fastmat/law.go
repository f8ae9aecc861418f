package fastmat

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"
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
	kernels kernelSet
}

func newTerms(states, inputs, group int, uMin, uMax []float64) terms {
	padded := partsOf(inputs, group) * group
	t := terms{states: states, inputs: inputs, group: group, base: alignedFloats(padded), limits: alignedFloats(2 * padded)}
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
	case finite(free):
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
	w, vector := law{newTerms(states, inputs, vectorLen, uMin, uMax)}, vectorFor(states)
	blocks := partsOf(states, vector)
	w.kernels, w.gains, w.reference = kernelsFor(states, 1), alignedFloats(2*len(w.base)*blocks*vector), alignedFloats(blocks*vector)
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
	case wideKernels:
		return Outcome(lawWide(w.start(), first(u), first(x), first(center)))
	case asmKernels:
		return Outcome(lawAsm(w.start(), first(u), first(x), first(center)))
	}
	return lawGo(w, u, x, center)
}

func lawGo(w *law, u, x, center []float64) (worst Outcome) {
	const size = vectorLen * vectorLen
	blocks := partsOf(w.states, vectorLen)
	for i := range w.inputs {
		own, shared := 0.0, 0.0
		for block := range blocks {
			row, start := w.gains[2*(i/vectorLen*blocks+block)*size+i%vectorLen*vectorLen:], w.blockStart(block, vectorLen)
			for j := range min(vectorLen, w.states) {
				own += row[j] * (x[start+j] - center[start+j])
				shared += row[size+j] * (center[start+j] - w.reference[start+j])
			}
		}
		input, outcome := w.clamp(w.base[i]-(own+shared), i)
		u[i], worst = input, max(worst, outcome)
	}
	return worst
}
