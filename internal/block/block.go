// Package block holds the mathematics of one plain zero-sum game: its stage, the
// evaluation of gains, its Riccati equation and the test of a saddle point. A
// mean-field game is a [Pair] of blocks.
package block

import (
	"cmp"
	"math"
	"slices"

	"github.com/mflq/mflq/fastmat"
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
// with the stage cost xᵀQx + u₁ᵀR₁u₁ − u₂ᵀR₂u₂ + 2xᵀS₁u₁ + 2xᵀS₂u₂. An absent player 2 has no inputs.
type Block struct {
	Name        string // "deviation" or "mean"
	Gamma       float64
	A, Q        *fastmat.Matrix
	B, R        [2]*fastmat.Matrix // by player
	S           [2]*fastmat.Matrix // likewise; both are nil without cross terms
	Affine      *Affine            // nil without a drift or a linear cost
	Indefinite  bool               // the cost is not semi-definite in x and u₁
	PerStep     bool               // the cost is an average per step
	Init, Noise *fastmat.Matrix    // E[x₀x₀ᵀ], and the covariance of a step's noise
	InitMean    *fastmat.Matrix    // E[x₀] as a column; nil is zero
	W           *fastmat.Matrix    // the cost is tr(PW)
	Barred      bool               // its matrices are sums with barred terms
	RoundOff    float64            // in the weights, on a unit diagonal

	signedR     Gains           // R₁ and −R₂
	terms       *blockTerms     // nil without cross or affine terms
	unitCost    []float64       // see unitCosts
	singularR1  bool            // R₁ is not positive definite
	degenerate  bool            // nor is the cost, in x and u₁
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

// Crossed reports whether the cost has cross terms.
func (b *Block) Crossed() bool { return b.S[Player1] != nil }

// Weights returns [Q S₁; S₁ᵀ R₁], the cost's form in x and u₁.
func (b *Block) Weights() *fastmat.Matrix {
	n, m1, _ := b.Sizes()
	w := fastmat.New(n+m1, n+m1)
	data, stride := w.Raw()
	for i := range n {
		copy(w.Row(i), b.Q.Row(i))
		if b.Crossed() {
			for j, v := range b.S[Player1].Row(i) {
				data[i*stride+n+j], data[(n+j)*stride+i] = v, v
			}
		}
	}
	for j := range m1 {
		copy(w.Row(n + j)[n:], b.R[Player1].Row(j))
	}
	return w
}

// Degenerate reports whether the cost is not positive definite in x and u₁.
func (b *Block) Degenerate() bool { return b.degenerate }

// UnitCosts returns the sizes of Q's diagonal, with each zero replaced by a positive weight
// that changes with the state's units in the same way.
func (b *Block) UnitCosts() []float64 { return slices.Clone(b.unitCost) }

// Units returns a size for each of the first n states, and then for each of player 1's inputs, at which it costs about 1.
func (b *Block) Units(n int) []float64 {
	return unitsOf(b.unitCost[:n], b.inputCosts(b.unitCost)[Player1])
}

// InputUnits returns such a size for each of player 1's inputs, and then for each of player 2's.
func (b *Block) InputUnits() []float64 {
	costs := b.inputCosts(b.unitCost)
	return unitsOf(costs[:]...)
}

func unitsOf(costs ...[]float64) []float64 {
	units := slices.Concat(costs...)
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
	lone.S, lone.Affine = [2]*fastmat.Matrix{}, nil
	if b.Crossed() && p == Player1 {
		lone.S = [2]*fastmat.Matrix{b.S[p], fastmat.New(n, 0)}
	}
	lone.Prepare()
	return &lone
}

// Prepare derives what depends on the dynamics and weights.
func (b *Block) Prepare() { b.prepare(new(Block), new(Verdicts)) }

// PrepareBoth is [Block.Prepare] for a game's two blocks, and does once what they have in common.
func PrepareBoth(y, z *Block, known *Verdicts) {
	y.prepare(new(Block), known)
	z.prepare(y, known)
}

// prepare takes from another block whatever follows from the matrices that they share.
func (b *Block) prepare(other *Block, known *Verdicts) {
	b.signedR = Gains{b.R[Player1], other.signedR[Player2]}
	if m2, _ := b.R[Player2].Dims(); m2 == 0 {
		b.signedR[Player2] = b.R[Player2]
	} else if b.R[Player2] != other.R[Player2] {
		b.signedR[Player2] = fastmat.New(m2, m2)
		b.signedR[Player2].Scale(-1, b.R[Player2])
	}
	b.singularR1 = !known.Definite(b.R[Player1])
	if b.RoundOff == DefiniteMargin {
		b.degenerate = b.singularR1 || !known.Definite(b.Q) || b.Crossed() && !known.CostDefinite(b)
	} else {
		b.degenerate = b.singularR1 || !definiteBy(b.Q, b.RoundOff) || b.Crossed() && !definiteBy(b.Weights(), b.RoundOff)
	}
	// The dynamics matter only to a state without cost, which makes a block degenerate.
	if b.Q == other.Q && (!other.degenerate || b.A == other.A && b.B == other.B && b.R == other.R) {
		b.unitCost = other.unitCost
	} else {
		b.unitCost = b.unitCosts()
	}
	switch {
	case b.S == other.S && b.Affine == other.Affine:
		b.terms = other.terms
	case b.Crossed() || b.Affine != nil:
		b.signTerms()
	default:
		b.terms = nil
	}
}

// signTerms puts the signs of the law into the cross terms and the inputs' linear cost.
func (b *Block) signTerms() {
	n, m1, m2 := b.Sizes()
	b.terms = new(blockTerms)
	for p, m := range [2]int{m1, m2} {
		own := &b.terms.players[p]
		if b.Crossed() {
			own.s, own.st = fastmat.New(n, m), fastmat.New(m, n)
			own.s.Scale(Player(p).Sign(), b.S[p])
			own.st.Transpose(own.s)
		}
		if b.Affine != nil {
			own.r = fastmat.New(m, 1)
		}
	}
	first, second, joined := b.terms.players[Player1], b.terms.players[Player2], &b.terms.joined
	if b.Crossed() {
		joined.s, joined.st = fastmat.New(n, m1+m2), stacked(first.st, second.st)
		joined.s.Transpose(joined.st)
	}
	if b.Affine != nil {
		first.r.Scale(-1, b.Affine.R1Lin)
		joined.r = stacked(first.r, second.r)
	}
}

// stacked returns [upper; lower].
func stacked(upper, lower *fastmat.Matrix) *fastmat.Matrix {
	above, cols := upper.Dims()
	below, _ := lower.Dims()
	both := fastmat.New(above+below, cols)
	for i := range above {
		copy(both.Row(i), upper.Row(i))
	}
	for i := range below {
		copy(both.Row(above+i), lower.Row(i))
	}
	return both
}

// excite derives W = E[x₀x₀ᵀ] + γ/(1−γ)·noise, or its limit per step.
func (b *Block) excite(perStep bool) {
	n, _, _ := b.Sizes()
	b.PerStep = perStep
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
	if !isIdentity(b.W) && !Definite(b.W) {
		b.excitationW = ConstantsOf(n).Identity
	}
}
