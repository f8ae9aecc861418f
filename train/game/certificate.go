package game

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// CertifiedResidual is the largest residual that a saddle point may have, 1e-6. The
// Riccati equation's own relative residual is its square.
const CertifiedResidual = block.CertifiedResidual

// A Real is a number that may be infinite, or NaN where it does not apply.
// JSON has neither, and gets null.
type Real float64

// MarshalJSON writes r, or null if it is not finite.
func (r Real) MarshalJSON() ([]byte, error) {
	if !check.IsFinite(float64(r)) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(r))
}

// A Certificate says whether a policy is a saddle point, and by what margins.
// It does not depend on the initial state or the noise.
type Certificate struct {
	Saddle bool   `json:"saddle"`
	Reason string `json:"reason,omitempty"` // the first condition that fails
	// AdmissibleOnly says that the cost is indefinite, so that a saddle point is one among admissible
	// pairs of policies only: a player might gain by letting the state outgrow the discount.
	AdmissibleOnly bool             `json:"admissible_only"`
	Deviation      BlockCertificate `json:"deviation"`
	Mean           BlockCertificate `json:"mean"`
	// Plain says that the game and the policy are those of LQR, so that the two blocks are one.
	Plain bool `json:"-"`
}

// A BlockCertificate holds one block's conditions. A saddle point is admissible,
// with a residual within [CertifiedResidual], H1 and H2 positive, and P not negative.
// Where the cost is indefinite, it is instead admissible with player 2 silent too.
// With a horizon, each figure is the worst of any step, P may be negative, and the radii are NaN.
type BlockCertificate struct {
	BlockStability
	// Residual is the larger of the players' relative distances from a best response, in gains or offsets.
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
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return StabilityReport{}, err
	}
	y, z := g.stability(block.Deviation, gains[block.Deviation]), g.stability(block.Mean, gains[block.Mean])
	return StabilityReport{y.Admissible && z.Admissible, y.Stable && z.Stable, y, z}, nil
}

func (g *Game) stability(i int, k block.Gains) BlockStability {
	b := block.Of(g).Blocks[i]
	silent, closed := b.ClosedLoops(k)
	loop := dense.Judge(closed, block.Of(g).Under(i, k[:]...).Free())
	report := BlockStability{
		SpectralRadius: Real(loop.Radius), Stable: loop.Stable(), Settles: loop.Settles(), FreeStates: append([]int{}, loop.FreeStates...),
		Admissible: math.Sqrt(b.Gamma)*loop.Radius < dense.StableRadius,
	}
	if loop.FreeStates != nil {
		report.SpectralRadius = max(report.SpectralRadius, 1)
	}
	report.SilentRadius = report.SpectralRadius
	if k[block.Player2].MaxAbs() > 0 {
		report.SilentRadius = Real(dense.Radius(silent))
	}
	return report
}

// Certify tests whether policy is the game's saddle point.
func Certify(g *Game, policy *control.Policy) (Certificate, error) {
	certify := g.certify
	if g.Horizon() > 0 {
		certify = g.certifyFinite
	}
	c, err := certify(policy)
	if err == nil {
		terms := g.termsWith(policy)
		c.Plain, c.Reason = terms.Plain, terms.Phrase(c.Reason)
	}
	return c, err
}

func (g *Game) certify(policy *control.Policy) (Certificate, error) {
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return Certificate{}, err
	}
	certificate, offsets := Certificate{Saddle: true}, block.Of(g).Offsets(policy)
	e := block.NewCarefulEvaluator(block.Of(g).Blocks[block.Deviation])
	for i, part := range []*BlockCertificate{&certificate.Deviation, &certificate.Mean} {
		e.Use(block.Of(g).Under(i, gains[i][:]...))
		unknown := Real(math.NaN())
		*part = BlockCertificate{g.stability(i, gains[i]), Real(math.Inf(1)), unknown, unknown, unknown}
		var flaw error
		part.Admissible, flaw = e.Certify(gains[i])
		certificate.AdmissibleOnly = certificate.AdmissibleOnly || e.Block().Indefinite
		if part.Admissible {
			part.Residual = Real(max(e.Residual(block.Player1), e.Residual(block.Player2)))
			if offsets[i].Given() {
				v, _ := block.Of(g).Value(i, gains[i], offsets[i]) // its flaw says why it failed
				part.Residual, flaw = max(part.Residual, Real(v.OffsetResidual())), cmp.Or(flaw, v.OffsetFlaw())
			}
			h1, _ := e.H(block.Player1)
			h2, _ := e.H(block.Player2)
			part.H1 = Real(dense.LeastEigenvalue(h1))
			part.H2 = Real(dense.LeastEigenvalue(h2))
			part.P = Real(dense.LeastEigenvalue(e.P))
		}
		if flaw != nil && certificate.Saddle {
			certificate.Saddle, certificate.Reason = false, flaw.Error()
		}
	}
	return certificate, nil
}
