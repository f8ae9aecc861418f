package fastmat

// A lowRankStep is one of the first doublings, while G = B E has a rank of at most two thirds of its size.
// By Woodbury's identity W G = B (I + E H B)⁻¹E, so only a small matrix is inverted.
type lowRankStep struct {
	// bT is Bᵀ. The other matrices are scratch space.
	bT, e               *Matrix
	b, core, solved, eh *Matrix
	inverter
}

// smallestLowRank is the least size at which the saved arithmetic outweighs the further calls.
const smallestLowRank = 12

// newLowRankSteps returns the steps that are worth taking. Each doubles the rank.
func newLowRankSteps(n, m int) (steps []*lowRankStep) {
	for rank := m; n >= smallestLowRank && rank > 0 && 3*rank <= 2*n; rank *= 2 {
		s := &lowRankStep{inverter: newInverter(rank)}
		s.unpivoted = newUnpivoted(rank)
		allocate(shape{&s.bT, rank, n}, shape{&s.e, rank, n}, shape{&s.b, n, rank},
			shape{&s.core, rank, rank}, shape{&s.solved, rank, n}, shape{&s.eh, rank, n})
		steps = append(steps, s)
	}
	return steps
}

// take does the step on d, and gives the next one, which may be nil, its factors. It reports whether W exists.
func (s *lowRankStep) take(d *doubling, next *lowRankStep) bool {
	s.b.Transpose(s.bT)
	s.eh.Mul(s.e, d.h)
	s.core.Mul(s.eh, s.b)
	s.core.AddDiagonal(1)
	regular := s.invert(s.core)
	if !regular {
		return false
	}
	s.solved.Mul(s.core, s.e)
	// W A = A − W G H A, and H += AᵀH W A
	d.ha.Mul(d.h, d.a)
	s.eh.Mul(s.solved, d.ha)
	d.wa.MulAdd(d.a, -1, s.b, s.eh)
	d.h.symmetricProduct(d.h, 1, d.ha, d.wa, transposed)
	// G += A W G Aᵀ, whose factors join those of G.
	d.ha.Transpose(d.a)
	s.eh.Mul(s.solved, d.ha)
	s.solved.Mul(s.bT, d.ha)
	d.g.symmetricProduct(d.g, 1, s.solved, s.eh, transposed)
	if next != nil {
		next.bT.stack(s.bT, s.solved)
		next.e.stack(s.e, s.eh)
	}
	d.w.Mul(d.a, d.wa)
	d.a.swap(d.w)
	return true
}

// stack sets m to the rows of top and then of bottom.
func (m *Matrix) stack(top, bottom *Matrix) { copy(m.data[copy(m.data, top.data):], bottom.data) }

// latencyBound is false outside a kernel, where the calls take longer than a chain of products.
func (*doubling) latencyBound() bool { return false }

// doubleInGeneral is plain doubling for the sizes that have no kernel. It follows reduce.
func (r *Riccati) doubleInGeneral() bool {
	d := r.doubling
	for i, step := range r.lowRank {
		if i == 0 {
			step.bT.Copy(r.bT)
			step.e.Mul(r.inputs.inverse, r.bT)
		}
		var next *lowRankStep
		if i+1 < len(r.lowRank) {
			next = r.lowRank[i+1]
		}
		regular := step.take(d, next)
		if !regular {
			return false
		}
	}
	d.unpivoted = r.unpivoted
	converged := d.run(roundOff, plainDoublings-len(r.lowRank))
	d.unpivoted, d.span = nil, d.span*float64(int(1)<<len(r.lowRank))
	return converged
}
