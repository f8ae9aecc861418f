package block

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block/internal/kernel"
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
	// closedLoop has both players' gains, held lacks that which Vary moves, and open has neither.
	closedLoop
	held, open             closedLoop
	ridged, sigma, scratch *fastmat.Matrix
	// discount is the one that the stage is yet to take, or zero. It waits for an evaluation, as a start may ask for another first.
	discount  float64
	roughness float64
	// share is that of the tolerance at which the kernel of Vary stops. It is zero if the block is not for that kernel.
	share    float64
	lyapunov *fastmat.Lyapunov
	cholesky *fastmat.Cholesky
	sides    [2]side
}

// A side is a plainSide with its kernels.
type side struct {
	plainSide
	inputs         int
	differentiated bool // Backup, e, improved and gap are current
	fused          bool // but for BP, which a kernel does not keep
	gap            float64
	kernels        sideKernels
}

// NewEvaluator returns an evaluator for b.
func NewEvaluator(b *Block) *Evaluator {
	n, m1, m2 := b.Sizes()
	square := func() *fastmat.Matrix { return fastmat.New(n, n) }
	e := &Evaluator{
		P: square(), closedLoop: closedLoop{square(), square(), fastmat.New(1, n)}, held: closedLoop{square(), square(), fastmat.New(1, n)},
		stage: NewStage(b, b.Gamma), ridged: square(), sigma: square(), scratch: square(),
		lyapunov: fastmat.NewLyapunov(n), cholesky: fastmat.NewCholesky(n),
	}
	e.open = closedLoop{f: e.stage.A, sizes: fastmat.New(1, n)}
	for p, m := range [2]int{m1, m2} {
		e.sides[p] = side{plainSide: newPlainSide(&e.stage.Players[p], m1+m2-m), inputs: m}
	}
	e.findKernels(Player1)
	e.findKernels(Player2)
	e.Use(b)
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
	e.block, e.share = b, 1
	if b.Crossed() {
		e.share = 0
	}
	e.stage.setWeights(b)
	e.discount = b.Gamma
	e.useStateCost(b.Q)
	for p := range e.sides {
		e.sides[p].kernels.useWeights(&e.stage.Players[p])
	}
}

// Relax evaluates an easier block from now on: one with the given discount,
// and with ridge, which may be nil, added to Q's diagonal.
func (e *Evaluator) Relax(discount float64, ridge []float64) {
	e.discount = discount
	if ridge == nil {
		if e.stage.Q != e.block.Q {
			e.useStateCost(e.block.Q)
		}
		return
	}
	e.ridged.Copy(e.block.Q)
	for i, v := range ridge {
		e.ridged.Row(i)[i] += v
	}
	e.useStateCost(e.ridged)
}

func (e *Evaluator) useStateCost(q *fastmat.Matrix) {
	e.stage.Q, e.open.cost = q, q
	e.sides[Player1].kernels.holding.CostWithout, e.sides[Player2].kernels.holding.CostWithout = data(q), data(q)
	entries, stride := q.Raw()
	sizes := e.open.sizes.Row(0)
	for i, unit := range e.block.unitCost {
		sizes[i] = math.Abs(entries[i*(stride+1)]) + valueShare*unit
	}
}

// OpenLoopStable reports whether zero gains are admissible. Where they are not, that takes far less than Evaluate.
func (e *Evaluator) OpenLoopStable() bool {
	e.takeDiscount()
	return e.lyapunov.Stable(e.open.f)
}

func (e *Evaluator) takeDiscount() {
	if e.discount != 0 {
		e.stage.discount(e.block, e.discount)
		e.discount = 0
	}
}

// Evaluate finds P for the gains k, and reports whether they are admissible:
// γρ(F)² < 1. Later calls read k, so it must stay as it is until they are done.
func (e *Evaluator) Evaluate(k Gains) bool {
	e.Hold(Player2, k[Player2])
	return e.Vary(Player1, k[Player1])
}

// Hold fixes p's gain for the calls of Vary that follow.
func (e *Evaluator) Hold(p Player, k *fastmat.Matrix) {
	s := &e.sides[p]
	s.setGain(k)
	e.takeDiscount()
	s.includeBy(&s.kernels.holding, &e.held, &e.open)
}

// Vary is Evaluate for p's gain against the opponent's held one.
func (e *Evaluator) Vary(p Player, k *fastmat.Matrix) bool { return e.Estimate(p, k, 0) }

