package fastmat

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

// Feedback applies u = clamp(uRef − K(x − x̄) − L(x̄ − xRef)) to plain slices.
//
// Differences are taken before the gains are applied, so no digits are lost
// when the mean dwarfs the spread. Slices of the wrong length panic, and u may
// overlap no other argument.
type Feedback struct {
	states, inputs int
	// k, l and both are gains in the order that the kernels read them.
	k, l, both []float64
	// xRef and uRef are padded with zeros.
	xRef, uRef []float64
	// limits has, for each four inputs, their lower limits and then their upper.
	limits, noLimits []float64
	// common is uRef − L(x̄ − xRef), the part that a population shares.
	common []float64
	// origin, sums and mean serve Mean; the first two hold four rows end to end.
	origin, sums, mean []float64
}

// Outcome says how a step ended.
type Outcome uint8

const (
	// Free means that every input is the law's own value.
	Free Outcome = iota
	// Clamped means that a limit changed at least one input.
	Clamped
	// NotFinite means that a state was not finite or an input overflowed.
	// Every row of u then holds uRef, clamped.
	NotFinite
)

// NewFeedback copies the law's terms. Nil references are zero, and nil limits are none.
func NewFeedback(k, l mat.Matrix, xRef, uRef, uMin, uMax []float64) *Feedback {
	inputs, states := k.Dims()
	if rows, cols := l.Dims(); rows != inputs || cols != states {
		panic(mat.ErrShape)
	}
	paddedInputs := vectorsFor(inputs) * vectorLen
	f := &Feedback{
		states: states, inputs: inputs,
		k: packGains(k), l: packGains(l), both: packGains(k, l),
		xRef: alignedFloats(vectorsFor(states) * vectorLen), uRef: alignedFloats(paddedInputs),
		limits: packLimits(inputs, uMin, uMax), noLimits: packLimits(inputs, nil, nil),
		common: alignedFloats(paddedInputs),
		origin: alignedFloats(vectorLen * states), sums: alignedFloats(vectorLen * states), mean: make([]float64, states),
	}
	f.SetReference(xRef, uRef)
	return f
}

// packGains lays the gains out in 4×4 blocks, a block of each gain in turn.
func packGains(gains ...mat.Matrix) []float64 {
	inputs, states := gains[0].Dims()
	packed := alignedFloats(vectorsFor(inputs) * vectorsFor(states) * len(gains) * vectorLen * vectorLen)
	for which, gain := range gains {
		for i := range inputs {
			for j := range states {
				packed[packedIndex(i, j, states, which, len(gains))] = gain.At(i, j)
			}
		}
	}
	return packed
}

func packedIndex(i, j, states, which, count int) int {
	block := (i/vectorLen*vectorsFor(states)+j/vectorLen)*count + which
	return (block*vectorLen+i%vectorLen)*vectorLen + j%vectorLen
}

func packLimits(inputs int, uMin, uMax []float64) []float64 {
	packed := alignedFloats(2 * vectorsFor(inputs) * vectorLen)
	for i := range len(packed) / 2 {
		low, high := math.Inf(-1), math.Inf(1)
		if i < len(uMin) {
			low = uMin[i]
		}
		if i < len(uMax) {
			high = uMax[i]
		}
		packed[lowerLimit(i)], packed[lowerLimit(i)+vectorLen] = low, high
	}
	return packed
}

func lowerLimit(input int) int { return input + input/vectorLen*vectorLen }

func clamp(v float64, limits []float64, input int) float64 {
	return min(max(v, limits[lowerLimit(input)]), limits[lowerLimit(input)+vectorLen])
}

// SetReference changes the setpoint. A nil argument leaves its part as it is.
func (f *Feedback) SetReference(xRef, uRef []float64) {
	if xRef != nil && len(xRef) != f.states || uRef != nil && len(uRef) != f.inputs {
		panic(mat.ErrShape)
	}
	copy(f.xRef, xRef)
	copy(f.uRef, uRef)
}

// Step sets one agent's input u from its state x and the mean xbar.
func (f *Feedback) Step(u, x, xbar []float64) Outcome {
	if len(u) != f.inputs || len(x) != f.states || len(xbar) != f.states {
		panic(mat.ErrShape)
	}
	if !useAssembly {
		return f.StepAround(u, x, xbar)
	}
	signal := wholeLawAsm(first(u), first(x), first(xbar), first(f.xRef), first(f.both), first(f.uRef), first(f.limits), 1, f.states, f.inputs)
	if signal == 0 {
		return Free
	}
	return f.conclude(u, signal)
}

