package control

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Policy is a feedback law for both players. Each gain has a row for each of
// its player's inputs and a column for each state.
type Policy struct {
	// Horizon is the steps until a finite game ends, or zero. With one, each gain and offset holds
	// every step's in turn, from the top down, and [Policy.At] gives one step's.
	Horizon int `key:"horizon"`

	K1 *mat.Dense `key:"K1,required,stepwise" shape:"inputs,states"` // player 1's gain on x − x̄
	L1 *mat.Dense `key:"L1,stepwise" shape:"inputs,states"`          // and on x̄; nil is K1, if the policy is [Policy.Plain]
	K2 *mat.Dense `key:"K2,stepwise" shape:"inputs2,states"`         // player 2's; nil counts as zero
	L2 *mat.Dense `key:"L2,stepwise" shape:"inputs2,states"`
	// Offset1 and Offset2 add to each player's input. Nil is zero.
	Offset1 []float64 `key:"offset1,stepwise" shape:"inputs"`
	Offset2 []float64 `key:"offset2,stepwise" shape:"inputs2" needs:"K2"`
	Dt      float64   `key:"dt,zero"` // the step, in seconds, that the gains assume; zero if unknown
	Names
	Setpoint
	Sensing
	Planning
	Plant     *Plant    `key:"plant"` // the dynamics that the gains were made for; nil if unknown
	FreeModes FreeModes `key:"free_modes"`
	// Solving or training a game designs these from its Sensing and Planning. Each is nil or zero where that has no need of it.
	Filter    *Filter    `key:"filter"`
	Target    *Target    `key:"target"`
	LastInput LastInput  `key:"last_input"`
	Curvature *Curvature `key:"curvature"`
}

var policyKeys = document.TableOf[Policy]()

// Dims returns the number of states, and of each player's inputs.
func (p *Policy) Dims() (states, inputs1, inputs2 int) {
	inputs1, states = dims(p.K1)
	inputs2, _ = dims(cmp.Or(p.K2, p.L2))
	if p.Horizon > 0 {
		return states, inputs1 / p.Horizon, inputs2 / p.Horizon
	}
	return states, inputs1, inputs2
}

// MeanGain returns L1, or K1 if that is nil.
func (p *Policy) MeanGain() *mat.Dense {
	if p.L1 == nil {
		return p.K1
	}
	return p.L1
}

// Plain reports whether a valid policy is that of LQR: it has one gain, no player 2, and no barred terms in its plant.
func (p *Policy) Plain() bool {
	return p.K2 == nil && p.L2 == nil && mat.Equal(p.K1, p.MeanGain()) &&
		(p.Plant == nil || p.Plant.B2 == nil && check.Largest(p.Plant.ABar, p.Plant.B1Bar) == 0)
}

// Validate reports the first part of p that is missing, misshapen or not finite.
func (p *Policy) Validate() error {
	if err := policyKeys.Validate(p, math.MaxFloat64); err != nil {
		return err
	}
	if p.L1 == nil && (!p.Plain() || p.LastInput != LastInput{}) {
		return fault.Key("L1", "is missing; for plain feedback u = -K1 x, set it equal to K1")
	}
	if err := p.CheckNames(); err != nil {
		return err
	}
	states, inputs, _ := p.Dims()
	return p.reword(cmp.Or(p.validateFinite(), p.Setpoint.Validate(states, inputs), p.FreeModes.validate(), p.validateDesign(states, inputs), p.validatePlanning(inputs)))
}

// CheckLimits is [Setpoint.CheckLimits], with the policy's names.
func (p *Policy) CheckLimits() error { return p.reword(p.Setpoint.CheckLimits()) }

func dims(m *mat.Dense) (rows, cols int) {
	if m == nil {
		return 0, 0
	}
	return m.Dims()
}
