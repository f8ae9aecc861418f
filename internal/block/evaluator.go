package block

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// An Evaluator works out what a pair of gains is worth in one block, and how
// each player could do better. Unless it is Careful, it allocates only when it is
// made. The matrices that it returns are its own, and hold until the next
// evaluation.
//
// With F = A − B₁K₁ + B₂K₂ and the discount γ:
//
//	P  = Q + K₁ᵀR₁K₁ − K₂ᵀR₂K₂ + γFᵀPF     cost = tr(PW)
//	Σ  = W + γFΣFᵀ                          gradient in Kⱼ = 2EⱼΣ
//	E₁ =  R₁K₁ − γB₁ᵀPF                     H₁ = R₁ + γB₁ᵀPB₁
//	E₂ = −R₂K₂ + γB₂ᵀPF                     H₂ = R₂ − γB₂ᵀPB₂
//
// Cross terms add to the stage cost in P, and ∓Sⱼᵀ to Eⱼ. A [Valuation] adds what is affine.
type Evaluator struct {
	// P is the value matrix of the gains last evaluated.
	P *fastmat.Matrix
	// Careful has P and Σ checked and refined, at the price of time and
	// allocations. A closed loop that swings wide before it decays needs that.
	Careful bool

	block *Block
	stage *Stage
	// f = √γF, and cost is the stage cost under the gains.
	f, cost, ridged *fastmat.Matrix
	// fHeld and costHeld lack the terms of the player that Vary moves.
	fHeld, costHeld *fastmat.Matrix
	sigma, scratch  *fastmat.Matrix
	held            Player
	concluded       bool // the gains have moved since P was found
	lyapunov        *fastmat.Lyapunov
	cholesky        *fastmat.Cholesky
	sides           [2]side
}

// A side is one player's part of an evaluation.
type side struct {
	Backup
	k              *fastmat.Matrix // the caller's gain
	rk             *fastmat.Matrix // ±RK ∓ Sᵀ
	e              *fastmat.Matrix
	newton         *fastmat.Matrix // H⁻¹E
	o              *fastmat.Matrix
	cross          *fastmat.Matrix // BᵀPB between the opponent's inputs and this player's
	reaction       *fastmat.Matrix // the opponent's H⁻¹ times cross
	kernels        sideKernels
	inputs         int
	differentiated bool    // Backup, e and newton are current
	fused          bool    // but for BP, which a kernel does not keep
	residual       float64 // NaN until it is asked for
}

// NewEvaluator returns an evaluator for b.
func NewEvaluator(b *Block) *Evaluator {
	n, m1, m2 := b.Sizes()
	square := func() *fastmat.Matrix { return fastmat.New(n, n) }
	e := &Evaluator{
		P: square(), f: square(), cost: square(), ridged: square(),
		block: b, stage: NewStage(b, b.Gamma),
		fHeld: square(), costHeld: square(), sigma: square(), scratch: square(),
		lyapunov: fastmat.NewLyapunov(n), cholesky: fastmat.NewCholesky(n),
	}
	for p, m := range [2]int{m1, m2} {
		others := m1 + m2 - m
		e.sides[p] = side{
			Backup: e.stage.Players[p].NewBackup(), inputs: m, rk: fastmat.New(m, n),
			e: fastmat.New(m, n), newton: fastmat.New(m, n), o: fastmat.New(m, m),
			cross: fastmat.New(others, m), reaction: fastmat.New(others, m), kernels: newSideKernels(n, m, others),
		}
		e.sides[p].kernels.use(&e.stage.Players[p])
	}
	return e
}

// NewCarefulEvaluator returns a Careful evaluator for b.
func NewCarefulEvaluator(b *Block) *Evaluator {
	e := NewEvaluator(b)
	e.Careful = true
	return e
}

// Use turns the evaluator to another block of the same sizes.
func (e *Evaluator) Use(b *Block) {
	e.block = b
	e.Relax(b.Gamma, nil)
	for p := range e.sides {
		e.sides[p].kernels.use(&e.stage.Players[p])
	}
}

