// Package block holds the mathematics of one plain zero-sum game: its stage, the
// evaluation of gains, its Riccati equation and the test of a saddle point. A
// mean-field game is a [Pair] of blocks.
package block

import (
	"cmp"
	"math"
	"slices"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
)

// The blocks of a game, as indices.
const (
	Deviation = iota // x − x̄, with the gains K
	Mean             // x̄, with the gains L
)

// A Player indexes a block's inputs, weights and gains.
type Player int

// The two players.
const (
	Player1 Player = iota // minimises
	Player2               // maximises
)

// Players lists both. Slices of it need no allocation.
var Players = []Player{Player1, Player2}

// Other returns p's opponent.
func (p Player) Other() Player { return 1 - p }

// Sign is −1 for player 1 and +1 for player 2: the sign of its gain in the
// control law, and the way that it would have the cost go.
func (p Player) Sign() float64 { return float64(2*p - 1) }

// Gains holds both players' gains in one block.
type Gains [2]*fastmat.Matrix

// Copy sets k to the gains in from.
func (k Gains) Copy(from Gains) {
	k[Player1].Copy(from[Player1])
	k[Player2].Copy(from[Player2])
}

// A Block is a plain zero-sum game in discrete time:
//
//	x′ = Ax + B₁u₁ + B₂u₂ + noise,  u₁ = −K₁x,  u₂ = K₂x
//
// with the stage cost xᵀQx + u₁ᵀR₁u₁ − u₂ᵀR₂u₂. An absent player 2 has no inputs.
type Block struct {
	Name        string // "deviation" or "mean"
	Gamma       float64
	A, Q        *fastmat.Matrix
	B, R        [2]*fastmat.Matrix // by player
	Init, Noise *fastmat.Matrix    // E[x₀x₀ᵀ], and the covariance of a step's noise
	W           *fastmat.Matrix    // the cost is tr(PW)
	Barred      bool               // its matrices are sums with barred terms
	RoundOff    float64            // in the weights, on a unit diagonal

	signedR     Gains           // R₁ and −R₂
	unitCost    []float64       // see unitCosts
	singularR1  bool            // R₁ is singular
	degenerate  bool            // Q or R₁ is singular
	excitationW *fastmat.Matrix // see Excitation
	// A reduced block lacks the free directions, which rest projects out.
	free [][]float64
	rest *fastmat.Matrix
}

// Sizes returns the number of states, and of each player's inputs.
func (b *Block) Sizes() (n, m1, m2 int) {
	n, m1 = b.B[Player1].Dims()
	_, m2 = b.B[Player2].Dims()
	return n, m1, m2
}

// NewGains returns zero gains of the block's sizes.
func (b *Block) NewGains() Gains {
	n, m1, m2 := b.Sizes()
	return Gains{fastmat.New(m1, n), fastmat.New(m2, n)}
}

// Excitation returns W, or the identity if W is singular. The equilibrium does
// not depend on W, but the gradient is blind in a direction that W leaves out.
func (b *Block) Excitation() *fastmat.Matrix { return b.excitationW }

// Degenerate reports whether Q or R₁ is singular.
func (b *Block) Degenerate() bool { return b.degenerate }

// UnitCosts returns Q's diagonal, with each zero replaced by a positive weight
// that changes with the state's units in the same way.
func (b *Block) UnitCosts() []float64 { return slices.Clone(b.unitCost) }

// Units returns a size for each of the first n states, and then for each of player 1's inputs, at which it costs about 1.
func (b *Block) Units(n int) []float64 {
	units := slices.Concat(b.unitCost[:n], b.inputCosts(b.unitCost)[Player1])
	for i, cost := range units {
		units[i] = 1 / math.Sqrt(cmp.Or(cost, 1))
	}
	return units
}

// Term gives one of the block's matrices in the game file's words: for "R2",
// that is "R2 + R2_bar" in the mean block of a mean-field game.
func (b *Block) Term(key string) string {
	if b.Barred {
		return key + " + " + key + "_bar"
	}
	return key
}

// Facing returns the one-player block that p faces while its opponent keeps its
// gain in k, with p's inputs as player 1's. Its weights are b's own, so it suits
// the search for a stabilising gain, not for a best response.
func (b *Block) Facing(p Player, k Gains) *Block {
	n, _, _ := b.Sizes()
	other := p.Other()
	lone := *b
	lone.A = fastmat.New(n, n)
	lone.A.MulAdd(b.A, other.Sign(), b.B[other], k[other])
	lone.B = [2]*fastmat.Matrix{b.B[p], fastmat.New(n, 0)}
	lone.R = [2]*fastmat.Matrix{b.R[p], fastmat.New(0, 0)}
	lone.Prepare()
	return &lone
}

// Prepare derives what depends on the dynamics and weights.
func (b *Block) Prepare() {
	negated := fastmat.New(b.R[Player2].Dims())
	negated.Scale(-1, b.R[Player2])
	b.signedR = Gains{b.R[Player1], negated}
	b.singularR1 = !Definite(b.R[Player1])
	b.degenerate = b.singularR1 || !definiteBy(b.Q, b.RoundOff)
	b.unitCost = b.unitCosts()
}

// excite derives W = E[x₀x₀ᵀ] + γ/(1−γ)·noise, or its limit per step.
func (b *Block) excite(perStep bool) {
	n, _, _ := b.Sizes()
	switch {
	case perStep:
		b.W = b.Noise
	case b.Gamma == 1 || b.Noise.MaxAbs() == 0:
		b.W = b.Init
	default:
		b.W = fastmat.New(n, n)
		b.W.AddScaled(b.Init, b.Gamma/(1-b.Gamma), b.Noise)
	}
	b.excitationW = b.W
	if !Definite(b.W) {
		b.excitationW = fastmat.New(n, n)
		b.excitationW.AddDiagonal(1)
	}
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
		cost[i] = b.Q.At(i, i)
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
			cost[p][j] = b.R[p].At(j, j)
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
