package observer

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// DesignTarget sets a block's map from a bias to the rest point with the least xᵀQx, and
// then the least uᵀRu. Units holds a size for each state and then each input, at which all matter alike.
func (m *Model) DesignTarget(block int, q, r *mat.Dense, units []float64) error {
	s, b := m.Sizes(), m.Blocks[block]
	n, size := s.States, s.States+s.Inputs
	// In those units, (I − A)x − Bu = Bias·b.
	rest, load, weights := mat.NewDense(n, size, nil), dense.Clone(b.Bias), [2]*mat.Dense{mat.NewDense(size, size, nil), mat.NewDense(size, size, nil)}
	rest.Copy(dense.Identity(n))
	dense.AddAt(rest, 0, 0, -1, b.A)
	dense.AddAt(rest, 0, n, -1, b.B)
	rest.Apply(func(i, j int, v float64) float64 { return v * units[j] / units[i] }, rest)
	load.Apply(func(i, _ int, v float64) float64 { return v / units[i] }, load)
	weights[0].Copy(q)
	dense.AddAt(weights[1], n, n, 1, r)

	target, freedom := dense.Solutions(rest, load, dense.ModelError*min(1, mat.Norm(rest, 2)))
	miss := dense.Plus(dense.Product(rest, target), -1, load)
	for j := range s.Biases {
		if column := mat.Col(nil, j, miss); !(mat.Norm(miss.ColView(j), 2) <= math.Sqrt(dense.ModelError)*mat.Norm(load.ColView(j), 2)) {
			return fault.NoSolution("%v leaves no rest point%s: it pushes %v, and no steady input can push back; drop that column of bias",
				fault.Unnamed("bias", j), m.where(block), fault.State(dense.LargestEntry(column)))
		}
	}
	for _, weight := range weights {
		if freedom == nil {
			break
		}
		// With W = CᵀC, move within the freedom N to the least ‖C(z + Na)‖.
		weight.Apply(func(i, j int, v float64) float64 { return v * units[i] * units[j] }, weight)
		root := dense.Root(weight)
		move, left := dense.Solutions(dense.Product(root, freedom), dense.Product(root, target), 10*dense.ModelError*mat.Norm(root, 2))
		target.Sub(target, dense.Product(freedom, move))
		if left == nil {
			break
		}
		freedom = dense.Product(freedom, left)
	}
	target.Apply(func(i, _ int, v float64) float64 { return v * units[i] }, target)
	m.Blocks[block].Target = target
	return nil
}
