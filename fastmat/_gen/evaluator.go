package main

import (
	"slices"

	"github.com/mflq/mflq/internal/block"
)

// These are the kernels of a block.Evaluator.
func init() {
	rare := func(s []int) bool { return slices.Max(s[1:]) > mostInputs[s[0]] }
	shapes := slices.DeleteFunc(sizesUpTo(mostStates, mostStates), rare)
	// Two players have many more shapes, so past two inputs only equal ones have a kernel.
	pairs := slices.DeleteFunc(sizesUpTo(mostStates, mostStates, mostStates), func(s []int) bool {
		return rare(s) || s[1] != s[2] && max(s[1], s[2]) > 2
	})
	// In larger shapes the calls cost little beside the loop, which is faster with wide vectors.
	large := func(s []int) bool { return s[0] > mostStatesWhole || s[0] > lanes && slices.Max(s[1:]) > 2 }
	routines := []routine{{
		name: "Include", doc: "is plainSide.include.",
		sizes: append(shapes, quadrotor), trace: func(s []int) { block.TraceInclude(s[0], s[1]) },
	}, {
		name: "Differentiate", doc: "is plainSide.differentiate. It reports the gap, and tests that this is finite and H firmly definite.",
		sizes: append(shapes, quadrotor), trace: func(s []int) { block.TraceDifferentiate(s[0], s[1]) },
	}, {
		name: "Vary", doc: "is Include, Lyapunov.EstimateT and Differentiate. Its first test is that the gains may be admissible.",
		sizes: slices.DeleteFunc(slices.Clone(shapes), large), trace: func(s []int) { block.TraceVary(s[0], s[1]) },
	}, {
		name: "React", doc: "is plainSide.react, by the states, the player's inputs and its opponent's.",
		sizes: pairs, trace: func(s []int) { block.TraceReact(s[0], s[1], s[2]) },
	}, {
		name: "Lead", doc: "is React and plainSide.lead.",
		sizes: slices.DeleteFunc(slices.Clone(pairs), large), trace: func(s []int) { block.TraceLead(s[0], s[1], s[2]) },
	}}
	for _, r := range routines {
		r.narrowOnly, r.inStruct = true, true
		registerTraced("internal/block", r)
	}
}
