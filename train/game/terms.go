package game

import (
	"strings"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// affine reports whether there is a drift or a linear cost.
func (s *Spec) affine() bool {
	return check.Largest(column(s.Drift), column(s.QLin), column(s.R1Lin)) > 0
}

// addTerms gives the blocks their cross and affine terms, and marks those whose cost is indefinite.
func (s *Spec) addTerms(y, z *block.Block, known *block.Verdicts) error {
	n, m1, m2 := y.Sizes()
	if s.InitMean != nil {
		z.InitMean = sum(n, 1, column(s.InitMean))
	}
	crossed := check.Largest(s.S1, s.S2, s.S1Bar, s.S2Bar) > 0
	if crossed {
		y.S = [2]*fastmat.Matrix{sum(n, m1, s.S1), sum(n, m2, s.S2)}
		z.S = [2]*fastmat.Matrix{withBar(y.S[block.Player1], s.S1, s.S1Bar), withBar(y.S[block.Player2], s.S2, s.S2Bar)}
	}
	if s.affine() {
		z.Affine = &block.Affine{Drift: sum(n, 1, column(s.Drift)), QLin: sum(n, 1, column(s.QLin)), R1Lin: sum(m1, 1, column(s.R1Lin))}
	}
	if !crossed && !s.Indefinite {
		return nil
	}
	for _, b := range [...]*block.Block{y, z} {
		if known.CostDefinite(b) {
			continue
		}
		if err := s.checkCost(b); err != nil {
			return err
		}
	}
	return nil
}

// checkCost marks a block whose cost is not semi-definite in x and u1, or refuses it unless the game allows that.
func (s *Spec) checkCost(b *block.Block) error {
	weights := b.Weights()
	if s.Indefinite {
		// Beside a large weight, a negative one in small units must not pass for round-off.
		const aboveZero = 1e-300 // lets a row of zeros through
		b.Indefinite = !block.FactorsWith(weights, func(_ int, d float64) float64 { return d*(1+block.DefiniteMargin) + aboveZero })
		if b.Indefinite && s.Bias != nil {
			return fault.Key("bias", "aims at the rest point of least cost, which an indefinite cost need not have; give a known load as drift")
		}
		return nil
	}
	roundOff, err := requireSemidefinite("", weights, weights.Dense())
	if err == nil {
		b.RoundOff = max(b.RoundOff, roundOff)
		return nil
	}
	key := "S1"
	if b.Barred && s.S1Bar != nil {
		key = "S1_bar"
	}
	return offerIndefinite(fault.Key(key, "makes the cost indefinite in x and u1: the %s block's [Q S1; S1' R1] has the eigenvalue %.3g", b.Name, dense.LeastEigenvalue(weights)))
}

// offerIndefinite adds the way out to the refusal of an indefinite cost. It passes nil on.
func offerIndefinite(refusal error) error {
	if refusal == nil {
		return nil
	}
	key := fault.KeyOf(refusal)
	return fault.Key(key, "%s; if that is meant, set indefinite to true", strings.TrimPrefix(refusal.Error(), key+" "))
}
