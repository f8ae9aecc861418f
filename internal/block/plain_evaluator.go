package block

import (
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/trace"
)

// This file is also traced into kernels, so it may use only what fastmat/_gen has too.

// valueShare is the part of a state's value, and of its unit cost, that counts towards its scale in a residual.
// It keeps the scale above the round-off in P.
const valueShare = 1e-4

// A closedLoop is the dynamics √γF and the stage cost, under the gains of some players.
type closedLoop struct {
	f, cost *fastmat.Matrix
	// sizes is a row. It adds up the magnitudes on the diagonals of Q and each KᵀRK, and a share of the unit costs.
	sizes *fastmat.Matrix
}

// A plainSide is one player's part of an evaluation.
type plainSide struct {
	Backup
	in       *Inputs
	k        *fastmat.Matrix // the caller's gain
	rk       *fastmat.Matrix // ±RK ∓ Sᵀ
	e        *fastmat.Matrix
	newton   *fastmat.Matrix // H⁻¹E
	improved *fastmat.Matrix // K ∓ H⁻¹E
	gaps     *fastmat.Matrix // the diagonal of EᵀH⁻¹E, as a row
	o        *fastmat.Matrix
	cross    *fastmat.Matrix // BᵀPB between the opponent's inputs and this player's
	reaction *fastmat.Matrix // the opponent's H⁻¹ times cross
	oFactor  *fastmat.Cholesky
	step     *fastmat.Matrix // O⁻¹E
}

// newPlainSide is given the number of the opponent's inputs.
func newPlainSide(in *Inputs, others int) plainSide {
	n, m := in.B.Dims()
	return plainSide{
		Backup: in.NewBackup(), in: in, rk: fastmat.New(m, n), e: fastmat.New(m, n), newton: fastmat.New(m, n),
		o: fastmat.New(m, m), cross: fastmat.New(others, m), reaction: fastmat.New(others, m),
		oFactor: fastmat.NewCholesky(m), step: fastmat.New(m, n), improved: fastmat.New(m, n), gaps: fastmat.New(1, n),
	}
}

// include adds the player's gain to a loop, but for its cross terms.
func (s *plainSide) include(dst, without *closedLoop) {
	s.in.Close(dst.f, without.f, s.k)
	s.in.Cost(dst.cost, s.rk, without.cost, s.k)
	dst.sizes.ColumnDots(s.k, s.rk)
	addSizes(dst.sizes, without.sizes)
}

// differentiate finds H and E for a loop whose value matrix is p. If H is positive definite, it improves the gain, and returns the residual squared.
func (s *plainSide) differentiate(loop *closedLoop, p *fastmat.Matrix) (gap trace.Scalar) {
	s.in.Backup(&s.Backup, p)
	s.Slope(s.e, s.rk, loop.f)
	if trace.Surely(trace.Not(s.Definite)) {
		return gap
	}
	s.cholesky.Solve(s.newton, s.e)
	s.improved.AddScaled(s.k, trace.Times(s.in.sign, -1), s.newton)
	s.gaps.ColumnDots(s.e, s.newton)
	return worstGap(s.gaps, loop.sizes, p)
}

// react finds O and the reaction, from the opponent's BᵀP and a way to divide by its H.
func (s *plainSide) react(bp *fastmat.Matrix, solve func(dst, b *fastmat.Matrix)) {
	s.cross.Mul(bp, s.in.B)
	solve(s.reaction, s.cross)
	s.o.TMulAdd(s.H, 1, s.cross, s.reaction)
}

// lead follows react. It moves the player's gain by ∓O⁻¹E, and the follower's to its response to first order.
// It returns the squared norm of the first move, and whether O is positive definite. If not, the gains are undefined.
func (s *plainSide) lead(follower *plainSide) (square trace.Scalar, definite trace.Truth) {
	definite = s.oFactor.Factor(s.o)
	s.oFactor.Solve(s.step, s.e)
	s.k.AddScaled(s.k, trace.Times(s.in.sign, -1), s.step)
	follower.k.MulAdd(follower.improved, -1, s.reaction, s.step)
	return fastmat.Dot(s.step, s.step), definite
}
