// Package block stands in for the project's package of that name, as far as its files plain_*.go need.
package block

import (
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/trace"
)

// signedTerms is empty, as the kernels leave cross terms to their caller.
type signedTerms struct{}

func addSizes(dst, sizes *fastmat.Matrix) { dst.Add(sizes, dst.Abs()) }

// gapIsFinite is the test of the last worstGap, which has no room to return it.
var gapIsFinite trace.Truth

func worstGap(gaps, sizes, p *fastmat.Matrix) (gap trace.Scalar) {
	scales := fastmat.New(sizes.Dims())
	scales.AddScaled(sizes, valueShare, p.DiagonalSizes())
	gap, gapIsFinite = fastmat.GreatestRatio(gaps, scales)
	return gap
}

// posed is a side whose matrices come from the operands, with those that it works on.
type posed struct {
	plainSide
	in            Inputs
	without, with closedLoop
	p             *fastmat.Matrix
}

func pose(n, m, others int) *posed {
	loop := func(suffix string) closedLoop {
		return closedLoop{fastmat.Input("f"+suffix, n, n), fastmat.Input("cost"+suffix, n, n), fastmat.Input("sizes"+suffix, 1, n)}
	}
	s := &posed{without: loop("Without"), with: loop(""), p: fastmat.Input("p", n, n), in: Inputs{
		B: fastmat.Input("b", n, m), R: fastmat.Input("r", m, m), weight: fastmat.Input("weight", m, m), sign: trace.Given("sign"), signedTerms: signedTerms{},
	}}
	s.plainSide = newPlainSide(&s.in, others)
	s.k, s.rk = fastmat.Input("k", m, n), fastmat.Input("rk", m, n)
	return s
}

// traceInclude also copies the gain, so that a step to an improved one needs no call of its own.
func (s *posed) traceInclude() {
	fastmat.Output("copyOfK", s.k)
	s.include(&s.with, &s.without)
	fastmat.Output("f", s.with.f)
	fastmat.Output("cost", s.with.cost)
	fastmat.Output("sizes", s.with.sizes)
	fastmat.Output("rk", s.rk)
}

func (s *posed) traceDifferentiate() (sound trace.Truth) {
	trace.Report(s.differentiate(&s.with, s.p))
	fastmat.Output("h", s.H)
	fastmat.Output("inverse", s.cholesky.Inverse())
	fastmat.Output("e", s.e)
	fastmat.Output("improved", s.improved)
	return trace.Both(s.Definite, gapIsFinite)
}

// TraceInclude is plainSide.include.
func TraceInclude(n, m int) { pose(n, m, 0).traceInclude() }

// TraceDifferentiate is plainSide.differentiate.
func TraceDifferentiate(n, m int) { trace.Return(pose(n, m, 0).traceDifferentiate()) }

// TraceVary is both, with the Lyapunov equation between them.
func TraceVary(n, m int) {
	s := pose(n, m, 0)
	s.traceInclude()
	ended, complete := fastmat.EstimateT(s.p, s.with.f, s.with.cost, trace.Given("tolerance"), trace.Given("share"))
	fastmat.Output("p", s.p)
	trace.Return(ended, trace.Both(complete, s.traceDifferentiate()))
}

func poseReaction(n, m, others int) *posed {
	s := pose(n, m, others)
	s.H = fastmat.Input("h", m, m)
	bp := fastmat.New(others, n)
	bp.TMul(fastmat.Input("otherB", n, others), s.p)
	s.react(bp, fastmat.InputCholesky("otherInverse", others).Solve)
	return s
}

// TraceReact is plainSide.react.
func TraceReact(n, m, others int) {
	s := poseReaction(n, m, others)
	fastmat.Output("o", s.o)
	fastmat.Output("reaction", s.reaction)
}

// TraceLead is that and plainSide.lead. Each vector of a gain is read once, so it can be overwritten.
func TraceLead(n, m, others int) {
	s, follower := poseReaction(n, m, others), &plainSide{k: fastmat.New(others, n), improved: fastmat.Input("otherImproved", others, n)}
	s.e = fastmat.Input("e", m, n)
	square, definite := s.lead(follower)
	fastmat.Output("k", s.k)
	fastmat.Output("otherK", follower.k)
	trace.Report(square)
	trace.Return(definite)
}
