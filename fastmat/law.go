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
	gains []float64
	base  []float64
	// limits has, for each four inputs, their lower limits and then their upper.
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
				l.gains[(block*inputsPerGroup+i%inputsPerGroup)*l.vector+j%l.vector] = gain.At(i, j)
			}
		}
	}
	for i := range rows {
		limits := l.limitsOf(i)
		limits[0], limits[inputsPerGroup] = math.Inf(-1), math.Inf(1)
		if i < len(uMin) {
			limits[0] = uMin[i]
		}
		if i < len(uMax) {
			limits[inputsPerGroup] = uMax[i]
		}
	}
	return l
}

func (l *law) limitsOf(input int) []float64 {
	return l.limits[input+input/inputsPerGroup*inputsPerGroup:]
}

func (l *law) clamp(v float64, input int) float64 {
	limits := l.limitsOf(input)
	return min(max(v, limits[0]), limits[inputsPerGroup])
}

func (l *law) terms() **float64 { return (**float64)(unsafe.Pointer(l)) }

func first(values []float64) *float64 { return unsafe.SliceData(values) }

// apply sets a row of u for each row of x. It returns NaN if an input was not
// finite, else a positive number if one was clamped, else zero. A state that is
// not finite always spoils an input, since 0·∞ is NaN.
func (l *law) apply(u, x, center []float64, agents int) float64 {
	switch l.kernels {
	case asmKernels:
		return lawAsm(l.terms(), first(u), first(x), first(center), agents)
	case wideKernels:
		return lawWide(l.terms(), first(u), first(x), first(center), agents)
	}
	return lawGo(l, u, x, center, agents)
}

func lawGo(l *law, u, x, center []float64, agents int) (signal float64) {
	const block = inputsPerGroup * vectorLen
	for agent := range agents {
		state, gains := x[agent*l.states:][:l.states], l.gains
		for group := 0; group < l.inputs; group += inputsPerGroup {
			var s0, s1, s2, s3 float64
			for j, v := range state {
				column, deviation := gains[j/vectorLen*block+j%vectorLen:][:3*vectorLen+1], v-center[j]
				s0 += column[0] * deviation
				s1 += column[vectorLen] * deviation
				s2 += column[2*vectorLen] * deviation
				s3 += column[3*vectorLen] * deviation
			}
			gains = gains[partsOf(l.states, vectorLen)*block:]
			sums := [...]float64{s0, s1, s2, s3}
			for i := group; i < min(group+inputsPerGroup, l.inputs); i++ {
				free := l.base[i] - sums[i-group]
				u[agent*l.inputs+i] = l.clamp(free, i)
				if !finite(free) {
					signal = math.NaN()
				} else if free != u[agent*l.inputs+i] {
					signal++
				}
			}
		}
	}
	return signal
}
