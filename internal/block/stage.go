package block

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// A Stage holds one step's matrices, with the discount folded into the dynamics
// and the signs of the law into the inputs. With v = (−u₁, u₂) = [K₁; K₂]x,
//
//	x′ = Ax + Bv     cost = xᵀQx + vᵀRv     B = √γ[−B₁ B₂]     R = diag(R₁, −R₂)
//
// so the same formulas serve each player and both together. Whatever closes a
// loop, prices a step or backs a value up does so through this file.
type Stage struct {
	A, Q    *fastmat.Matrix
	Players [2]Inputs
	joined  Inputs
	places  [2]*fastmat.Matrix // [I 0] and [0 I], which put a player's inputs among the joined ones
}

// Inputs are the columns of B, and the block of R, of one player or of both.
type Inputs struct {
	B, R *fastmat.Matrix
	// weight = sign·R is positive for a player, as its H is at a saddle point.
	weight *fastmat.Matrix
	sign   float64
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
	for p := range Player(2) {
		in := &s.Players[p]
		in.B.Scale(p.Sign()*root, b.B[p])
		in.R, in.weight, in.sign = b.signedR[p], b.R[p], -p.Sign()
	}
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
		*both = Inputs{B: fastmat.New(n, m1+m2), R: r, weight: r, sign: 1}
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

// Cost sets dst = q + KᵀRK, the stage cost q with the gain k applied, and rk = RK.
func (in *Inputs) Cost(dst, rk, q, k *fastmat.Matrix) {
	rk.Mul(in.R, k)
	dst.TMulAdd(q, 1, k, rk)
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

// Slope sets e = RK + BᵀPF, from what [Inputs.Cost] and [Inputs.Close] gave for a gain.
func (b *Backup) Slope(e, rk, f *fastmat.Matrix) { e.MulAdd(rk, 1, b.BP, f) }

// ClosedLoops returns F without the discount: with player 2 silent, and with both players.
func (b *Block) ClosedLoops(k Gains) (silent, closed *mat.Dense) {
	s := NewStage(b, 1)
	s.Players[Player1].Close(s.A, s.A, k[Player1])
	silent = s.A.Dense()
	s.Players[Player2].Close(s.A, s.A, k[Player2])
	return silent, s.A.Dense()
}

// StageCost returns Q + K₁ᵀR₁K₁ − K₂ᵀR₂K₂. A nil gain counts as zero.
func (b *Block) StageCost(k Gains) *fastmat.Matrix {
	cost := fastmat.From(b.Q)
	for p, in := range NewStage(b, 1).Players {
		if k[p] != nil {
			in.Cost(cost, fastmat.New(k[p].Dims()), cost, k[p])
		}
	}
	return cost
}

// A LaneStage is an undiscounted [Stage] in every lane of a bundle, for the
// simulators. Gains are joined as [K₁; K₂], and a state x or input v is a row.
type LaneStage struct{ at, bt, q, r fastmat.Bundle }

// NewLaneStage returns b's stage in every lane.
func NewLaneStage(b *Block) LaneStage {
	s := NewStage(b, 1)
	in := s.Joined()
	return LaneStage{fastmat.Repeat(s.A.T()), fastmat.Repeat(in.B.T()), fastmat.Repeat(s.Q), fastmat.Repeat(in.R)}
}

// Close sets ft = (A + BK)ᵀ.
func (s *LaneStage) Close(ft, k fastmat.Bundle) {
	ft.Copy(s.at)
	ft.AddTMul(k, s.bt)
}

// Cost sets dst = Q + KᵀRK, and rk = RK.
func (s *LaneStage) Cost(dst, rk, k fastmat.Bundle) {
	rk.Zero()
	rk.AddMul(s.r, k)
	dst.Copy(s.q)
	dst.AddUpperTMul(k, rk)
	dst.Mirror()
}

// AddStep adds Ax + Bv to each row of next.
func (s *LaneStage) AddStep(next, x, v fastmat.Bundle) {
	next.AddMul(x, s.at)
	next.AddMul(v, s.bt)
}

// AddCost adds xᵀQx + vᵀRv, summed over the rows, to cost. It overwrites qx and rv.
func (s *LaneStage) AddCost(cost *fastmat.Lanes, qx, rv, x, v fastmat.Bundle) {
	qx.Zero()
	qx.AddMul(x, s.q)
	rv.Zero()
	rv.AddMul(v, s.r)
	states, inputs := qx.Dot(x), rv.Dot(v)
	floats.Add(cost[:], states[:])
	floats.Add(cost[:], inputs[:])
}
