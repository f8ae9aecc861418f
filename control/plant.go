package control

import (
	"cmp"
	"errors"
	"fmt"
	"math/cmplx"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/spectrum"
)

// ErrUnstable matches the error of a policy that leaves its plant unstable.
var ErrUnstable = errors.New("the policy leaves its plant unstable")

// A Plant is one step of an agent's dynamics, measured from the setpoint:
//
//	x′ = Ax + Āx̄ + B₁u₁ + B̄₁ū₁ + B₂u₂ + B̄₂ū₂
//
// A and B1 are required; any other matrix that is nil is zero.
type Plant struct {
	A, ABar   *mat.Dense
	B1, B1Bar *mat.Dense
	B2, B2Bar *mat.Dense
}

func (p *Plant) validate(states, inputs1, inputs2 int) error {
	switch {
	case p == nil:
		return nil
	case p.A == nil || p.B1 == nil:
		return fault.Input("plant needs both A and B1")
	case inputs2 == 0:
		_, inputs2 = dims(cmp.Or(p.B2, p.B2Bar))
	}
	const square, input = "states by states", "states by inputs"
	return cmp.Or(
		checkMatrix("plant.A", p.A, states, states, square),
		checkMatrix("plant.A_bar", p.ABar, states, states, square),
		checkMatrix("plant.B1", p.B1, states, inputs1, input),
		checkMatrix("plant.B1_bar", p.B1Bar, states, inputs1, input),
		checkMatrix("plant.B2", p.B2, states, inputs2, input),
		checkMatrix("plant.B2_bar", p.B2Bar, states, inputs2, input),
	)
}

// SpectralRadii returns the largest pole magnitude of each block of the plant
// under player 1's gains, with player 2 silent and no limit reached.
func (p *Policy) SpectralRadii() (deviation, mean float64, err error) {
	if err := p.Validate(); err != nil {
		return 0, 0, err
	}
	if p.Plant == nil {
		return 0, 0, fault.Input("the policy has no plant, so its stability is unknown")
	}
	deviation, deviationErr := closedLoopRadius(p.Plant.A, p.Plant.B1, p.K1)
	mean, meanErr := closedLoopRadius(sum(p.Plant.A, p.Plant.ABar), sum(p.Plant.B1, p.Plant.B1Bar), p.L1)
	return deviation, mean, cmp.Or(deviationErr, meanErr)
}

// CheckStable returns [ErrUnstable] unless both [Policy.SpectralRadii] are below 1.
// A discounted game's equilibrium can fail this, though its cost is finite.
func (p *Policy) CheckStable() error {
	deviation, mean, err := p.SpectralRadii()
	// Round-off can put a pole that is on the unit circle just inside it.
	const edge = 1 - 1e-12
	switch {
	case err != nil:
		return err
	case deviation >= edge:
		return fmt.Errorf("%w: the agents' deviations from their mean have a pole of magnitude %.6g", ErrUnstable, deviation)
	case mean >= edge:
		return fmt.Errorf("%w: the population's mean has a pole of magnitude %.6g", ErrUnstable, mean)
	}
	return nil
}

// closedLoopRadius returns ρ(A − BK).
func closedLoopRadius(a, b, k *mat.Dense) (float64, error) {
	var f mat.Dense
	f.Mul(b, k)
	f.Sub(a, &f)
	pole, ok := spectrum.Slowest(&f)
	if !ok || !finite(mat.Sum(&f)) {
		return 0, fmt.Errorf("%w: its poles cannot be computed", ErrUnstable)
	}
	return cmplx.Abs(pole), nil
}

func sum(m, bar *mat.Dense) *mat.Dense {
	if bar == nil {
		return m
	}
	var total mat.Dense
	total.Add(m, bar)
	return &total
}
