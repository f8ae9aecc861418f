package observer

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/check"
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
