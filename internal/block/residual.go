package block

import "math"

// Residual measures how far p's gain is from its best response, relative to the
// stage cost and whatever the units. It is +Inf unless p's H is positive definite.
//
// It is the largest √((EᵀH⁻¹E)ᵢᵢ / scaleᵢ). EᵀH⁻¹E is what the player's best move
// would gain in a step, and its share of the Riccati equation's residual.
func (e *Evaluator) Residual(p Player) float64 {
	s := e.differentiate(p)
	if !s.Definite {
		return math.Inf(1)
	}
	if math.IsNaN(s.residual) {
		s.residual = math.Sqrt(e.worstGap(s, len(e.block.unitCost)))
	}
	return s.residual
}

// Within reports whether p's Residual is at most tolerance. When it is not, the
// first state mostly shows so, at much less cost.
func (e *Evaluator) Within(p Player, tolerance float64) bool {
	return e.worstGap(e.differentiate(p), 1) <= tolerance*tolerance && e.Residual(p) <= tolerance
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

// valueShare is the part of a state's value that counts towards its scale.
// It keeps the scale above the round-off in P.
const valueShare = 1e-4

// worstGap returns the largest (EᵀH⁻¹E)ᵢᵢ / scaleᵢ among the first states, where
// scaleᵢ is (Q + K₁ᵀR₁K₁ + K₂ᵀR₂K₂)ᵢᵢ, and a little of the state's value.
func (e *Evaluator) worstGap(s *side, states int) (worst float64) {
	value, stride := e.P.Raw()
	slope, _ := s.e.Raw()
	newton, _ := s.newton.Raw()
	stage, _ := e.cost.Raw()
	// Player 2's term, which the stage cost subtracts, is the difference of these two.
	without, _ := e.costHeld.Raw()
	with := stage
	if e.held == Player2 {
		with = without
		without, _ = e.stage.Q.Raw()
	}
	hidden := e.block.Indefinite || e.block.Crossed()
	for i, unit := range e.block.unitCost[:states] {
		gap, diagonal := 0.0, i*(stride+1)
		for entry := i; entry < len(slope); entry += stride {
			gap += slope[entry] * newton[entry]
		}
		terms := stage[diagonal] + 2*(without[diagonal]-with[diagonal])
		if hidden {
			terms = e.termSizes(i)
		}
		if ratio := gap / (terms + valueShare*(math.Abs(value[diagonal])+unit)); ratio > worst {
			worst = ratio
		} else if math.IsNaN(ratio) {
			worst = math.Inf(1)
		}
	}
	return worst
}

// termSizes adds up the magnitudes of those three terms, where the stage cost does not show them.
func (e *Evaluator) termSizes(i int) float64 {
	total := math.Abs(e.stage.Q.At(i, i))
	for p := range e.sides {
		s, cross, term := &e.sides[p], e.stage.Players[p].st, 0.0
		for row := range s.inputs {
			weighted := s.rk.At(row, i)
			if cross != nil {
				weighted -= cross.At(row, i)
			}
			term += s.k.At(row, i) * weighted
		}
		total += math.Abs(term)
	}
	return total
}
