package block

import (
	"slices"
	"unsafe"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// sideKernels do a side's products in one call each. A kernel is nil unless the sizes have it.
type sideKernels struct {
	include       kernel.IncludeFunc
	differentiate kernel.DifferentiateFunc
	vary          kernel.VaryFunc
	react         kernel.ReactFunc
	lead          kernel.LeadFunc
	scratch       *float64
	// holding takes the open loop to the held one, and varying takes that to the closed one.
	// stepping is varying for the improved gain, which it copies to the caller's. The others copy theirs to a spare matrix.
	holding, varying, stepping kernel.Operands
}

// findKernels follows the making of all e's matrices.
func (e *Evaluator) findKernels(p Player) {
	s, opponent := &e.sides[p], &e.sides[p.Other()]
	k := &s.kernels
	n, m := s.in.B.Dims()
	var words [5]int
	// The kernels are narrow, and past one wide vector the sets pad their rows differently.
	if n <= simd.WideLen || simd.For(n) != simd.Wide {
		k.include, words[0] = kernel.Include.For(n, m)
	}
	if k.include == nil {
		return
	}
	k.differentiate, words[1] = kernel.Differentiate.For(n, m)
	k.vary, words[2] = kernel.Vary.For(n, m)
	k.react, words[3] = kernel.React.For(n, m, opponent.inputs)
	k.lead, words[4] = kernel.Lead.For(n, m, opponent.inputs)
	k.scratch = &simd.Floats(slices.Max(words[:]))[0]
	k.holding = kernel.Operands{
		FWithout: data(e.open.f), SizesWithout: data(e.open.sizes), F: data(e.held.f), Cost: data(e.held.cost), Sizes: data(e.held.sizes),
		B: data(s.in.B), Rk: data(s.rk), CopyOfK: data(s.step),
	}
	k.varying = kernel.Operands{
		FWithout: data(e.held.f), CostWithout: data(e.held.cost), SizesWithout: data(e.held.sizes), F: data(e.f), Cost: data(e.cost), Sizes: data(e.sizes),
		B: data(s.in.B), Rk: data(s.rk), CopyOfK: data(s.step), Sign: s.in.sign, P: data(e.P), H: data(s.H), Inverse: data(s.cholesky.Inverse()), E: data(s.e), Improved: data(s.improved),
		OtherB: data(opponent.in.B), OtherInverse: data(opponent.cholesky.Inverse()), OtherImproved: data(opponent.improved), O: data(s.o), Reaction: data(s.reaction),
	}
	k.stepping = k.varying
	k.stepping.K = data(s.improved)
}

// useWeights points the kernels at the matrices that belong to the block.
func (k *sideKernels) useWeights(in *Inputs) {
	r, weight := data(in.R), data(in.weight)
	k.holding.R, k.varying.R, k.stepping.R, k.varying.Weight, k.stepping.Weight = r, r, r, weight, weight
}

// data returns where a kernel finds m.
func data(m *fastmat.Matrix) *float64 {
	entries, _ := m.Raw()
	return unsafe.SliceData(entries)
}