// valuesPerCall bounds one call into assembly.
const valuesPerCall = 1 << 14

// StepAround sets a row of u for each row of x, all about the mean xbar.
func (f *Feedback) StepAround(u, x, xbar []float64) Outcome {
	agents := len(x) / f.states
	if len(x) != agents*f.states || len(u) != agents*f.inputs || len(xbar) != f.states {
		panic(mat.ErrShape)
	}
	signal := f.law(f.common, xbar, f.xRef, f.l, f.uRef, f.noLimits, 1)
	for done := 0; done < agents; {
		count := agents - done
		if count*f.states > valuesPerCall {
			count = max(1, valuesPerCall/f.states)
		}
		signal += f.law(u[done*f.inputs:], x[done*f.states:], xbar, f.k, f.common, f.limits, count)
		done += count
	}
	return f.conclude(u, signal)
}

func (f *Feedback) conclude(u []float64, signal float64) Outcome {
	switch {
	case signal == 0:
		return Free
	case signal > 0:
		return Clamped
	}
	for i := range u {
		u[i] = clamp(f.uRef[i%f.inputs], f.limits, i%f.inputs)
	}
	return NotFinite
}

func first(values []float64) *float64 { return unsafe.SliceData(values) }

func (f *Feedback) law(u, x, center, gains, base, limits []float64, agents int) float64 {
	if useAssembly {
		return lawAsm(first(u), first(x), first(center), nil, first(gains), first(base), first(limits), agents, f.states, f.inputs)
	}
	return lawGo(u, x, center, gains, base, limits, agents, f.states, f.inputs)
}

// lawGo sets each row of u to clamp(base − G(x − center)). It returns NaN if an
// input was not finite, else a positive number if one was clamped, else zero.
// A state that is not finite always spoils an input, since 0·∞ is NaN.
func lawGo(u, x, center, gains, base, limits []float64, agents, states, inputs int) (signal float64) {
	for agent := range agents {
		state := x[agent*states:][:states]
		for i := range inputs {
			row, sum := gains[packedIndex(i, 0, states, 0, 1):], 0.0
			for j, v := range state {
				sum += row[j&^3*vectorLen+j&3] * (v - center[j])
			}
			free := base[i] - sum
			u[agent*inputs+i] = clamp(free, limits, i)
			if !finite(free) {
				signal = math.NaN()
			} else if free != u[agent*inputs+i] {
				signal++
			}
		}
	}
	return signal
}

// Mean returns the mean of the rows of x, of which there is at least one.
// The slice is f's own, and is overwritten by the next call.
func (f *Feedback) Mean(x []float64) []float64 {
	n, agents := f.states, len(x)/f.states
	if agents == 0 || len(x) != agents*n {
		panic(mat.ErrShape)
	}
	// Summing deviations from the first agent keeps the digits of a small spread about a large mean.
	origin, rest := x[:n], x
	clear(f.mean)
	if block := 4 * len(f.sums); len(x) >= block {
		clear(f.sums)
		for i := range vectorLen {
			copy(f.origin[i*n:], origin)
		}
		for len(rest) >= block {
			blocks := max(1, min(len(rest), valuesPerCall)/block)
			if useAssembly {
				addDeviationsAsm(first(f.sums), first(rest), first(f.origin), n, blocks)
			} else {
				addDeviationsGo(f.sums, rest[:blocks*block], f.origin)
			}
			rest = rest[blocks*block:]
		}
		for j := range f.mean {
			f.mean[j] = f.sums[j] + f.sums[n+j] + f.sums[2*n+j] + f.sums[3*n+j]
		}
	}
	addDeviationsGo(f.mean, rest, origin)
	for j, sum := range f.mean {
		f.mean[j] = origin[j] + sum/float64(agents)
	}
	return f.mean
}

// addDeviationsGo adds each stretch of x, less origin, to sums.
func addDeviationsGo(sums, x, origin []float64) {
	for ; len(x) > 0; x = x[len(sums):] {
		for j, v := range x[:len(sums)] {
			sums[j] += v - origin[j]
		}
	}
}