// Relax evaluates an easier block from now on: one with the given discount,
// and with ridge, which may be nil, added to Q's diagonal.
func (e *Evaluator) Relax(discount float64, ridge []float64) {
	e.stage.Set(e.block, discount)
	if ridge == nil {
		return
	}
	e.ridged.Copy(e.block.Q)
	for i, v := range ridge {
		e.ridged.Row(i)[i] += v
	}
	e.stage.Q = e.ridged
}

// Evaluate finds P for the gains k, and reports whether they are admissible:
// γρ(F)² < 1. Later calls read k, so it must stay as it is until they are done.
func (e *Evaluator) Evaluate(k Gains) bool {
	e.Hold(Player2, k[Player2])
	return e.Vary(Player1, k[Player1])
}

// Hold fixes p's gain for the calls of Vary that follow.
func (e *Evaluator) Hold(p Player, k *fastmat.Matrix) {
	e.held = p
	e.include(e.fHeld, e.costHeld, e.stage.A, e.stage.Q, p, k)
}

// Vary is Evaluate for p's gain against the opponent's held one.
func (e *Evaluator) Vary(p Player, k *fastmat.Matrix) bool {
	e.include(e.f, e.cost, e.fHeld, e.costHeld, p, k)
	e.sides[Player1].differentiated, e.sides[Player2].differentiated, e.concluded = false, false, false
	if e.Careful {
		e.scratch.Transpose(e.f)
		return solveCarefully(e.P, e.scratch, e.cost)
	}
	return e.lyapunov.SolveT(e.P, e.f, e.cost)
}

// Conclude takes p's last step of policy iteration, on the gain that Vary was given, and keeps P.
// The step would change P only by the square of p's residual, so what follows is good to that
// order. That proves nothing, so Flaw evaluates such gains again.
func (e *Evaluator) Conclude(p Player) {
	s := &e.sides[p]
	e.Improve(s.k, p)
	e.include(e.f, e.cost, e.fHeld, e.costHeld, p, s.k)
	s.e.Zero()
	s.newton.Zero()
	s.residual *= s.residual
	e.sides[p.Other()].differentiated, e.concluded = false, true
}

// solveCarefully finds X = Q + AXAᵀ, and reports whether A is stable.
func solveCarefully(x, a, q *fastmat.Matrix) bool {
	x.Copy(q)
	x.Symmetrize()
	solution, err := fastmat.DLyap(a.Dense(), x.Dense())
	if err == nil {
		x.Load(solution)
	}
	return err == nil
}

// include adds p's terms to a closed loop and a stage cost.
func (e *Evaluator) include(f, cost, fWithout, costWithout *fastmat.Matrix, p Player, k *fastmat.Matrix) {
	s, in := &e.sides[p], &e.stage.Players[p]
	s.k = k
	if rows, cols := k.Dims(); s.kernels.include != nil && rows == s.inputs && cols == len(e.block.unitCost) {
		s.kernels.include(data(fWithout), data(costWithout), data(in.B), data(in.R), data(k), data(f), data(cost), data(s.rk), s.kernels.scratch)
	} else {
		in.Close(f, fWithout, k)
		in.Cost(cost, s.rk, costWithout, k)
	}
	if in.s != nil {
		in.addCross(cost, s.rk, k)
	}
}

// Block returns the block in use.
func (e *Evaluator) Block() *Block { return e.block }

// HeldCost returns the stage cost with only the held player's term: Q − K₂ᵀR₂K₂ after Evaluate.
func (e *Evaluator) HeldCost() *fastmat.Matrix { return e.costHeld }

// Cost returns tr(Pw).
func (e *Evaluator) Cost(w *fastmat.Matrix) float64 { return fastmat.Dot(e.P, w) }

// Covariance returns the discounted second moment Σ = w + γFΣFᵀ. In a reduced
// block it leaves out the free modes, and allocates to do so.
func (e *Evaluator) Covariance(w *fastmat.Matrix) *fastmat.Matrix {
	if !e.Careful || !solveCarefully(e.sigma, e.f, w) {
		e.lyapunov.Solve(e.sigma, e.f, w)
	}
	e.block.DropFreeMoments(e.sigma)
	return e.sigma
}