// Estimate is Vary, but P may lack terms of about the square of the tolerance, which must be under 1.
// P is then exact for a stage cost that differs by so much, and the gains are no less surely admissible.
func (e *Evaluator) Estimate(p Player, k *fastmat.Matrix, tolerance float64) (admissible bool) {
	s := &e.sides[p]
	s.setGain(k)
	return e.estimate(p, &s.kernels.varying, tolerance)
}

// Step is Improve, on the gain that Vary was given, and then Estimate.
func (e *Evaluator) Step(p Player, tolerance float64) (admissible bool) {
	return e.estimate(p, e.differentiate(p).takeStep(), tolerance)
}

// takeStep returns the operands that include the improved gain. Without a kernel, it moves the caller's gain there itself.
func (s *side) takeStep() *kernel.Operands {
	if s.kernels.include == nil {
		s.k.Copy(s.improved)
	}
	return &s.kernels.stepping
}

func (e *Evaluator) estimate(p Player, operands *kernel.Operands, tolerance float64) (admissible bool) {
	s := &e.sides[p]
	e.sides[p.Other()].differentiated, e.roughness = false, tolerance*tolerance
	if e.roughness < roundOff {
		e.roughness = 0
	}
	kernels := &s.kernels
	if kernels.vary != nil && e.share > 0 && !e.Careful {
		operands.Tolerance, operands.Share = tolerance, e.share
		failures := kernels.vary(operands, kernels.scratch)
		s.differentiated, s.Definite, s.fused, s.gap = failures == 0, true, true, *kernels.scratch
		if failures == 0 || !failures.Passed(0) {
			return failures == 0
		}
		operands = &kernels.varying // the step has been taken
	}
	s.differentiated = false
	s.includeBy(operands, &e.closedLoop, &e.held)
	if e.Careful {
		e.scratch.Transpose(e.f)
		return solveCarefully(e.P, e.scratch, e.cost)
	}
	admissible = e.lyapunov.EstimateT(e.P, e.f, e.cost, tolerance)
	if admissible {
		// Mostly the kernel has stopped too soon for a state of little value.
		const longer, longest = 0x1p-8, 0x1p-16
		if e.share *= longer; e.share < longest {
			e.share = 0
		}
	}
	return admissible
}

const roundOff = 0x1p-53

// Roughness returns the relative error that Estimate or Conclude may have left in P. It is zero after Vary.
func (e *Evaluator) Roughness() float64 { return e.roughness }

// Conclude takes p's last step of policy iteration, on the gain that Vary was given, and keeps P.
// The step would change P only by the square of p's residual, so what follows is good to that
// order. That proves nothing, so Flaw evaluates such gains again.
func (e *Evaluator) Conclude(p Player) {
	s := e.differentiate(p)
	s.includeBy(s.takeStep(), &e.closedLoop, &e.held)
	s.e.Zero()
	e.sides[p.Other()].differentiated, e.roughness = false, e.roughness+s.gap+roundOff
	s.gap *= s.gap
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

// setGain checks the shape of a new gain, as the kernels cannot.
func (s *side) setGain(k *fastmat.Matrix) {
	if k != s.k {
		n, m := s.in.B.Dims()
		if rows, cols := k.Dims(); rows != m || cols != n {
			panic(mat.ErrShape)
		}
		s.k, s.kernels.holding.K, s.kernels.varying.K, s.kernels.stepping.CopyOfK = k, data(k), data(k), data(k)
	}
}

// includeBy adds the player's terms to a loop. The operands are for the same two loops.
func (s *side) includeBy(operands *kernel.Operands, dst, without *closedLoop) {
	if s.kernels.include != nil {
		s.kernels.include(operands, s.kernels.scratch)
	} else {
		s.include(dst, without)
	}
	if s.in.s != nil {
		s.in.addCross(dst.cost, s.rk, s.k)
	}
}

// Block returns the block in use.
func (e *Evaluator) Block() *Block { return e.block }

// HeldCost returns the stage cost with only the held player's term: Q − K₂ᵀR₂K₂ after Evaluate.
func (e *Evaluator) HeldCost() *fastmat.Matrix { return e.held.cost }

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

// Nonnegative reports whether P is positive semi-definite, up to round-off. In an indefinite
// block, player 1's gain being admissible with player 2 silent takes the place of that.
func (e *Evaluator) Nonnegative() bool {
	if e.block.Indefinite {
		e.stage.Players[Player1].Close(e.scratch, e.stage.A, e.sides[Player1].k)
		return e.sides[Player2].inputs == 0 || e.lyapunov.Stable(e.scratch) || dense.Radius(e.scratch) < dense.StableRadius
	}
	return e.block.nonnegative(e.P, e.scratch, e.cholesky)
}
