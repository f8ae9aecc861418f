package block

import (
	"errors"
	"fmt"
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// CertifiedResidual is the largest residual that a saddle point may have. The
// Riccati equation's own relative residual is its square.
const CertifiedResidual = 1e-6

// The conditions that a root of the Riccati equation may fail.
var (
	errNotConvex  = errors.New("the cost is not strictly convex in player 1's input (H1 is not positive definite)")
	errNotConcave = errors.New("the cost is not strictly concave in player 2's input (H2 is not positive definite)")
	errNegative   = errors.New("the value matrix P is not positive semi-definite")
	errNotAlone   = errors.New("player 1's gain is not admissible with player 2 silent")
)

// signFlaw words the failure of [Evaluator.Nonnegative].
func (b *Block) signFlaw() error {
	if b.Indefinite {
		return errNotAlone
	}
	return errNegative
}

// NotAdmissible words why the gains k, which an [Evaluator] has refused, have no finite cost.
func (b *Block) NotAdmissible(k Gains) error {
	_, closed := b.ClosedLoops(k)
	radius := dense.Radius(closed)
	return fmt.Errorf("the gains are not admissible in the %s block: the closed loop has spectral radius %.6g, and a finite cost needs it below %.6g",
		b.Name, radius, 1/math.Sqrt(b.Gamma))
}

// Certify evaluates the gains k, and returns the first condition of a saddle point that they fail.
func (e *Evaluator) Certify(k Gains) (admissible bool, flaw error) {
	admissible = e.Evaluate(k)
	if !admissible {
		return false, e.block.NotAdmissible(k)
	}
	return true, e.Flaw()
}

// Flaw returns the first condition of a saddle point that the admissible gains
// last evaluated fail, or nil if they are one.
func (e *Evaluator) Flaw() error {
	if e.roughness > 0 {
		_, flaw := e.Certify(Gains{e.sides[Player1].k, e.sides[Player2].k})
		return flaw
	}
	var flaw error
	switch residual := max(e.Residual(Player1), e.Residual(Player2)); {
	case !e.convex():
		flaw = errNotConvex
	case !e.sides[Player2].Definite:
		flaw = errNotConcave
	case e.Residual(Player1) == residual && residual > CertifiedResidual:
		flaw = fmt.Errorf("player 1 could do better (residual %.2g, above %g)", residual, CertifiedResidual)
	case residual > CertifiedResidual:
		flaw = fmt.Errorf("player 2 could do better (residual %.2g, above %g)", residual, CertifiedResidual)
	case !e.Nonnegative():
		flaw = e.block.signFlaw()
	case e.marginal():
		flaw = fmt.Errorf("the cost has no least value among admissible gains, as a pole tends to %.6g", 1/math.Sqrt(e.block.Gamma))
	default:
		return nil
	}
	return fmt.Errorf("in the %s block, %w", e.block.Name, flaw)
}

// convex reports whether H₁ is positive definite. Where R₁ is singular that must
// be by more than round-off, or the verdict on a singular H₁ would be chance.
func (e *Evaluator) convex() bool {
	h, positive := e.H(Player1)
	if !positive || !e.block.singularR1 {
		return positive
	}
	values := e.block.UnitCosts()
	for i := range values {
		values[i] = e.block.Gamma * (values[i] + math.Abs(e.P.At(i, i)))
	}
	scale := e.block.inputCosts(values)[Player1]
	return FactorsWith(h, func(j int, diagonal float64) float64 { return diagonal - convexMargin*scale[j] })
}

// convexMargin is the part of its terms' size by which H₁ must be positive.
const convexMargin = 1e-12

// marginal reports whether the gains only approach an optimum on the edge of
// the admissible set, as singular weights allow. No residual tells that from a
// slow but proper pole, so a pole near the edge is settled by whether the
// Riccati equation has a stabilising root.
func (e *Evaluator) marginal() bool {
	if !e.block.degenerate {
		return false
	}
	const nearEdge = 1e-4 // a residual of 1e-6 leaves such a pole well within this
	e.scratch.Scale(1+nearEdge, e.f)
	if e.lyapunov.Stable(e.scratch) {
		return false
	}
	s := BorrowSolver(e.block)
	defer s.Release()
	return s.Root(e.block) != nil
}

// negativeMargin is how far below zero P may reach, relative to its diagonal, for each unit of round-off in the weights.
const negativeMargin = 1e3

// nonnegative reports whether the value matrix p is positive semi-definite.
func (b *Block) nonnegative(p, scratch *fastmat.Matrix, cholesky *fastmat.Cholesky) bool {
	scratch.Copy(p)
	for i, c := range b.unitCost {
		scratch.Row(i)[i] += negativeMargin * b.RoundOff * (math.Abs(p.At(i, i)) + c)
	}
	return cholesky.Factor(scratch)
}

// firmlyPositive reports whether p is far from singular, but for states that have no value at all.
func (b *Block) firmlyPositive(p, scratch *fastmat.Matrix, cholesky *fastmat.Cholesky) bool {
	const margin = 1e-6 // a root's round-off, magnified by this, is still far inside the certificate's residual
	scratch.Copy(p)
	for i, c := range b.unitCost {
		row := scratch.Row(i)
		if row[i] == 0 {
			row[i] = DefiniteMargin * c
		}
		row[i] *= 1 - margin
	}
	return cholesky.Factor(scratch)
}
