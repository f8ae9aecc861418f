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
		e.scratch.TMul(s.e, s.newton)
		worst := 0.0
		for i := range e.block.unitCost {
			if ratio := e.scratch.At(i, i) / e.scale(i); ratio > worst {
				worst = ratio
			} else if math.IsNaN(ratio) {
				worst = math.Inf(1)
			}
		}
		s.residual = math.Sqrt(worst)
	}
	return s.residual
}

// Within reports whether p's Residual is at most tolerance. When it is not, the
// first state mostly shows so, at much less cost.
func (e *Evaluator) Within(p Player, tolerance float64) bool {
	s, gap := e.differentiate(p), 0.0
	for row := range s.inputs {
		gap += s.e.At(row, 0) * s.newton.At(row, 0)
	}
	return gap <= tolerance*tolerance*e.scale(0) && e.Residual(p) <= tolerance
}

// valueShare is the part of a state's value that counts towards its scale.
// It keeps the scale above the round-off in P.
const valueShare = 1e-4

// scale is (Q + K₁ᵀR₁K₁ + K₂ᵀR₂K₂)ᵢᵢ, and a little of the state's value.
func (e *Evaluator) scale(i int) float64 {
	value := valueShare * (math.Abs(e.P.At(i, i)) + e.block.unitCost[i])
	if e.block.Indefinite || e.block.Crossed() {
		return e.termSizes(i) + value
	}
	stage, held := e.cost.At(i, i), e.costHeld.At(i, i)
	price := held - stage // player 2's term, which the stage cost subtracts
	if e.held == Player2 {
		price = e.stage.Q.At(i, i) - held
	}
	return stage + 2*price + value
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
