package block

import (
	"github.com/mflq/mflq/fastmat"
)

// A Value is the cost to go from a state: xᵀPx + 2·Linᵀx + Const, noise aside.
type Value struct {
	P, Lin *fastmat.Matrix // Lin is a column
	Const  float64
}

// A Step is both players' best law for one step, v = Kx + Offset in a [Stage]'s joined inputs, and its value.
type Step struct {
	Value
	K, Offset *fastmat.Matrix

	backups      [2]Backup
	solver       *fastmat.Solver
	identity     *fastmat.Matrix
	bp, h, hInv  *fastmat.Matrix
	g, pa        *fastmat.Matrix
	ahead, slope *fastmat.Matrix
}

// NewStep returns a step of the stage's sizes.
func (s *Stage) NewStep() *Step {
	n, m := s.Joined().B.Dims()
	step := &Step{
		Value: Value{P: fastmat.New(n, n), Lin: fastmat.New(n, 1)}, K: fastmat.New(m, n), Offset: fastmat.New(m, 1),
		backups: [2]Backup{s.Players[Player1].NewBackup(), s.Players[Player2].NewBackup()},
		solver:  fastmat.NewSolver(m, m), identity: fastmat.New(m, m),
		bp: fastmat.New(m, n), h: fastmat.New(m, m), hInv: fastmat.New(m, m),
		g: fastmat.New(m, n), pa: fastmat.New(n, n), ahead: fastmat.New(n, 1), slope: fastmat.New(m, 1),
	}
	step.identity.AddDiagonal(1)
	return step
}

// Back takes the next step's value one step back, into dst, which may not hold it. It does not
// allocate. The error is the condition of a saddle point that fails: H₁ ≻ 0 or H₂ ≻ 0.
//
//	H = R + BᵀP⁺B        G = Sᵀ + BᵀP⁺A          K = −H⁻¹G       P = Q + AᵀP⁺A + GᵀK
//	h = √γ(P⁺c + p⁺)     o = −H⁻¹(r + Bᵀh)       p = q + Aᵀh + Gᵀo
func (s *Stage) Back(dst *Step, next Value) error {
	in := s.Joined()
	err := s.backGain(dst, in, next.P)
	if err == nil {
		s.backOffset(dst, in, next)
	}
	return err
}

// backGain is the part of [Stage.Back] that sets K and P.
func (s *Stage) backGain(dst *Step, in *Inputs, next *fastmat.Matrix) error {
	if err := s.curves(&dst.backups, next); err != nil {
		return err
	}
	s.expand(dst, in, next)
	if !dst.solver.Solve(dst.hInv, dst.h, dst.identity) {
		return errNotConvex
	}
	dst.K.Mul(dst.hInv, dst.g)
	// One step of refinement keeps the digits that the inverse loses to nearly collinear inputs.
	dst.bp.MulAdd(dst.g, -1, dst.h, dst.K)
	dst.K.MulAdd(dst.K, 1, dst.hInv, dst.bp)
	dst.K.Scale(-1, dst.K)
	dst.P.SymTMulAdd(dst.P, 1, dst.g, dst.K)
	return nil
}

// backOffset is the rest of it.
func (s *Stage) backOffset(dst *Step, in *Inputs, next Value) {
	s.expandAffine(dst, in, next)
	dst.Offset.Mul(dst.hInv, dst.slope)
	dst.Offset.Scale(-1, dst.Offset)
	dst.Lin.TMulAdd(dst.Lin, 1, dst.g, dst.Offset)
	dst.Const += fastmat.Dot(dst.slope, dst.Offset)
}

// expand sets H and G, and the P of a step without inputs.
func (s *Stage) expand(dst *Step, in *Inputs, next *fastmat.Matrix) {
	dst.bp.TMul(in.B, next)
	dst.h.MulAdd(in.R, 1, dst.bp, in.B)
	dst.g.Mul(dst.bp, s.A)
	if in.st != nil {
		dst.g.Add(dst.g, in.st)
	}
	dst.pa.Mul(next, s.A)
	dst.P.TMulAdd(s.Q, 1, s.A, dst.pa)
}

// expandAffine sets the slope r + Bᵀh, and the rest of the value of a step without inputs.
func (s *Stage) expandAffine(dst *Step, in *Inputs, next Value) {
	dst.Const = next.Const
	dst.ahead.Copy(next.Lin)
	dst.Lin.Zero()
	dst.slope.Zero()
	if s.affine != nil {
		c := s.affine.Drift
		dst.ahead.MulAdd(dst.ahead, 1, next.P, c)
		dst.Const += fastmat.Dot(c, dst.ahead) + fastmat.Dot(c, next.Lin)
		dst.Lin.Copy(s.affine.QLin)
		dst.slope.Copy(in.r)
	}
	dst.slope.TMulAdd(dst.slope, s.root, in.B, dst.ahead)
	dst.Lin.TMulAdd(dst.Lin, s.root, s.A, dst.ahead)
	dst.Const *= s.root * s.root
}

// curves backs the value matrix p up for each player, and returns the first whose H is not positive definite.
func (s *Stage) curves(backups *[2]Backup, p *fastmat.Matrix) error {
	for player, flaw := range [2]error{errNotConvex, errNotConcave} {
		in := &s.Players[player]
		if m, _ := in.R.Dims(); m == 0 {
			continue
		}
		in.Backup(&backups[player], p)
		if !backups[player].Definite {
			return flaw
		}
	}
	return nil
}
