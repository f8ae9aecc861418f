package identify

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// Barred terms must move a block's response by at least minBarMismatch to be kept; rounding in a log, or
// a faint nonlinearity, stays below that. They are kept from maxBarMismatch on, whatever the fit's bias.
const minBarMismatch, maxBarMismatch = 0.002, 0.15

// needsBars reports whether the blocks' own fits are further from the pooled one than their bias explains.
func (id *identifier) needsBars(separate, pooled *estimate) bool {
	fitted, err := id.assemble(separate.models, id.inflated(separate))
	if err != nil {
		return true
	}
	loops, err := id.closeLoops(fitted, separate.models)
	if err != nil {
		return true
	}
	var bias, apart float64
	for b, l := range loops {
		if r := separate.rivals[b]; r != nil {
			// A rival shows about half of a bias, and the two blocks' may be opposed.
			bias = max(bias, 4*l.mismatch(*r, false))
		}
		apart = max(apart, l.mismatch(rival{model: pooled.models[b]}, true))
	}
	return apart > max(minBarMismatch, min(bias, maxBarMismatch))
}

// A pooling joins two independent fits of one plant, row by row: θ = θ₁ + C₁(C₁ + C₂)⁻¹(θ₂ − θ₁).
type pooling struct {
	shared, second []int        // the columns that both fits gave, and that only the second did
	weights        []*mat.Dense // C₁(C₁ + C₂)⁻¹, by row; nil leaves the first fit's row
	// differ says that the fits are further apart than chance allows, which is Wald's test.
	differ bool
}

func newPooling(first, second *leastSquares) *pooling {
	p := &pooling{}
	for _, j := range second.fitted {
		if slices.Contains(first.fitted, j) {
			p.shared = append(p.shared, j)
		} else {
			p.second = append(p.second, j)
		}
	}
	n, _ := first.ab.Dims()
	for i := range n {
		own := first.covariance(i, p.shared)
		precision := inverse(dense.Plus(own, 1, second.covariance(i, p.shared)))
		if precision == nil {
			p.differ, p.weights = true, append(p.weights, nil) // so the consequences decide
			continue
		}
		apart := p.difference(i, first.ab, second.ab)
		p.differ = p.differ || exceedsChance(mat.Inner(apart, precision, apart), len(p.shared), second.freedom, chance/float64(n))
		p.weights = append(p.weights, dense.Product(own, precision))
	}
	return p
}

// covariance is that of some entries in row i of ab.
func (ls *leastSquares) covariance(i int, entries []int) *mat.Dense {
	c, variance := mat.NewDense(len(entries), len(entries), nil), ls.variance(i)
	c.Apply(func(a, b int, _ float64) float64 { return variance * ls.inverse.At(entries[a], entries[b]) }, c)
	return c
}

func (p *pooling) difference(i int, first, second *mat.Dense) *mat.VecDense {
	apart := mat.NewVecDense(len(p.shared), nil)
	for a, j := range p.shared {
		apart.SetVec(a, second.At(i, j)-first.At(i, j))
	}
	return apart
}

// join returns the [A B] that best suits both fits.
func (p *pooling) join(first, second *mat.Dense) *mat.Dense {
	joined := mat.DenseCopyOf(first)
	for _, j := range p.second {
		joined.SetCol(j, mat.Col(nil, j, second))
	}
	for i, weight := range p.weights {
		apart := p.difference(i, first, second).RawVector().Data
		for a := 0; weight != nil && a < len(p.shared); a++ {
			joined.RawRowView(i)[p.shared[a]] += floats.Dot(weight.RawRowView(a), apart)
		}
	}
	return joined
}
