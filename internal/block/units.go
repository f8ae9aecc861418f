package block

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
)

// StageCost returns Q + K₁ᵀR₁K₁ − K₂ᵀR₂K₂, as a scale for the cost. A nil gain counts as zero. It
// leaves out cross terms, and an indefinite block's Q and R₁ give way to their unit costs.
func (b *Block) StageCost(k Gains) *fastmat.Matrix {
	cost, players := fastmat.From(b.Q), NewStage(b, 1).Players
	if b.Indefinite {
		cost.Load(document.Diagonal(b.unitCost))
		players[Player1].R = fastmat.From(document.Diagonal(b.inputCosts(b.unitCost)[Player1]))
	}
	for p, in := range players {
		if k[p] != nil {
			in.Cost(cost, fastmat.New(k[p].Dims()), cost, k[p])
		}
	}
	return cost
}

// unitCosts gives each state a positive weight that changes with its units as
// Q's diagonal does, so that tolerances can be relative even where that is zero.
// A state without cost takes its weight from the states that it moves, or else
// from the cheapest way to move it.
func (b *Block) unitCosts() []float64 {
	n, _, _ := b.Sizes()
	cost := make([]float64, n)
	var pending []int
	for i := range cost {
		cost[i] = math.Abs(b.Q.At(i, i))
		if cost[i] == 0 {
			pending = append(pending, i)
		}
	}
	if len(pending) == 0 {
		return cost
	}
	moves := func(i int) (weight float64) {
		for k, c := range cost {
			weight = max(weight, c*b.A.At(k, i)*b.A.At(k, i))
		}
		return weight
	}
	inputCost := b.inputCosts(cost)
	movedBy := func(i int) float64 {
		ease := max(reach(b.A.Row(i), cost), reach(b.B[Player1].Row(i), inputCost[Player1]), reach(b.B[Player2].Row(i), inputCost[Player2]))
		if ease == 0 {
			return 0
		}
		return 1 / ease
	}
	// settle gives a weight to each pending state that rule can weigh.
	settle := func(rule func(int) float64) bool {
		before := len(pending)
		rest := pending[:0]
		for _, i := range pending {
			if weight := rule(i); weight > 0 && check.IsFinite(weight) {
				cost[i] = weight
			} else {
				rest = append(rest, i)
			}
		}
		pending = rest
		return len(pending) < before
	}
	for progress := true; progress; {
		progress = settle(moves) || settle(movedBy)
	}
	// What remains has no bearing on the cost, so any weight serves.
	settle(func(int) float64 { return 1 })
	return cost
}

// inputCosts prices a unit of each input, with what it does to the states.
func (b *Block) inputCosts(stateCost []float64) (cost [2][]float64) {
	for p, inputs := range b.B {
		_, m := inputs.Dims()
		cost[p] = make([]float64, m)
		for j := range m {
			cost[p][j] = math.Abs(b.R[p].At(j, j))
			for i, c := range stateCost {
				cost[p][j] += c * inputs.At(i, j) * inputs.At(i, j)
			}
		}
	}
	return cost
}

// reach is the largest squared effect that a unit of cost buys.
func reach(effect, cost []float64) (best float64) {
	for j, c := range cost {
		if c > 0 {
			best = max(best, effect[j]*effect[j]/c)
		}
	}
	return best
}
