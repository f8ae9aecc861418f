package game

import (
	"encoding/json"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// CertifiedResidual is the largest residual that a saddle point may have. The
// Riccati equation's own relative residual is its square.
const CertifiedResidual = 1e-6

// A Real is a number that may be infinite, or NaN where it does not apply.
// JSON has neither, and gets null.
type Real float64

// MarshalJSON writes r, or null if it is not finite.
func (r Real) MarshalJSON() ([]byte, error) {
	if !(math.Abs(float64(r)) <= math.MaxFloat64) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(r))
}

// A Certificate says whether a policy is a saddle point, and by what margins.
// It does not depend on the initial state or the noise.
type Certificate struct {
	Saddle    bool             `json:"saddle"`
	Reason    string           `json:"reason,omitempty"` // the first condition that fails
	Deviation BlockCertificate `json:"deviation"`
	Mean      BlockCertificate `json:"mean"`
}

// A BlockCertificate holds one block's conditions. A saddle point is admissible,
// with a residual within [CertifiedResidual], H1 and H2 positive, and P not negative.
type BlockCertificate struct {
	BlockStability
	// Residual is the larger of the players' relative distances from a best response.
	Residual Real `json:"residual"`
	// H1, H2 and P are those matrices' least eigenvalues. H2 is NaN without a
	// player 2, and all are NaN unless the gains are admissible.
	H1 Real `json:"H1"`
	H2 Real `json:"H2"`
	P  Real `json:"P"`
}

// A StabilityReport says how a policy's closed loops behave.
type StabilityReport struct {
	Admissible bool           `json:"admissible"` // in both blocks
	Stable     bool           `json:"stable"`     // in both blocks
	Deviation  BlockStability `json:"deviation"`
	Mean       BlockStability `json:"mean"`
}

// BlockStability describes one block's closed loop, F = A − B₁K₁ + B₂K₂. Under
// a discount a finite cost does not make it stable.
type BlockStability struct {
	SpectralRadius Real `json:"spectral_radius"`
	Admissible     bool `json:"admissible"` // γρ(F)² < 1, so the cost is finite
	Stable         bool `json:"stable"`     // ρ(F) < 1, so the state decays
	Settles        bool `json:"settles"`    // every mode but the free ones decays
	// SilentRadius is the spectral radius with player 2 silent.
	SilentRadius Real `json:"silent_radius"`
	// FreeStates names, counting from 0, the free modes that the gains leave on the
	// unit circle. They cost nothing, so they bar Stable but not Admissible.
	FreeStates []int `json:"free_states"`
}

// Stability reports on policy's closed loops.
func Stability(g *Game, policy *control.Policy) (StabilityReport, error) {
	gains, err := g.Gains(policy)
	if err != nil {
		return StabilityReport{}, err
	}
	y, z := g.stability(Deviation, gains[Deviation]), g.stability(Mean, gains[Mean])
	return StabilityReport{y.Admissible && z.Admissible, y.Stable && z.Stable, y, z}, nil
}

func (g *Game) stability(block int, k Gains) BlockStability {
	b := g.blocks[block]
	silent, closed := b.closedLoops(k)
	loop := dense.Judge(closed, g.under(block, k[:]...).free)
	report := BlockStability{
		SpectralRadius: Real(loop.Radius), Stable: loop.Stable(), Settles: loop.Settles(), FreeStates: append([]int{}, loop.FreeStates...),
		Admissible: math.Sqrt(b.Gamma)*loop.Radius < dense.StableRadius,
	}
	if loop.FreeStates != nil {
		report.SpectralRadius = max(report.SpectralRadius, 1)
	}
	report.SilentRadius = report.SpectralRadius
	if k[Player2].MaxAbs() > 0 {
		report.SilentRadius = Real(dense.Radius(silent))
	}
	return report
}

// closedLoops returns F with player 2 silent, and with both players.
func (b *Block) closedLoops(k Gains) (silent, closed *mat.Dense) {
	f := fastmat.New(b.A.Dims())
	f.MulAdd(b.A, Player1.Sign(), b.B[Player1], k[Player1])
	silent = f.Dense()
	f.MulAdd(f, Player2.Sign(), b.B[Player2], k[Player2])
	return silent, f.Dense()
}

// Certify tests whether policy is the game's saddle point.
func Certify(g *Game, policy *control.Policy) (Certificate, error) {
	gains, err := g.Gains(policy)
	if err != nil {
		return Certificate{}, err
	}
	certificate := Certificate{Saddle: true}
	e := newCarefulEvaluator(g.blocks[Deviation])
	for i, part := range []*BlockCertificate{&certificate.Deviation, &certificate.Mean} {
		b := g.under(i, gains[i][:]...)
		e.Use(b)
		unknown := Real(math.NaN())
		*part = BlockCertificate{g.stability(i, gains[i]), Real(math.Inf(1)), unknown, unknown, unknown}
		var flaw error
		if part.Admissible = e.Evaluate(gains[i]); part.Admissible {
			part.Residual = Real(max(e.Residual(Player1), e.Residual(Player2)))
			part.H1 = Real(leastEigenvalue(e.sides[Player1].h))
			part.H2 = Real(leastEigenvalue(e.sides[Player2].h))
			part.P = Real(leastEigenvalue(e.P))
			flaw = e.Flaw()
		} else {
			flaw = b.NotAdmissible(gains[i])
		}
		if flaw != nil && certificate.Saddle {
			certificate.Saddle, certificate.Reason = false, flaw.Error()
		}
	}
	return certificate, nil
}

// NotAdmissible words why the gains k, which an [Evaluator] has refused, have no finite cost.
func (b *Block) NotAdmissible(k Gains) error {
	_, closed := b.closedLoops(k)
	radius := dense.Radius(closed)
	return fmt.Errorf("the gains are not admissible in the %s block: the closed loop has spectral radius %.6g, and a finite cost needs it below %.6g",
		b.Name, radius, 1/math.Sqrt(b.Gamma))
}

// Flaw returns the first condition of a saddle point that the admissible gains
// last evaluated fail, or nil if they are one.
func (e *Evaluator) Flaw() error {
	var flaw error
	switch residual := max(e.Residual(Player1), e.Residual(Player2)); {
	case !e.convex():
		flaw = errNotConvex
	case !e.sides[Player2].definite:
		flaw = errNotConcave
	case e.Residual(Player1) == residual && residual > CertifiedResidual:
		flaw = fmt.Errorf("player 1 could do better (residual %.2g, above %g)", residual, CertifiedResidual)
	case residual > CertifiedResidual:
		flaw = fmt.Errorf("player 2 could do better (residual %.2g, above %g)", residual, CertifiedResidual)
	case !e.Nonnegative():
		flaw = errNegative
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
	if !positive || !e.block.freeInputs {
		return positive
	}
	values := e.block.UnitCosts()
	for i := range values {
		values[i] = e.block.Gamma * (values[i] + math.Abs(e.P.At(i, i)))
	}
	scale := e.block.inputCosts(values)[Player1]
	return factorsWith(h, func(j int, diagonal float64) float64 { return diagonal - convexMargin*scale[j] })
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
	e.scratch.Scale(1+1e-4, e.f)
	if e.lyapunov.Stable(e.scratch) {
		return false
	}
	s := borrowSolver(e.block)
	defer solvers.Put(s)
	return s.root(e.block, 1) != nil
}
