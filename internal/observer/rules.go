package observer

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// Knowledge is what an agent's estimate rests on.
type Knowledge uint8

const (
	// Measured means that this step's reading corrected it, or started it.
	Measured Knowledge = iota
	// Coasting means that it is a prediction alone.
	Coasting
	// Lost means that there is no estimate.
	Lost
)

// Rules say which readings count, and for how long an agent does without.
type Rules struct {
	// Limit bounds each sensor's reading, and Gate its innovation.
	Limit, Gate []float64
	// Coast is the most steps on prediction alone.
	Coast int
	// Safe is the safe output, which an agent is taken to have had before it joined.
	Safe []float64
}

// settlingGate is how many times wider the gate is while an estimate settles.
const settlingGate = 100

// Settling returns for how many steps the gate is wider. An agent starts without its bias and the states that its
// sensors do not show, so its innovations can be far above the steady ones, and the usual gate would
// restart it for ever. First is enough steps for every state to show. It follows a start, and each innovation that
// needed the wider gate. An agent that the gate has restarted gets again, five of the filter's time
// constants, in which an error falls from the wider gate to within the usual one.
func (m *Model) Settling() (first, again int) {
	const timeConstants, longest = 5, 1 << 20
	s := m.Sizes()
	if m.Blocks[0].Gain == nil || m.C == nil && s.Biases == 0 {
		return 0, 0
	}
	steps := timeConstants / math.Abs(1-max(dense.Radius(m.ErrorLoop(0)), dense.Radius(m.ErrorLoop(1))))
	if !(steps < longest) {
		steps = longest
	}
	return s.Estimated(), max(s.Estimated(), int(steps))
}

// Within reports whether no entry of v is NaN, or larger in magnitude than its bound.
func Within(v, bounds []float64) bool {
	for j, entry := range v {
		if !(math.Abs(entry) <= bounds[j]) {
			return false
		}
	}
	return true
}

// Knowledge returns each agent's.
func (o *Observer) Knowledge() []Knowledge { return o.now.knowledge[:o.agents] }

// CanCoast reports whether an agent would still have an estimate after one more step without a reading.
func (o *Observer) CanCoast(agent int) bool { return o.canCoast(agent, o.estimate(agent)) }

func (o *Observer) canCoast(agent int, estimate []float64) bool {
	return o.now.knowledge[agent] != Lost && o.now.missed[agent] < o.Coast && floats.Norm(estimate, 1) <= check.MaxEntry
}
