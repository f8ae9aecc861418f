package fastmat

import "github.com/mflq/mflq/internal/trace"

// A gainSolver repeats the elimination on G, which waits for less than a product with the inverse.
type gainSolver struct {
	h, inverse *Matrix
	pivots     []pivot
}

func newGainSolver(int) *gainSolver { return new(gainSolver) }

func (s *gainSolver) factor(h *Matrix) {
	if h.rows > 2 {
		h.Symmetrize()
	}
	s.h, s.inverse = h, New(h.Dims())
	s.inverse.Copy(h)
	s.pivots = s.inverse.eliminate()
	s.pivots[0].c = s.pivots[0].b // a lone pivot is made symmetric for nothing
}

// firm fails a determinant that has overflowed or underflowed too.
func (s *gainSolver) firm() trace.Truth {
	const least, most = 1e-150, 1e150
	var tests []trace.Truth
	for _, p := range s.pivots {
		tests = append(tests, trace.AtMost(least, p.scale), trace.AtMost(p.scale, most))
		if p.last-p.first > 1 {
			tests = append(tests, trace.AtMost(least, p.a))
		}
	}
	for i := 0; i < s.h.rows && s.h.rows > 1; i++ {
		tests = append(tests, trace.AtMost(trace.Times(s.h.At(i, i), s.inverse.At(i, i)), mostCoupling))
	}
	return fold(tests, trace.Both)
}

func (m *Matrix) symmetrizeMirrored() {
	whole := New(m.Dims())
	whole.Copy(m)
	whole.Symmetrize()
	for i := range m.rows {
		m.row(i)[i/vectorLen()] = whole.row(i)[i/vectorLen()]
	}
}

func (s *gainSolver) solve(k, g *Matrix) {
	k.Copy(g)
	for _, p := range s.pivots {
		p.apply(k, false)
	}
}

// TraceBackup is plainBackup.step.
func TraceBackup(n, m int) {
	p, k := Input("next", n, n), New(m, n)
	a, b, q, r, sT := Input("a", n, n), Input("b", n, m), Input("q", n, n), Input("r", m, m), Input("crossT", m, n)
	if vectorLen() == 1 {
		p.mirror()
	}
	sound := newPlainBackup(n, m).step(p, k, a, b, q, r, sT)
	Output("p", p)
	OutputPacked("k", k)
	trace.Return(sound)
}
