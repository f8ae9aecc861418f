package fastmat

import "github.com/mflq/mflq/internal/trace"

// These pose the project's routines for tracing. A kernel's parameters are their Inputs and Outputs, in order.

// TraceRiccati is Riccati.solvePlain, by doubling or else in closed form. Unless crossed, it takes S for zero.
func TraceRiccati(n, m int, closedForm, crossed bool) {
	r, x, k := newPlainRiccati(n, m), New(n, n), New(m, n)
	e := inputEquation(n, m)
	if !crossed {
		e.s = nil
	}
	if n == 3 && trace.CurrentLayout() == trace.Rows {
		trace.Interleave()
	}
	r.reduce(e)
	var near, accurate trace.Truth
	if closedForm {
		r.doubling.factorSpectrum()
		x.Copy(r.doubling.h)
		regular := r.closeLoop(k, x, e)
		r.doubling.span, near = r.powers.spanOfPowers(r.closed)
		accurate = trace.Both(regular, r.accurate(x, k, e, r.doubling.span))
	} else {
		converged := r.doubling.run(roundOff, plainDoublings)
		x.Copy(r.doubling.h)
		near, accurate = r.conclude(x, k, e, r.doubling.span, r.doubling.provesStable())
		near = trace.Both(converged, near)
	}
	r.output(x, k, r.doubling.span, near, accurate)
}

func (r *plainRiccati) output(x, k *Matrix, span trace.Scalar, near, accurate trace.Truth) {
	Output("x", x)
	Output("k", k)
	Output("curvature", r.curvature)
	if trace.CurrentLayout() == trace.ByLane {
		trace.Return(trace.Both(near, accurate))
		return
	}
	Output("closed", r.closed)
	trace.Report(span)
	trace.Return(near, accurate)
}

func inputEquation(n, m int) equation {
	return equation{Input("a", n, n), Input("b", n, m), Input("q", n, n), Input("r", m, m), Input("cross", n, m)}
}

// TraceReach is plainRiccati.reduce without a cross term, where only G needs work.
func TraceReach(n, m int) {
	r := newPlainRiccati(n, m)
	regular := r.reduce(equation{a: New(n, n), b: Input("b", n, m), q: New(n, n), r: Input("r", m, m)})
	Output("reach", r.doubling.g)
	trace.Return(regular)
}

// TraceConclude is plainRiccati.conclude. The scratch space starts with the span, and then 1 if the loop is proved stable or else 0.
func TraceConclude(n, m int) {
	r, e, x, k := newPlainRiccati(n, m), inputEquation(n, m), Input("x", n, n), New(m, n)
	near, accurate := r.conclude(x, k, e, trace.Left(0), trace.AtMost(1, trace.Left(1)))
	Output("k", k)
	Output("curvature", r.curvature)
	Output("closed", r.closed)
	trace.Return(near, accurate)
}

// TraceDoubling is doubling.run, as plain doubling calls it.
func TraceDoubling(n int) {
	d := newDoubling(n)
	d.a, d.g, d.h = Input("a", n, n), Input("reach", n, n), Input("h", n, n)
	d.g.mirror()
	d.h.mirror()
	converged := d.run(roundOff, plainDoublings)
	Output("x", d.h)
	trace.Report(d.span)
	trace.Report(d.reach)
	trace.Return(converged)
}

// TraceLyapunov is plainLyapunov.sum, from the power that start makes of a.
func TraceLyapunov(n int, start func(power, a *Matrix)) {
	l, a, x, tolerance := newPlainLyapunov(n), Input("a", n, n), Input("q", n, n), trace.Splat(trace.NewPointer("tolerance").Load(0), 0)
	start(l.power, a)
	if x.across > 1 {
		trace.Interleave()
	}
	ended, complete := l.sum(x, tolerance, trace.Times(tolerance, tolerance))
	Output("x", x)
	Output("power", l.power)
	trace.Report(l.span)
	trace.Return(ended, complete)
}

// TraceLyapunovClosedForm is solveTwoStates, likewise.
func TraceLyapunovClosedForm(start func(power, a *Matrix)) {
	l, a, x := newPlainLyapunov(2), Input("a", 2, 2), Input("q", 2, 2)
	start(l.power, a)
	solved := l.solveTwoStates(x)
	Output("x", x)
	trace.Report(l.span)
	trace.Return(solved)
}

// EstimateT is that of Lyapunov, by its first method alone. It cannot go on with a sum that is
// not complete, so its caller can have it end at a share of the tolerance.
func EstimateT(x, a, q *Matrix, tolerance, share trace.Scalar) (ended, complete trace.Truth) {
	l := newPlainLyapunov(a.rows)
	l.power.Copy(a)
	x.Copy(q)
	if a.rows == 2 {
		return trace.Mask(0, wideLen), l.solveTwoStates(x) // a failure proves nothing
	}
	tolerance = trace.Max(tolerance, rootRoundOff)
	return l.sum(x, trace.Times(tolerance, share), trace.Times(tolerance, tolerance))
}

// TraceCheckedLyapunov sums X = Q + A X Aᵀ and checks it. A lane cannot
// go on by itself, so all take the further step that a badly scaled X needs, which the span does not count.
func TraceCheckedLyapunov(n int) {
	l, a, q, x, aT := newPlainLyapunov(n), Input("a", n, n), Input("q", n, n), New(n, n), New(n, n)
	aT.Transpose(a)
	l.power.Copy(aT)
	x.Copy(q)
	x.Symmetrize()
	ended, complete := l.sum(x, trace.Number(roundOff), trace.Number(roundOff))
	l.span = trace.Times(l.span, 0.5)
	Output("x", x)
	trace.Return(trace.Both(trace.Both(ended, complete), l.accurate(x, aT, q)))
}

// TraceStable is plainLyapunov.stable.
func TraceStable(n int) { trace.Return(newPlainLyapunov(n).stable(Input("a", n, n))) }

// TraceProduct is Matrix.Mul for squares.
func TraceProduct(n int) {
	product := New(n, n)
	product.Mul(Input("a", n, n), Input("b", n, n))
	Output("dst", product)
}

// TraceInverse is inverter.invert. Its first pivot reads every entry, so the result may overwrite them.
func TraceInverse(n int) {
	a := Input("a", n, n)
	a.eliminate()
	Output("dst", a)
}

// TraceFactor is Cholesky.Factor.
func TraceFactor(n int) {
	c := NewCholesky(n)
	firm := c.Factor(Input("a", n, n))
	Output("inverse", c.inverse)
	trace.Return(firm)
}
