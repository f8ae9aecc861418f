package block

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// A Stage holds one step's matrices, with the discount folded into the dynamics
// and the signs of the law into the inputs. With v = (−u₁, u₂) = [K₁; K₂]x + o,
//
//	√γx′ = Ax + Bv + √γc      cost = xᵀQx + vᵀRv + 2xᵀSv + 2qᵀx + 2rᵀv
//	B = √γ[−B₁ B₂]            R = diag(R₁, −R₂)      S = [−S₁ S₂]      r = (−r₁, 0)
//
// so the same formulas serve each player and both together. Whatever closes a
// loop, prices a step or backs a value up does so through this file, plain_stage.go, step.go or lanes.go.
type Stage struct {
	A, Q    *fastmat.Matrix
	Players [2]Inputs
	terms   *blockTerms
	affine  *Affine // the block's, for c and q
	root    float64 // √γ
	joined  Inputs
	places  [2]*fastmat.Matrix // [I 0] and [0 I], which put a player's inputs among the joined ones
}

// signedTerms are some inputs' columns of S, with their transpose, and their rows of r.
// S is nil in a block without cross terms, and r in one that is not affine.
type signedTerms struct{ s, st, r *fastmat.Matrix }

// blockTerms are those of all a block's inputs.
type blockTerms struct {
	players [2]signedTerms
	joined  signedTerms
}

// NewStage returns b's stage at a discount. It shares b's weights.
func NewStage(b *Block, discount float64) *Stage {
	s := &Stage{A: fastmat.New(b.A.Dims())}
	for p, inputs := range b.B {
		s.Players[p].B = fastmat.New(inputs.Dims())
	}
	s.Set(b, discount)
	return s
}

// Set turns s to another block of the same sizes, or another discount.
func (s *Stage) Set(b *Block, discount float64) {
	s.Q = b.Q
	s.setWeights(b)
	s.discount(b, discount)
}

// discount sets A and B.
func (s *Stage) discount(b *Block, discount float64) {
	s.discountInputs(b, discount)
	s.A.Scale(s.root, b.A)
}

func (s *Stage) discountInputs(b *Block, discount float64) {
	s.root = math.Sqrt(discount)
	s.Players[Player1].B.Scale(-s.root, b.B[Player1])
	s.Players[Player2].B.Scale(s.root, b.B[Player2])
}

// setWeights sets all that the inputs cost.
func (s *Stage) setWeights(b *Block) {
	if s.terms != b.terms {
		s.setTerms(b)
	}
	for p := range Player(2) {
		in := &s.Players[p]
		in.R, in.weight, in.sign = b.signedR[p], b.R[p], -p.Sign()
	}
}

func (s *Stage) setTerms(b *Block) {
	s.terms, s.affine = b.terms, b.Affine
	terms := cmp.Or(b.terms, new(blockTerms))
	s.Players[Player1].signedTerms, s.Players[Player2].signedTerms, s.joined.signedTerms = terms.players[Player1], terms.players[Player2], terms.joined
}

// Joined returns both players' inputs side by side. Only its first call allocates.
func (s *Stage) Joined() *Inputs {
	first, second := &s.Players[Player1], &s.Players[Player2]
	n, m1 := first.B.Dims()
	_, m2 := second.B.Dims()
	if m2 == 0 {
		return first
	}
	both := &s.joined
	if both.B == nil {
		r := fastmat.New(m1+m2, m1+m2)
		both.B, both.R, both.weight, both.sign = fastmat.New(n, m1+m2), r, r, 1
		for p, m := range [2]int{m1, m2} {
			s.places[p] = fastmat.New(m, m1+m2)
			for i := range m {
				s.places[p].Set(i, p*m1+i, 1)
			}
		}
	}
	// At small sizes two products beat copying the rows.
	both.B.Mul(first.B, s.places[Player1])
	both.B.MulAdd(both.B, 1, second.B, s.places[Player2])
	for i := range m1 {
		copy(both.R.Row(i), first.R.Row(i))
	}
	for i := range m2 {
		copy(both.R.Row(m1 + i)[m1:], second.R.Row(i))
	}
	return both
}

// addCross adds the cross terms, which there must be, to what [Inputs.Cost] gave: SK + KᵀSᵀ to dst, and Sᵀ to rk.
func (in *Inputs) addCross(dst, rk, k *fastmat.Matrix) {
	dst.MulAdd(dst, 1, in.s, k)
	dst.TMulAdd(dst, 1, k, in.st)
	rk.Add(rk, in.st)
}

// ClosedLoops returns F without the discount: with player 2 silent, and with both players.
func (b *Block) ClosedLoops(k Gains) (silent, closed *mat.Dense) {
	s := NewStage(b, 1)
	s.Players[Player1].Close(s.A, s.A, k[Player1])
	silent = s.A.Dense()
	s.Players[Player2].Close(s.A, s.A, k[Player2])
	return silent, s.A.Dense()
}
