package block

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
)

// These say how each player could do better than the gains last evaluated.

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
func (e *Evaluator) Improve(dst *fastmat.Matrix, p Player) { dst.Copy(e.differentiate(p).improved) }

// O returns the curvature in p's gain when the opponent responds to it,
// Oₚ = Hₚ + XᵀH⁻¹X with the opponent's H, and the reaction H⁻¹X: to first order, a
// change D in p's gain changes that response by −sign(p)·H⁻¹X·D. It reports
// false if the opponent's H is singular.
func (e *Evaluator) O(p Player) (o, reaction *fastmat.Matrix, ok bool) {
	s, opponent := e.differentiate(p), e.differentiate(p.Other())
	if s.kernels.react != nil && opponent.Definite {
		s.kernels.react(&s.kernels.varying, s.kernels.scratch)
		return s.o, s.reaction, true
	}
	if opponent.fused {
		opponent.BP.TMul(opponent.in.B, e.P)
	}
	ok = true
	s.react(opponent.BP, func(dst, b *fastmat.Matrix) {
		if opponent.Definite {
			opponent.cholesky.Solve(dst, b)
		} else {
			ok = fastmat.NewSolver(opponent.inputs, s.inputs).Solve(dst, opponent.H, b)
		}
	})
	if !ok {
		return nil, nil, false
	}
	return s.o, s.reaction, true
}

// Lead takes Newton's step in p's gain, ∓O⁻¹E, and moves the opponent's to its response to first order.
// It returns the length of p's step, and whether that is finite and H₁, H₂ and O are positive definite. If not, the gains are undefined.
func (e *Evaluator) Lead(p Player) (length float64, ok bool) {
	s, follower := e.differentiate(p), e.differentiate(p.Other())
	if !s.Definite || !follower.Definite {
		return 0, false
	}
	var square float64
	if k := &s.kernels; k.lead != nil {
		k.varying.OtherK = follower.kernels.varying.K
		ok = k.lead(&k.varying, k.scratch) == 0
		square = *k.scratch
	} else {
		e.O(p)
		square, ok = s.lead(&follower.plainSide)
	}
	return math.Sqrt(square), ok && check.IsFinite(square)
}

func (e *Evaluator) differentiate(p Player) *side {
	s := &e.sides[p]
	if !s.differentiated {
		e.backUp(s)
	}
	return s
}

// backUp finds a side's H, E, improved gain and gap. A kernel settles only an H that is far from singular.
func (e *Evaluator) backUp(s *side) {
	k := &s.kernels
	s.differentiated, s.Definite, s.gap = true, true, 0
	s.fused = k.differentiate != nil && k.differentiate(&k.varying, k.scratch) == 0
	if s.fused {
		s.gap = *k.scratch
	} else if s.inputs > 0 {
		s.gap = s.differentiate(&e.closedLoop, e.P)
		if !s.Definite {
			s.gap = math.Inf(1)
		}
	}
}
