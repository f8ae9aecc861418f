package fastmat

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

// A law is u = clamp(base − G(x − center)), packed for the kernels. One with a
// second gain also subtracts G₂(center − reference). The assembly reads the first six fields.
type law struct {
	// gains is in blocks of four rows by one vector, a block of each gain in turn.
	// The last block ends at the last state, and is zero where it overlaps another.
	gains []float64
	base  []float64
	// limits has, for each four inputs, their lower limits and then their
	// upper. All are finite, so that an input that is not shows as changed.
	limits         []float64
	reference      []float64
	states, inputs int

	vector  int
	kernels kernelSet
}

const inputsPerGroup = 4

func newLaw(uMin, uMax []float64, gains ...mat.Matrix) law {
	inputs, states := gains[0].Dims()
	l := law{states: states, inputs: inputs, vector: vectorFor(states), kernels: kernelsFor(states, 1)}
	rows, cols := partsOf(inputs, inputsPerGroup)*inputsPerGroup, partsOf(states, l.vector)*l.vector
	l.gains, l.base, l.limits, l.reference = alignedFloats(len(gains)*rows*cols), alignedFloats(rows), alignedFloats(2*rows), alignedFloats(cols)
	for which, gain := range gains {
		for i := range inputs {
			for j := range states {
				block := (i/inputsPerGroup*cols+j)/l.vector*len(gains) + which
				l.gains[(block*inputsPerGroup+i%inputsPerGroup)*l.vector+j-l.blockStart(j/l.vector*l.vector)] = gain.At(i, j)
			}
		}
	}
	for i := range rows {
		limits := l.limitsOf(i)
		limits[0], limits[inputsPerGroup] = -math.MaxFloat64, math.MaxFloat64
		if i < len(uMin) {
			limits[0] = max(uMin[i], limits[0])
		}
		if i < len(uMax) {
			limits[inputsPerGroup] = min(uMax[i], limits[inputsPerGroup])
		}
	}
	return l
}

// blockStart returns the first state that the block for states from j on reads.
func (l *law) blockStart(j int) int { return max(0, min(j, l.states-l.vector)) }

func (l *law) limitsOf(input int) []float64 {
	return l.limits[input+input/inputsPerGroup*inputsPerGroup:]
}

func (l *law) clamp(v float64, input int) float64 {
	limits := l.limitsOf(input)
	return min(max(v, limits[0]), limits[inputsPerGroup])
}

func (l *law) terms() **float64 { return (**float64)(unsafe.Pointer(l)) }

func first(values []float64) *float64 { return unsafe.SliceData(values) }

// apply sets a row of u for each row of x. A state that is not finite always
// spoils an input, since 0·∞ is NaN.
func (l *law) apply(u, x, center []float64, agents int) Outcome {
	switch l.kernels {
	case asmKernels:
		return Outcome(lawAsm(l.terms(), first(u), first(x), first(center), agents))
	case wideKernels:
		return Outcome(lawWide(l.terms(), first(u), first(x), first(center), agents))
	}
	return lawGo(l, u, x, center, agents)
}

func lawGo(l *law, u, x, center []float64, agents int) (outcome Outcome) {
	for agent := range agents {
		state, gains := x[agent*l.states:][:l.states], l.gains
		for group := 0; group < l.inputs; group += inputsPerGroup {
			var s0, s1, s2, s3 float64
			for next := 0; next < l.states; next += vectorLen {
				block, start := (*[inputsPerGroup * vectorLen]float64)(gains), l.blockStart(next)
				for j := range min(vectorLen, l.states) {
					deviation := state[start+j] - center[start+j]
					s0 += block[j] * deviation
					s1 += block[j+vectorLen] * deviation
					s2 += block[j+2*vectorLen] * deviation
					s3 += block[j+3*vectorLen] * deviation
				}
				gains = gains[len(block):]
			}
			sums := [...]float64{s0, s1, s2, s3}
			for i := group; i < min(group+inputsPerGroup, l.inputs); i++ {
				free := l.base[i] - sums[i-group]
				u[agent*l.inputs+i] = l.clamp(free, i)
				if !finite(free) {
					outcome = NotFinite
				} else if free != u[agent*l.inputs+i] {
					outcome = max(outcome, Clamped)
				}
			}
		}
	}
	return outcome
}
