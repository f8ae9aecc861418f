package fastmat

import "github.com/mflq/mflq/internal/dense"

// A schurBasis is an orthogonal U with F = U T Uᵀ and T quasi-triangular.
//
// Squaring an F whose powers grow by many orders before they decay, such as a
// companion form, moves its poles. Squaring T does not. The basis costs as much
// as a hundred solves, so it is the last resort. A nil basis is the identity.
type schurBasis struct{ triangle, u, uT, scratch *Matrix }

// newSchurBasis returns nil if the decomposition fails.
func newSchurBasis(f *Matrix) *schurBasis {
	u, triangle := dense.Schur(f)
	if u == nil {
		return nil
	}
	return &schurBasis{From(triangle), From(u), From(u.T()), New(f.rows, f.rows)}
}

// enter sets each X to UᵀX U.
func (b *schurBasis) enter(matrices ...*Matrix) {
	for i := 0; b != nil && i < len(matrices); i++ {
		b.transform(matrices[i], b.u)
	}
}

// leave undoes enter.
func (b *schurBasis) leave(x *Matrix) {
	if b != nil {
		b.transform(x, b.uT)
	}
}

func (b *schurBasis) transform(x, by *Matrix) {
	b.scratch.Mul(x, by)
	x.TMul(by, b.scratch)
}
