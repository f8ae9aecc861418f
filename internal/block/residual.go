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

// Gap is the square of Residual. It spares a learner the root at each step.
func (e *Evaluator) Gap(p Player) float64 {
	return e.differentiate(p).gap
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

// addSizes adds to the magnitudes in the row dst those in sizes.
func addSizes(dst, sizes *fastmat.Matrix) {
	terms := dst.Row(0)
	for i, size := range sizes.Row(0)[:len(terms)] {
		terms[i] = size + math.Abs(terms[i])
	}
}

// worstGap returns the largest of a row of gaps, each over its scale: a loop's sizes and a little of the state's value.
func worstGap(gaps, sizes, p *fastmat.Matrix) (worst float64) {
	value, stride := p.Raw()
	scales := sizes.Row(0)
	for i, gap := range gaps.Row(0)[:len(scales)] {
		// Magnitudes are ordered as their bits are, with NaN last, and integers compare without branches.
		ratio := math.Abs(gap / (scales[i] + valueShare*math.Abs(value[i*(stride+1)])))
		worst = math.Float64frombits(max(math.Float64bits(worst), math.Float64bits(ratio)))
	}
	if math.IsNaN(worst) {
		return math.Inf(1)
	}
	return worst
}
