package fastmat

import "github.com/mflq/mflq/internal/trace"

// A gainSolver repeats the elimination on G, which waits for less than a product with the inverse.
type gainSolver struct{ pivots []pivot }

func newGainSolver(int) *gainSolver { return new(gainSolver) }

func (s *gainSolver) factor(h *Matrix) trace.Truth {
	if h.rows > 2 {
		h.Symmetrize()
	}
	firm := NewCholesky(h.rows).Factor(h)
	s.pivots = h.eliminate()
	s.pivots[0].c = s.pivots[0].b // a lone pivot is made symmetric for nothing
	return firm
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
	Output("k", k)
	trace.Return(sound)
}
