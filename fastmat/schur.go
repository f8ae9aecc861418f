package fastmat

import (
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
)

// A schurBasis is an orthogonal U with F = U T Uᵀ and T quasi-triangular.
//
// Squaring an F whose powers grow by many orders before they decay, such as a
// companion form, moves its poles. Squaring T does not. The basis costs as much
// as a hundred solves, so it is the last resort. A nil basis is the identity.
type schurBasis struct{ triangle, u, uT, scratch *Matrix }

// newSchurBasis returns nil if the decomposition fails.
func newSchurBasis(f *Matrix) *schurBasis {
	if !finite(f.MaxAbs()) {
		return nil
	}
	n, lapack64 := f.rows, gonum.Implementation{}
	b := &schurBasis{From(f), New(n, n), New(n, n), New(n, n)}
	t, u, reflectors, work := b.triangle, b.u, make([]float64, n-1), make([]float64, 64*n)
	lapack64.Dgehrd(n, 0, n-1, t.data, t.stride, reflectors, work, len(work))
	u.Copy(t)
	lapack64.Dorghr(n, 0, n-1, u.data, u.stride, reflectors, work, len(work))
	if lapack64.Dhseqr(lapack.EigenvaluesAndSchur, lapack.SchurOrig, n, 0, n-1, t.data, t.stride,
		make([]float64, n), make([]float64, n), u.data, u.stride, work, len(work)) != 0 {
		return nil
	}
	for i := 2; i < n; i++ {
		clear(t.Row(i)[:i-1])
	}
	b.uT.Transpose(u)
	return b
}

// enter sets each X to UᵀX U.
func (b *schurBasis) enter(matrices ...*Matrix) {
	for i := 0; b != nil && i < len(matrices); i++ {
		b.turn(matrices[i], b.u)
	}
}

// leave undoes enter.
func (b *schurBasis) leave(x *Matrix) {
	if b != nil {
		b.turn(x, b.uT)
	}
}

func (b *schurBasis) turn(x, by *Matrix) {
	b.scratch.Mul(x, by)
	x.TMul(by, b.scratch)
}