// Gradient sets dst to the derivatives of tr(Pw) in each gain, 2EΣ, and returns Σ.
func (e *Evaluator) Gradient(dst Gains, w *fastmat.Matrix) *fastmat.Matrix {
	sigma := e.Covariance(w)
	for p := range Player(2) {
		dst[p].Mul(e.E(p), sigma)
		dst[p].Scale(2, dst[p])
	}
	return sigma
}

// E returns p's natural gradient, halved.
func (e *Evaluator) E(p Player) *fastmat.Matrix { return e.differentiate(p).e }

// H returns the curvature of the cost in p's gain alone, signed so that it is
// positive definite at a saddle point, and whether it is so here.
func (e *Evaluator) H(p Player) (h *fastmat.Matrix, definite bool) {
	s := e.differentiate(p)
	return s.H, s.Definite
}

// Improve sets dst to p's gain after a step of policy iteration, K ∓ H⁻¹E. It
// needs H positive definite. dst may be the gain that was evaluated.
func (e *Evaluator) Improve(dst *fastmat.Matrix, p Player) {
	s := e.differentiate(p)
	dst.AddScaled(s.k, p.Sign(), s.newton)
}

// O returns the curvature in p's gain when the opponent responds to it,
// Oₚ = Hₚ + XᵀH⁻¹X with the opponent's H, and the reaction H⁻¹X: to first order, a
// change D in p's gain changes that response by −sign(p)·H⁻¹X·D. It reports
// false if the opponent's H is singular.
func (e *Evaluator) O(p Player) (o, reaction *fastmat.Matrix, ok bool) {
	s, opponent := e.differentiate(p), e.differentiate(p.Other())
	b, otherB := e.stage.Players[p].B, e.stage.Players[p.Other()].B
	if s.kernels.react != nil && opponent.Definite {
		s.kernels.react(data(b), data(s.H), data(e.P), data(otherB), data(opponent.cholesky.Inverse()), data(s.o), data(s.reaction), s.kernels.scratch)
		return s.o, s.reaction, true
	}
	if opponent.fused {
		opponent.BP.TMul(otherB, e.P)
	}
	s.cross.Mul(opponent.BP, b)
	if opponent.Definite {
		opponent.cholesky.Solve(s.reaction, s.cross)
	} else if !fastmat.NewSolver(opponent.inputs, s.inputs).Solve(s.reaction, opponent.H, s.cross) {
		return nil, nil, false
	}
	s.o.TMulAdd(s.H, 1, s.cross, s.reaction)
	return s.o, s.reaction, true
}

func (e *Evaluator) differentiate(p Player) *side {
	if !e.sides[p].differentiated {
		e.backUp(p)
	}
	return &e.sides[p]
}

// backUp finds p's H, E and H⁻¹E. A kernel settles only an H that is far from singular.
func (e *Evaluator) backUp(p Player) {
	s, in := &e.sides[p], &e.stage.Players[p]
	s.differentiated, s.Definite, s.residual = true, true, math.NaN()
	k := &s.kernels
	s.fused = k.differentiate != nil && k.differentiate(
		data(in.B), data(k.signed), data(e.P), data(e.f), data(s.rk), data(s.H), data(s.cholesky.Inverse()), data(s.e), data(s.newton), k.scratch) == 0
	if s.fused || s.inputs == 0 {
		return
	}
	in.Backup(&s.Backup, e.P)
	s.Slope(s.e, s.rk, e.f)
	if s.Definite {
		s.cholesky.Solve(s.newton, s.e)
	}
}

// Nonnegative reports whether P is positive semi-definite, up to round-off. In an indefinite
// block, player 1's gain being admissible with player 2 silent takes the place of that.
func (e *Evaluator) Nonnegative() bool {
	if e.block.Indefinite {
		e.stage.Players[Player1].Close(e.scratch, e.stage.A, e.sides[Player1].k)
		return e.sides[Player2].inputs == 0 || e.lyapunov.Stable(e.scratch) || dense.Radius(e.scratch) < dense.StableRadius
	}
	return e.block.nonnegative(e.P, e.scratch, e.cholesky)
}
