package main

import (
	"slices"

	"github.com/mflq/mflq/fastmat"
)

// Past these sizes a kernel outgrows the cache of decoded instructions, and the general solver is as fast.
const mostStates, mostStatesByLane, mostInputsByLane = 8, 6, 2

const mostStatesWhole = 6

// quadrotor is the one larger shape that is common enough to have kernels.
var quadrotor = []int{12, 4}

// mostInputs is by states. A shape takes up to 30 kB of source, so the rare ones have only their loop as a kernel.
var mostInputs = [mostStates + 1]int{1: 2, 2: 2, 3: 3, 4: 4, 5: 2, 6: 4, 7: 2, 8: 4}

func init() {
	squares := sizesUpTo(mostStates)
	shapes := slices.DeleteFunc(sizesUpTo(mostStates, mostStates), func(s []int) bool { return s[1] > mostInputs[s[0]] })
	// Larger equations have a choice of loops, so the work on either side has kernels of its own.
	firstInParts := slices.IndexFunc(shapes, func(s []int) bool { return s[0] > mostStatesWhole })
	inParts := append(slices.Clone(shapes[firstInParts:]), quadrotor)
	registerTraced("fastmat", routine{
		name: "Riccati", doc: "is Riccati.solvePlain. It reports the span, and tests that X is near and that it is accurate.", narrowOnly: true,
		sizes: shapes[:firstInParts], trace: func(s []int) { fastmat.TraceRiccati(s[0], s[1], false, true) },
	}, routine{
		name: "Reach", doc: "finds the G of plainRiccati.reduce.", narrowOnly: true,
		sizes: inParts, trace: func(s []int) { fastmat.TraceReach(s[0], s[1]) },
	}, routine{
		name: "Conclude", doc: "is plainRiccati.conclude, given the span and then 1 for proved, at the start of the scratch space.", narrowOnly: true,
		sizes: inParts, trace: func(s []int) { fastmat.TraceConclude(s[0], s[1]) },
	}, routine{
		name: "Cyclic", doc: "is plainCyclic.solve. It reports the span.", narrowOnly: true,
		sizes: [][]int{{8}}, trace: func(s []int) { fastmat.TraceCyclic(s[0], false) },
	}, routine{
		name: "CyclicDiagonal", doc: "is Cyclic for a diagonal H.", narrowOnly: true,
		sizes: [][]int{{8}, {12}}, trace: func(s []int) { fastmat.TraceCyclic(s[0], true) },
	}, routine{
		name: "RiccatiClosedForm", doc: "is Riccati without the doubling.",
		sizes: [][]int{{2, 1}, {2, 2}}, trace: func(s []int) { fastmat.TraceRiccati(s[0], s[1], true, true) },
	}, routine{
		name: "RiccatiLanes", doc: "is Riccati, in closed form where it can be, on one vector of a Bundle's lanes, with both tests in one.", byLane: true,
		sizes: sizesUpTo(mostStatesByLane, mostInputsByLane), trace: func(s []int) { fastmat.TraceRiccati(s[0], s[1], s[0] == 2, true) },
	}, routine{
		name: "Regulator", doc: "is Riccati without a cross term: in closed form at two states, and otherwise for a diagonal Q and a fast loop.", narrowOnly: true,
		sizes: [][]int{{2, 1}, {2, 2}, {5, 1}, {5, 2}, {6, 1}, {6, 2}, {6, 3}}, trace: traceRegulator,
	}, routine{
		name: "RegulatorLanes", doc: "is that for RiccatiLanes.", byLane: true,
		sizes: append(slices.DeleteFunc(sizesUpTo(mostStatesByLane, mostInputsByLane), oneState), []int{8, 4}), trace: traceRegulator,
	}, routine{
		name: "Doubling", doc: "is the doubling of Riccati alone. It reports the span and the reach, and tests that it converged.",
		sizes: squares, trace: func(s []int) { fastmat.TraceDoubling(s[0]) },
	}, routine{
		name: "Lyapunov", doc: "sums X = Q + A X Aᵀ. It reports the span, and tests that the sum ended and that it is complete.",
		sizes: squares, trace: func(s []int) { fastmat.TraceLyapunov(s[0], (*fastmat.Matrix).Transpose) },
	}, routine{
		name: "LyapunovT", doc: "is Lyapunov for X = Q + AᵀX A.",
		sizes: squares, trace: func(s []int) { fastmat.TraceLyapunov(s[0], (*fastmat.Matrix).Copy) },
	}, routine{
		name: "LyapunovClosedForm", doc: "is Lyapunov without the doubling, and with one test.",
		sizes: [][]int{{2}}, trace: func([]int) { fastmat.TraceLyapunovClosedForm((*fastmat.Matrix).Transpose) },
	}, routine{
		name: "LyapunovClosedFormT", doc: "is that for LyapunovT.",
		sizes: [][]int{{2}}, trace: func([]int) { fastmat.TraceLyapunovClosedForm((*fastmat.Matrix).Copy) },
	}, routine{
		name: "Stable", doc: "tests that ρ(A) < 1.",
		sizes: squares, trace: func(s []int) { fastmat.TraceStable(s[0]) },
	}, routine{
		name: "LyapunovLanes", doc: "solves X = Q + A X Aᵀ on one vector of a Bundle's lanes, and tests the residual.", byLane: true,
		sizes: sizesUpTo(mostStatesByLane), trace: func(s []int) { fastmat.TraceCheckedLyapunov(s[0]) },
	}, routine{
		name: "Invert", doc: "inverts a without pivoting, into dst, which may be a. Its rows must have no padding.", narrowOnly: true,
		sizes: [][]int{{4}, {8}, {12}, {16}}, trace: func(s []int) { fastmat.TraceInverse(s[0]) },
	}, routine{
		name: "Factor", doc: "inverts a, and tests that it is positive definite and far from singular.", narrowOnly: true, inRows: true,
		sizes: squares[1:], trace: func(s []int) { fastmat.TraceFactor(s[0]) },
	}, routine{
		name: "SquareProduct", doc: "sets dst = a b. It needs no scratch space.", inRows: true,
		sizes: squares, trace: func(s []int) { fastmat.TraceProduct(s[0]) },
	})
}

func oneState(sizes []int) bool { return sizes[0] == 1 }

func traceRegulator(sizes []int) {
	if n, m := sizes[0], sizes[1]; n == 2 {
		fastmat.TraceRiccati(n, m, true, false)
	} else {
		fastmat.TraceRegulator(n, m)
	}
}
