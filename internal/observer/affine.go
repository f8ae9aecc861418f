package observer

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd"
)

// An Affine maps each agent's w to Own·w + Shared·w̄ + Offset, where w̄ is the population's mean.
type Affine struct {
	Own    *mat.Dense
	Shared *mat.Dense // nil where the blocks agree
	Offset []float64
}

// NewAffine joins the blocks' maps into one that takes the point from to the point to. Nil points are zero.
func NewAffine(deviation, mean *mat.Dense, from, to []float64) *Affine {
	rows, _ := deviation.Dims()
	a := &Affine{Own: deviation, Offset: make([]float64, rows)}
	copy(a.Offset, to)
	addProduct(a.Offset, -1, mean, from)
	if !mat.Equal(deviation, mean) {
		a.Shared = dense.Plus(mean, -1, deviation)
	}
	return a
}

// addProduct adds α·m·v to dst, with as many of m's columns as v has entries.
func addProduct(dst []float64, alpha float64, m *mat.Dense, v []float64) {
	for i := range dst {
		dst[i] += alpha * floats.Dot(m.RawRowView(i)[:len(v)], v)
	}
}

// A packedAffine is an [Affine] of the memory, for the kernels.
type packedAffine struct {
	parts        []law.Part // of own
	own, shared  *law.Map
	offset, base []float64 // base is Shared·w̄ + Offset
}

// pack returns left·a.
func (o *Observer) pack(left *mat.Dense, a *Affine) packedAffine {
	p := packedAffine{parts: o.Parts(dense.Product(left, a.Own))}
	p.own = law.NewMap(law.NoSummary, p.parts...)
	p.offset, p.base = simd.Floats(p.own.Width), simd.Floats(p.own.Width)
	addProduct(p.offset[:left.RawMatrix().Rows], 1, left, a.Offset)
	copy(p.base, p.offset)
	if a.Shared != nil {
		p.shared = law.NewMap(law.NoSummary, law.Trimmed(dense.Product(left, a.Shared)))
	}
	return p
}

// about sets the mean for the products that follow.
func (p *packedAffine) about(mean []float64) {
	if p.shared != nil {
		p.shared.Apply(1, law.Same(p.base), law.Same(p.offset), law.Same(mean))
	}
}
