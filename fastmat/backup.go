package fastmat

import (
	"math"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A Backup runs the Riccati recursion, for the cost xᵀQx + uᵀRu + 2xᵀSu and the law u = −Kx.
// Its steps allocate nothing, but a long run borrows a workspace.
type Backup struct {
	// Maximisers is the number of last inputs that raise the cost, as a game's second player does.
	// Only small sizes, on vector kernels, take any.
	Maximisers int

	plain       *plainBackup // nil where there is a kernel
	traced      kernel.BackupFunc
	hasLanes    bool
	scratch     []float64
	k, h, spare *Matrix
	change      *Matrix // in P, over one step
}

// NewBackup returns a backup for n states and m inputs.
func NewBackup(n, m int) *Backup {
	w := new(Backup)
	allocate(shape{&w.k, m, n}, shape{&w.h, m, m}, shape{&w.spare, n, n}, shape{&w.change, n, n})
	lanes, _ := kernel.BackupLanes.For(n, m)
	w.hasLanes = lanes != nil
	traced, words := kernel.Backup.For(n, m)
	if traced != nil && w.spare.paddedNarrowly() {
		w.traced, w.scratch = traced, simd.Floats(words+1)
	} else {
		w.plain = newPlainBackup(n, m)
	}
	return w
}

const (
	// firstLook is the steps before the first look for a fixed point. Later looks are ever further apart.
	firstLook = 24
	// settledChange is the round-off of one step, relative to P's diagonal.
	settledChange = 0x1p-47
	// slowChange is a change, at the second look, from which settling takes hundreds of steps.
	slowChange = 1e-5
)

// Run takes the value matrix p back by as many steps as gains has room for, and fills that from the
// end with each step's K, row by row. It is given Sᵀ. It reports false, and leaves p undefined, at
// an R + BᵀPB that is not positive definite in the inputs that minimise and negative definite in
// the others, or that is too near singular for K to be accurate.
// Once P has settled, the earlier steps all get the same K without being worked out.
func (w *Backup) Run(gains []float64, p, a, b, q, r, sT *Matrix) bool {
	m, n := w.k.Dims()
	for _, square := range [...]*Matrix{p, a, q} {
		square.mustBe(n, n)
	}
	b.mustBe(n, m)
	r.mustBe(m, m)
	sT.mustBe(m, n)
	size := m * n
	inLanes := w.hasLanes && w.Maximisers == 0
	for steps := firstLook; len(gains) > 2*steps*size; steps += steps / 4 {
		rest := len(gains) - steps*size
		if !w.stepThrough(gains[rest+size:], p, a, b, q, r, sT) {
			return false
		}
		w.change.Copy(p)
		gains = gains[:rest+size]
		if !w.stepThrough(gains[rest:], p, a, b, q, r, sT) {
			return false
		}
		w.change.Sub(w.change, p)
		if w.change.smallBeside(p, settledChange) && w.stabilises(gains[rest:], a, b) {
			repeatLast(gains, size)
			return true
		}
		gains = gains[:rest]
		// Segments pay only if the recursion is far from settling.
		if inLanes && steps > firstLook && !w.change.smallBeside(p, slowChange) {
			gains, inLanes = stepInSegments(gains, p, a, b, q, r, sT)
			steps = firstLook
		}
	}
	return w.stepThrough(gains, p, a, b, q, r, sT)
}

// stabilises reports whether A − BK is stable. Otherwise a change too small to see may yet grow.
func (w *Backup) stabilises(gain []float64, a, b *Matrix) bool {
	w.k.loadRows(gain, w.k.cols)
	w.spare.MulAdd(a, -1, b, w.k)
	return NewLyapunov(a.rows).Stable(w.spare)
}

// repeatLast fills all with copies of its last size entries.
func repeatLast(all []float64, size int) {
	for start := len(all) - size; start > 0; {
		count := min(start, len(all)-start)
		start -= copy(all[start-count:start], all[start:])
	}
}

// stepThrough is Run with every step worked out.
func (w *Backup) stepThrough(gains []float64, p, a, b, q, r, sT *Matrix) bool {
	m, n := w.k.Dims()
	if w.traced != nil {
		return w.runTraced(gains, p, a.first(), b.first(), q.first(), r.first(), sT.first())
	}
	for end := len(gains); end >= m*n; end -= m * n {
		if w.Maximisers > 0 || !w.plain.step(p, w.k, a, b, q, r, sT) {
			return false
		}
		w.k.Store(gains[end-m*n : end])
	}
	p.Symmetrize()
	return true
}

func (w *Backup) runTraced(gains []float64, p *Matrix, a, b, q, r, sT *float64) bool {
	size := w.k.rows * w.k.cols
	next, value, h, scratch := p.first(), w.spare.first(), w.h.first(), &w.scratch[0]
	for end := len(gains); end >= size; end -= size {
		failures := w.traced(next, a, b, q, r, sT, value, &gains[end-size], h, scratch)
		sound := failures == 0
		if w.Maximisers > 0 {
			sound = failures.Passed(0) && w.isSaddle()
		}
		if !sound {
			return false
		}
		next, value = value, next
	}
	if next != p.first() {
		p.Copy(w.spare)
	}
	p.Symmetrize()
	return true
}

// isSaddle reports whether H is firmly definite in each player's inputs, and couples the two so little that
// a kernel needs no pivoting. It leaves on H's diagonal the pivots of each player's block.
func (w *Backup) isSaddle() bool {
	const mostCross = 100
	h, stride, m := w.h.data, w.h.stride, w.h.rows
	split := m - w.Maximisers
	for k := range m {
		first, sign := 0, 1.0
		if k >= split {
			first, sign = split, -1
		}
		row, given := h[k*stride:][:k+1], h[k*(stride+1)]
		for j := first; j < k; j++ {
			factor := row[j] / h[j*(stride+1)]
			for i := j + 1; i <= k; i++ {
				row[i] -= factor * h[i*stride+j]
			}
		}
		if !(sign*row[k]*mostCoupling > math.Abs(given)) {
			return false
		}
		for j, cross := range row[:first] {
			if !(cross*cross <= -mostCross*row[k]*h[j*(stride+1)]) {
				return false
			}
		}
	}
	return split > 0
}

// A gainSolver solves HK = G for the symmetric part of H.
type gainSolver struct {
	*Cholesky
	sound bool
}

func newGainSolver(m int) *gainSolver { return &gainSolver{Cholesky: NewCholesky(m)} }

// factor overwrites h.
func (s *gainSolver) factor(h *Matrix) {
	h.Symmetrize()
	s.sound = s.Factor(h)
	for i := range h.rows {
		s.sound = s.sound && h.At(i, i)*s.inverse.At(i, i) <= mostCoupling
	}
}

// firm reports whether H is positive definite and well conditioned.
func (s *gainSolver) firm() bool { return s.sound }

// solve also takes GᵀK from p.
func (s *gainSolver) solve(k, p, g *Matrix) {
	s.Solve(k, g)
	p.lowerProduct(p, -1, g, k)
	p.mirror()
}

// urgentProduct sets m = c + op(a) b, and tells a kernel that the rest of a step waits for it. c may be nil.
func (m *Matrix) urgentProduct(c, a, b *Matrix, how productForm) { m.product(c, 1, a, b, how) }

// symmetrizeDiagonalBlocks does to those blocks, of a vector's width, what mirror does to the rest.
func (m *Matrix) symmetrizeDiagonalBlocks() {
	for top, vector := 0, m.set.Len(); top < m.rows; top += vector {
		kernel.Symmetrize(m.set, &m.data[top*(m.stride+1)], simd.Parts(min(vector, m.rows-top), simd.NarrowLen), m.stride*simd.EntryBytes)
	}
	m.clearSpareRows()
}
