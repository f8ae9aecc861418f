package game

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
)

func (g *Game) finiteCost(policy *control.Policy, share float64) (float64, error) {
	laws, err := block.Of(g).Laws(policy)
	if err != nil {
		return 0, err
	}
	var values [2]block.Total
	for i := range values {
		values[i] = block.Of(g).Finite.Value(i, laws[i])
	}
	return block.TotalCost(values, share), nil
}

func (g *Game) evaluateFinite(policy *control.Policy) (*Evaluation, error) {
	laws, err := block.Of(g).Laws(policy)
	if err != nil {
		return nil, err
	}
	finite := block.Of(g).Finite
	var values [2]block.Total
	var slopes [2]block.Laws
	var moments [2]*mat.Dense
	for i := range values {
		values[i], slopes[i], moments[i] = finite.Gradient(i, laws[i])
	}
	result := &Evaluation{Cost: block.TotalCost(values, 0), Exploitability: math.Inf(1)}
	if !check.IsFinite(result.Cost) {
		result.Reason = "the cost overflows within the horizon"
		return result, nil
	}
	p := g.finitePolicy(slopes, control.Setpoint{})
	result.Gradient = Gradient{p.K1, p.L1, p.K2, p.L2, p.Offset1, p.Offset2}
	result.Py, result.Pz, result.PzLin = finiteValues(values, laws)
	result.Sy, result.Sz = moments[block.Deviation], moments[block.Mean]
	gap := 0.0
	for p := range block.Player(2) {
		for i := range values {
			_, values[i], err = finite.Respond(i, p, laws[i])
			if err != nil {
				result.Reason = g.termsWith(policy).Phrase(err.Error())
				return result, nil //nolint:nilerr // no best response is a finding about the policy
			}
		}
		gap += p.Sign() * block.TotalCost(values, 0)
	}
	result.Exploitability = max(gap, 0)
	return result, nil
}

func (g *Game) certifyFinite(policy *control.Policy) (Certificate, error) {
	laws, err := block.Of(g).Laws(policy)
	if err != nil {
		return Certificate{}, err
	}
	certificate, unknown := Certificate{Saddle: true}, Real(math.NaN())
	for i, part := range []*BlockCertificate{&certificate.Deviation, &certificate.Mean} {
		found, flaw := block.Of(g).Finite.Certify(i, laws[i])
		*part = BlockCertificate{
			BlockStability{SpectralRadius: unknown, SilentRadius: unknown, Admissible: check.IsFinite(found.P), FreeStates: []int{}},
			Real(found.Residual), Real(found.H[block.Player1]), Real(found.H[block.Player2]), Real(found.P),
		}
		if flaw != nil && certificate.Saddle {
			certificate.Saddle, certificate.Reason = false, flaw.Error()
		}
	}
	return certificate, nil
}
