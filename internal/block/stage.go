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
// loop, prices a step or backs a value up does so through this file, step.go or lanes.go.
type Stage struct {
	A, Q    *fastmat.Matrix
	Players [2]Inputs
	terms   *blockTerms
	affine  *Affine // the block's, for c and q
	root    float64 // √γ
	joined  Inputs
	places  [2]*fastmat.Matrix // [I 0] and [0 I], which put a player's inputs among the joined ones
}

// Inputs are the columns of B, and the block of R, of one player or of both.
type Inputs struct {
	B, R *fastmat.Matrix
	signedTerms
	// weight = sign·R is positive for a player, as its H is at a saddle point.
	weight *fastmat.Matrix
	sign   float64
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
	s.A.Scale(math.Sqrt(discount), b.A)
	s.Q = b.Q
	s.setInputs(b, discount)
}

func (s *Stage) setInputs(b *Block, discount float64) {
	root := math.Sqrt(discount)
	s.root = root
	if s.terms != b.terms {
		s.setTerms(b)
	}
	for p := range Player(2) {
		in := &s.Players[p]
		in.B.Scale(p.Sign()*root, b.B[p])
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

// Close sets f = a + BK, the loop a closed by the gain k.
func (in *Inputs) Close(f, a, k *fastmat.Matrix) { f.MulAdd(a, 1, in.B, k) }

// Cost sets dst = q + KᵀRK, the stage cost q with the gain k applied but no cross term, and rk = RK.
func (in *Inputs) Cost(dst, rk, q, k *fastmat.Matrix) {
	rk.Mul(in.R, k)
	dst.TMulAdd(q, 1, k, rk)
}

// addCross adds the cross terms, which there must be, to what [Inputs.Cost] gave: SK + KᵀSᵀ to dst, and Sᵀ to rk.
func (in *Inputs) addCross(dst, rk, k *fastmat.Matrix) {
	dst.MulAdd(dst, 1, in.s, k)
	dst.TMulAdd(dst, 1, k, in.st)
	rk.Add(rk, in.st)
}

// A Backup is what the next step's value matrix P makes of some inputs: changing
// their gain by D for one step adds DᵀE + EᵀD ± DᵀHD to the cost.
type Backup struct {
	BP       *fastmat.Matrix // BᵀP
	H        *fastmat.Matrix // ±(R + BᵀPB), negated for player 2 alone
	Definite bool            // H is positive definite
	cholesky *fastmat.Cholesky
}

// NewBackup returns a backup of the inputs' sizes.
func (in *Inputs) NewBackup() Backup {
	n, m := in.B.Dims()
	return Backup{BP: fastmat.New(m, n), H: fastmat.New(m, m), cholesky: fastmat.NewCholesky(m)}
}

// Backup takes the value matrix p one step back, into dst.
func (in *Inputs) Backup(dst *Backup, p *fastmat.Matrix) {
	dst.BP.TMul(in.B, p)
	dst.H.MulAdd(in.weight, in.sign, dst.BP, in.B)
	dst.Definite = dst.cholesky.Factor(dst.H)
}

// Slope sets e = RK + Sᵀ + BᵀPF, from what [Inputs.Cost], addCross and [Inputs.Close] gave for a gain.
func (b *Backup) Slope(e, rk, f *fastmat.Matrix) { e.MulAdd(rk, 1, b.BP, f) }

// ClosedLoops returns F without the discount: with player 2 silent, and with both players.
func (b *Block) ClosedLoops(k Gains) (silent, closed *mat.Dense) {
	s := NewStage(b, 1)
	s.Players[Player1].Close(s.A, s.A, k[Player1])
	silent = s.A.Dense()
	s.Players[Player2].Close(s.A, s.A, k[Player2])
	return silent, s.A.Dense()
}
