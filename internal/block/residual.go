package block

import (
	"math"

	"github.com/mflq/mflq/fastmat"
)

// Residual measures how far p's gain is from its best response, relative to the
// stage cost and whatever the units. It is +Inf unless p's H is positive definite.
//
// It is the largest √((EᵀH⁻¹E)ᵢᵢ / scaleᵢ). EᵀH⁻¹E is what the player's best move
// would gain in a step, and its share of the Riccati equation's residual.
func (e *Evaluator) Residual(p Player) float64 { return math.Sqrt(e.Gap(p)) }

// Gap is the square of Residual, for a loop that cannot wait for a root.
func (e *Evaluator) Gap(p Player) float64 {
	s := e.differentiate(p)
	if !s.Definite {
		return math.Inf(1)
	}
	return s.gap
}

// WellConditioned reports whether no state's value is so far above its cost for one step
// that the round-off in P, which grows as the square of that ratio, could pass for a residual.
func (e *Evaluator) WellConditioned() bool {
	const mostRatio = 1e3
	value, stride := e.P.Raw()
	for i, unit := range e.block.unitCost {
		if math.Abs(value[i*(stride+1)]) > mostRatio*unit {
			return false
		}
	}
	return true
}

// addTermSizes sets the row dst to sizes, plus the magnitudes on the diagonal of kᵀrk.
func addTermSizes(dst, sizes, k, rk *fastmat.Matrix) {
	sums := dst.Row(0)
	for i, size := range sizes.Row(0) {
		sums[i] = size + math.Abs(columnDot(k, rk, i))
	}
}

// worstGap returns the largest (EᵀH⁻¹E)ᵢᵢ / scaleᵢ, where scaleᵢ is a loop's sizes and a little of the state's value.
func worstGap(e, newton, sizes, p *fastmat.Matrix) (worst float64) {
	value, stride := p.Raw()
	for i, size := range sizes.Row(0) {
		if ratio := columnDot(e, newton, i) / (size + valueShare*math.Abs(value[i*(stride+1)])); ratio > worst {
			worst = ratio
		} else if math.IsNaN(ratio) {
			worst = math.Inf(1)
		}
	}
	return worst
}

// columnDot returns (aᵀb)ᵢᵢ.
func columnDot(a, b *fastmat.Matrix, i int) (sum float64) {
	left, stride := a.Raw()
	right, _ := b.Raw()
	right = right[:len(left)]
	for ; uint(i) < uint(len(left)); i += stride {
		sum += left[i] * right[i]
	}
	return sum
}
