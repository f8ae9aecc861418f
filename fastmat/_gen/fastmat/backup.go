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

// firm leaves H's signs to a test of their own. It fails a determinant that has overflowed or underflowed too.
func (s *gainSolver) firm() trace.Truth {
	const least, most = 1e-150, 1e150
	var tests []trace.Truth
	for _, p := range s.pivots {
		scale := trace.Abs(p.scale)
		tests = append(tests, trace.AtMost(least, scale), trace.AtMost(scale, most))
	}
	for i := 0; i < s.h.rows && s.h.rows > 1; i++ {
		tests = append(tests, trace.AtMost(trace.Times(s.h.At(i, i), s.inverse.At(i, i)), mostCoupling))
	}
	return fold(tests, trace.Both)
}

func (m *Matrix) symmetrizeDiagonalBlocks() {
	whole := New(m.Dims())
	whole.Copy(m)
	whole.Symmetrize()
	for i := range m.rows {
		m.row(i)[i/vectorLen()] = whole.row(i)[i/vectorLen()]
	}
}

// solve spends one more operation on each vector of a small p, so that only one waits for the division.
func (s *gainSolver) solve(k, p, g *Matrix) {
	k.Copy(g)
	if len(s.pivots) > 1 || len(p.values) > narrowLen || trace.CurrentLayout() == trace.ByLane {
		for _, pivot := range s.pivots {
			pivot.apply(k, false)
		}
		p.symmetricProduct(p, -1, g, k, transposed)
		return
	}
	unscaled, change := s.pivots[0], New(p.Dims())
	unscaled.scale = trace.Number(1)
	unscaled.apply(k, false)
	change.symmetricProduct(nil, 1, g, k, transposed)
	p.fill(func(i, v int) value { return trace.AddProduct(p.row(i)[v], -1, change.row(i)[v], s.pivots[0].scale) })
	k.Scale(s.pivots[0].scale, k)
}

// urgentProduct sums a small product in two halves.
func (m *Matrix) urgentProduct(c, a, b *Matrix, how productForm) {
	if b.rows != narrowLen || m.across > 1 {
		m.product(c, 1, a, b, how)
		return
	}
	var halves [2]*Matrix
	for half := range halves {
		part := New(b.Dims())
		copy(part.values[2*half:], b.values[2*half:][:2])
		halves[half] = New(m.Dims())
		halves[half].product([]*Matrix{c, nil}[half], 1, a, part, how)
	}
	m.Add(halves[0], halves[1])
}

// TraceBackup is plainBackup.step.
func TraceBackup(n, m int) {
	p, k := Input("next", n, n), New(m, n)
	a, b, q, r, sT := Input("a", n, n), Input("b", n, m), Input("q", n, n), Input("r", m, m), Input("crossT", m, n)
	if vectorLen() == 1 {
		p.mirror()
	}
	w := newPlainBackup(n, m)
	firm := w.step(p, k, a, b, q, r, sT)
	Output("p", p)
	if trace.CurrentLayout() == trace.ByLane {
		Output("k", k)
		trace.Return(trace.Both(firm, allPositive(w.inputs.pivots)))
		return
	}
	OutputPacked("k", k)
	if m > 1 {
		Output("h", w.h)
	} else {
		trace.NewPointer("h")
	}
	trace.Return(firm, allPositive(w.inputs.pivots))
}
