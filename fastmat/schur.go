package fastmat

import (
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/mflq/mflq/internal/dense"
)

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

// newBalancedSchurBasis first evens out F's rows and columns by powers of two, since a rotation of
// states in unlike units would lose the small ones. U is then not orthogonal, and uT is its inverse.
func newBalancedSchurBasis(f *Matrix) *schurBasis {
	balanced, units := f.Dense(), make([]float64, f.rows)
	gonum.Implementation{}.Dgebal(lapack.Scale, f.rows, balanced.RawMatrix().Data, f.rows, units)
	b := newSchurBasis(From(balanced))
	for i := 0; b != nil && i < f.rows; i++ {
		for j := range f.cols {
			b.u.Row(i)[j] *= units[i]
			b.uT.Row(j)[i] /= units[i]
		}
	}
	return b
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
