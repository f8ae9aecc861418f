package observer

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// An Affine maps each agent's w to Own·w + Shared·w̄ + Offset, where w̄ is the population's mean.
type Affine struct {
	Own    *mat.Dense
	Shared *mat.Dense // nil where the blocks agree
	Offset []float64
	// base is Shared·w̄ + Offset.
	base []float64
}

// NewAffine joins the blocks' maps into one that takes the point from to the point to. Nil points are zero.
func NewAffine(deviation, mean *mat.Dense, from, to []float64) *Affine {
	rows, _ := deviation.Dims()
	a := &Affine{Own: deviation, Offset: make([]float64, rows), base: make([]float64, rows)}
	copy(a.Offset, to)
	addProduct(a.Offset, -1, mean, 0, from)
	copy(a.base, a.Offset)
	if !mat.Equal(deviation, mean) {
		a.Shared = dense.Clone(mean)
		a.Shared.Sub(mean, deviation)
	}
	return a
}

// about sets the mean for the calls of apply that follow.
func (a *Affine) about(mean []float64) {
	if a.Shared != nil {
		copy(a.base, a.Offset)
		addProduct(a.base, 1, a.Shared, 0, mean)
	}
}

// apply sets dst for one agent, whose w comes in two parts.
func (a *Affine) apply(dst, head, tail []float64) {
	copy(dst, a.base)
	addProduct(dst, 1, a.Own, 0, head)
	addProduct(dst, 1, a.Own, len(head), tail)
}

// addProduct adds α·m·v to dst, with the columns of m from first on.
func addProduct(dst []float64, alpha float64, m *mat.Dense, first int, v []float64) {
	for i := range dst {
		dst[i] += alpha * floats.Dot(m.RawRowView(i)[first:][:len(v)], v)
	}
}
