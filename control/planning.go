package control

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/lookahead"
	"github.com/mflq/mflq/internal/observer"
)

// Planning has a law plan for its limits, where it would otherwise be clamped. A game
// passes it to its policies, and a [Fleet] honours it.
type Planning struct {
	// Lookahead is the steps to plan over, or [Automatic]. Zero is none.
	Lookahead int `key:"lookahead,zero,automatic"`
	// XMin and XMax are soft limits on the states themselves, not on their errors. An entry may be infinite.
	XMin []float64 `key:"x_min,lower" shape:"states" needs:"lookahead"`
	XMax []float64 `key:"x_max,upper" shape:"states" needs:"lookahead"`
}

// Automatic is a look-ahead of about three time constants of the slowest pole. A file writes it as true.
const Automatic = document.Automatic

// A Curvature prices a plan: adding c to the law's input t steps on costs γᵗcᵀO₁c more, in each block.
type Curvature struct {
	Deviation *mat.Dense `key:"deviation,required,symmetric" shape:"inputs,inputs"`
	Mean      *mat.Dense `key:"mean,required,symmetric" shape:"inputs,inputs"`
	Gamma     float64    `key:"gamma,required"`
}

// CheckPlanning refuses limits that contradict each other, and a plan of unreasonable size. The keys' shapes must be right.
func (s *Planning) CheckPlanning(inputs int) error {
	for i := range min(len(s.XMin), len(s.XMax)) {
		if s.XMin[i] > s.XMax[i] {
			return fault.Key("x_min", "is above x_max: %v is %v against %v", fault.Entry("states", i), s.XMin[i], s.XMax[i])
		}
	}
	if s.Lookahead == 0 {
		return nil
	}
	steps := s.Lookahead
	if steps == Automatic {
		steps = lookahead.ShortestHorizon
	}
	return lookahead.CheckSize(steps, inputs, len(s.limitedStates()))
}

func (s *Planning) limitedStates() (limited []int) {
	for i := range max(len(s.XMin), len(s.XMax)) {
		if s.XMin != nil && check.IsFinite(s.XMin[i]) || s.XMax != nil && check.IsFinite(s.XMax[i]) {
			limited = append(limited, i)
		}
	}
	return limited
}

// FleetKey names a key that only a [Fleet] can honour, and is empty if a [Controller] will do.
func (p *Policy) FleetKey() string {
	if key := p.Sensing.FleetKey(); key != "" || p.Lookahead == 0 {
		return key
	}
	return "lookahead"
}

// validatePlanning checks that a policy carries what its look-ahead needs.
func (p *Policy) validatePlanning(inputs int) error {
	switch {
	case p.Lookahead != 0 && (p.Plant == nil || p.Curvature == nil):
		return fault.Key("lookahead", "needs the plant and the cost's curvature, which this policy lacks; give it to the game, and solve that")
	case p.Curvature != nil && p.Curvature.Gamma > 1:
		return fault.Key("curvature.gamma", "is %v, but a discount must be above 0 and at most 1", p.Curvature.Gamma)
	}
	return p.CheckPlanning(inputs)
}

// plan returns the problem of a law that is otherwise spelled out, or nil if it has no look-ahead.
func (p *Policy) plan(w *observer.Law) *lookahead.Problem {
	if p.Lookahead == 0 {
		return nil
	}
	plan := &lookahead.Problem{
		Steps: p.Lookahead, Discount: p.Curvature.Gamma, Limited: p.limitedStates(),
		Low: slices.Clone(w.Low), High: slices.Clone(w.High), Rest: slices.Clone(w.URest),
	}
	low, high := filled(p.XMin, len(w.XRest), math.Inf(-1)), filled(p.XMax, len(w.XRest), math.Inf(1))
	for _, state := range plan.Limited {
		plan.Low, plan.High, plan.Rest = append(plan.Low, low[state]), append(plan.High, high[state]), append(plan.Rest, w.XRest[state])
	}
	for i, o := range [2]*mat.Dense{p.Curvature.Deviation, p.Curvature.Mean} {
		a, b := w.FedBack(i)
		plan.Blocks[i] = lookahead.Block{A: a, B: b, K: w.Gains[i], O: o}
	}
	if plan.Steps == Automatic {
		plan.Steps = min(lookahead.Horizon(w.ClosedLoop(0), w.ClosedLoop(1)), lookahead.LongestHorizon(len(w.Low), len(plan.Limited)))
	}
	return plan
}
