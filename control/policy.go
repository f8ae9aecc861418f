package control

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A Policy is a feedback law for both players. Each gain has a row for each of
// its player's inputs and a column for each state.
type Policy struct {
	K1, L1 *mat.Dense // player 1's gains on x − x̄ and on x̄; required
	K2, L2 *mat.Dense // player 2's; nil counts as zero
	Dt     float64    // the step, in seconds, that the gains assume; zero if unknown
	Setpoint
	Plant     *Plant // the dynamics that the gains were made for; nil if unknown
	FreeModes FreeModes
}

// Dims returns the number of states, and of each player's inputs.
func (p *Policy) Dims() (states, inputs1, inputs2 int) {
	inputs1, states = dims(p.K1)
	inputs2, _ = dims(cmp.Or(p.K2, p.L2))
	return states, inputs1, inputs2
}

// Validate reports the first part of p that is missing, misshapen or not finite.
func (p *Policy) Validate() error {
	states, inputs1, inputs2 := p.Dims()
	switch {
	case states == 0:
		return fault.Input("K1 is missing")
	case p.L1 == nil:
		return fault.Input("L1 is missing; for plain feedback u = -K1 x, set it equal to K1")
	case !(p.Dt >= 0) || math.IsInf(p.Dt, 0):
		return fault.Input("dt is %v, but must be a positive number of seconds", p.Dt)
	}
	const gain = "inputs by states"
	return cmp.Or(
		check.Size("K1", states, "columns"),
		check.Size("K1", inputs1, "rows"),
		check.Size("K2", inputs2, "rows"),
		checkMatrix("K1", p.K1, inputs1, states, gain),
		checkMatrix("L1", p.L1, inputs1, states, gain),
		checkMatrix("K2", p.K2, inputs2, states, gain),
		checkMatrix("L2", p.L2, inputs2, states, gain),
		p.Setpoint.Validate(states, inputs1),
		p.Plant.validate(states, inputs1, inputs2),
		p.FreeModes.validate(states),
	)
}

func dims(m *mat.Dense) (rows, cols int) {
	if m == nil {
		return 0, 0
	}
	return m.Dims()
}

// checkMatrix accepts nil, or a finite matrix of the given shape.
func checkMatrix(name string, m *mat.Dense, rows, cols int, layout string) error {
	if m == nil {
		return nil
	}
	if r, c := m.Dims(); r != rows || c != cols {
		return fault.Input("%s is %d×%d, but must be %d×%d (%s) to match the gains", name, r, c, rows, cols, layout)
	}
	return check.Finite(name, m)
}
