package main

import (
	"slices"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/trace"
)

// These kernels fuse the products of a block.Evaluator, on either side of its Lyapunov equation.
func init() {
	rare := func(s []int) bool { return slices.Max(s[1:]) > mostInputs[s[0]] }
	shapes := slices.DeleteFunc(sizesUpTo(mostStates, mostStates), rare)
	// Two players have many more shapes, so past two inputs only equal ones have a kernel.
	pairs := slices.DeleteFunc(sizesUpTo(mostStates, mostStates, mostStates), func(s []int) bool {
		return rare(s) || s[1] != s[2] && max(s[1], s[2]) > 2
	})
	registerTraced("internal/block", routine{
		name: "Include", doc: "is Inputs.Close and Inputs.Cost.",
		narrowOnly: true, sizes: shapes, trace: func(s []int) { traceInclude(s[0], s[1]) },
	}, routine{
		name: "Differentiate", doc: "finds a player's H, H⁻¹, E and H⁻¹E, and tests that H is firmly definite.\nBelow its R, signed has a row that starts with the sign of H.",
		narrowOnly: true, sizes: shapes, trace: func(s []int) { traceDifferentiate(s[0], s[1]) },
	}, routine{
		name: "React", doc: "is Evaluator.O, by the states, the player's inputs and its opponent's.",
		narrowOnly: true, sizes: pairs, trace: func(s []int) { traceReact(s[0], s[1], s[2]) },
	})
}

func traceInclude(n, m int) {
	f, cost, b, r, k := fastmat.Input("a", n, n), fastmat.Input("q", n, n), fastmat.Input("b", n, m), fastmat.Input("r", m, m), fastmat.Input("gain", m, n)
	rk := fastmat.New(m, n)
	f.MulAdd(f, 1, b, k)
	rk.Mul(r, k)
	cost.TMulAdd(cost, 1, k, rk)
	fastmat.Output("closed", f)
	fastmat.Output("cost", cost)
	fastmat.Output("rk", rk)
}

func traceDifferentiate(n, m int) {
	b, signed, p, f, e := fastmat.Input("b", n, m), fastmat.Input("signed", m+1, m), fastmat.Input("value", n, n), fastmat.Input("closed", n, n), fastmat.Input("rk", m, n)
	bp, h, newton, cholesky := fastmat.New(m, n), signed.Top(m), fastmat.New(m, n), fastmat.NewCholesky(m)
	bp.TMul(b, p)
	h.MulAdd(h, 1, bp, b)
	h.Scale(signed.At(m, 0), h)
	definite := cholesky.Factor(h)
	e.MulAdd(e, 1, bp, f)
	cholesky.Solve(newton, e)
	fastmat.Output("curvature", h)
	fastmat.Output("inverse", cholesky.Inverse())
	fastmat.Output("slope", e)
	fastmat.Output("newton", newton)
	trace.Return(definite)
}

func traceReact(n, m, others int) {
	b, o, p := fastmat.Input("b", n, m), fastmat.Input("curvature", m, m), fastmat.Input("value", n, n)
	otherB, opponent := fastmat.Input("otherB", n, others), fastmat.InputCholesky("otherInverse", others)
	bp, cross, reaction := fastmat.New(others, n), fastmat.New(others, m), fastmat.New(others, m)
	bp.TMul(otherB, p)
	cross.Mul(bp, b)
	opponent.Solve(reaction, cross)
	o.TMulAdd(o, 1, cross, reaction)
	fastmat.Output("dst", o)
	fastmat.Output("reaction", reaction)
}
