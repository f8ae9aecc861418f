package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A Backup runs a regulator's Riccati recursion, for the cost xᵀQx + uᵀRu + 2xᵀSu and the law u = −Kx.
// Its steps allocate nothing.
type Backup struct {
	plain    *plainBackup // nil where there is a kernel
	traced   kernel.BackupFunc
	scratch  []float64
	k, spare *Matrix
	change   *Matrix // in P, over one step
}

// NewBackup returns a backup for n states and m inputs.
func NewBackup(n, m int) *Backup {
	w := new(Backup)
	allocate(shape{&w.k, m, n}, shape{&w.spare, n, n}, shape{&w.change, n, n})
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
)

// Run takes the value matrix p back by as many steps as gains has room for, and fills that from the
// end with each step's K, row by row. It is given Sᵀ. It reports false, and leaves p undefined, at
// an R + BᵀPB that is not positive definite, or too near singular for K to be accurate.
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
		if !w.plain.step(p, w.k, a, b, q, r, sT) {
			return false
		}
		w.k.storeRows(gains[end-m*n : end])
	}
	p.Symmetrize()
	return true
}

func (w *Backup) runTraced(gains []float64, p *Matrix, a, b, q, r, sT *float64) bool {
	size := w.k.rows * w.k.cols
	next, value, scratch := p.first(), w.spare.first(), &w.scratch[0]
	for end := len(gains); end >= size; end -= size {
		if !w.traced(next, a, b, q, r, sT, value, &gains[end-size], scratch).Passed(0) {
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

func (s *gainSolver) solve(k, g *Matrix) { s.Solve(k, g) }

// symmetrizeMirrored is Symmetrize after symmetricProduct, which in a kernel leaves only the diagonal blocks to do.
func (m *Matrix) symmetrizeMirrored() { m.Symmetrize() }
