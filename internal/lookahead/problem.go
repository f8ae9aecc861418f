// Package lookahead plans a whole population's inputs within their limits.
//
// With u = law + c, a plan costs Σ γᵗcᵀO₁c more than the law in each block, and the planned inputs and
// limited states are linear in the state and in c. So the task is to project the law's own plan onto the
// limits, in the metric of G = T(diag(γ⁻ᵗ) ⊗ O₁⁻¹)Tᵀ, where T maps c to the plan. A [Design] holds what
// is fixed, and a [Planner] solves the projection by over-relaxed Douglas–Rachford splitting.
package lookahead

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/simd"
)

// A Block is the deviation's or the mean's loop, with player 2 silent:
//
//	x′ = Ax + Bu,   u = −Kx + c,   at a further cost of cᵀOc
type Block struct{ A, B, K, O *mat.Dense }

// A Problem is what is planned for. Its channels are the inputs, and then the limited states.
type Problem struct {
	Blocks   [2]Block // the deviation's and the mean's
	Discount float64
	Steps    int
	Limited  []int // the states that have a limit
	// These have an entry for each channel: its limits, which may be infinite, and its value at the setpoint.
	Low, High, Rest []float64
}

const (
	// MostSteps bounds a horizon, and with it the time that a design takes.
	MostSteps = 10000
	// ShortestHorizon is the least automatic one: even a deadbeat loop takes some steps to come back from a limit.
	ShortestHorizon = 10
	// A plan has a point for each step while that makes at most usualRows, or there are at most
	// usualPoints. It never has more than mostRows, whose two matrices take 16 MB and seconds to find.
	usualRows, usualPoints, mostRows = 192, 32, 1024
	// fewestPoints can still tell the present from the near and the far future.
	fewestPoints = 4
	// mostEffects bounds the entries of T, which is a few seconds' work at mostRows.
	mostEffects = 1 << 24
)

// points returns how many points in time a plan has.
func points(steps, channels int) int {
	return min(steps, max(usualRows/channels, min(usualPoints, mostRows/channels)))
}

// Rows returns the length of a plan.
func (p *Problem) Rows() int { return points(p.Steps, len(p.Low)) * len(p.Low) }

// HasLimits reports whether there is anything to plan for.
func (p *Problem) HasLimits() bool {
	return slices.ContainsFunc(p.Low, check.IsFinite) || slices.ContainsFunc(p.High, check.IsFinite)
}

// Footprint returns the bytes that a planner takes for each agent, with the caller's row for it. A nil p has none.
func (p *Problem) Footprint() int {
	if p == nil {
		return 0
	}
	const plans, bookkeeping = 3, 7
	fed, _ := p.Blocks[0].B.Dims()
	return simd.EntryBytes * (plans*paddedLen(p.Rows()) + fed + len(p.Low) + bookkeeping)
}

// CheckSize refuses a horizon whose design would take unreasonable time or memory.
func CheckSize(steps, inputs, limitedStates int) error {
	channels := inputs + limitedStates
	count := points(steps, channels)
	if count < min(steps, fewestPoints) {
		return fault.Key("lookahead", "plans for at most %d inputs and limited states, but there are %d", mostRows/fewestPoints, channels)
	}
	if most := LongestHorizon(inputs, limitedStates); steps > most {
		return fault.Key("lookahead", "is %d, but the limit is %d steps for these inputs and limits; it counts steps, so lower it or lengthen dt", steps, most)
	}
	return nil
}

// LongestHorizon returns the most steps that [CheckSize] accepts.
func LongestHorizon(inputs, limitedStates int) int {
	channels := inputs + limitedStates
	return max(1, min(MostSteps, mostEffects/(max(1, points(MostSteps, channels))*channels*inputs)))
}

// Horizon returns the steps in three time constants of the slowest pole of some closed loops.
// A pole that never decays, such as a free mode's, sets no pace.
func Horizon(loops ...*mat.Dense) int {
	const timeConstants = 3
	steps := float64(ShortestHorizon)
	for _, loop := range loops {
		var eigen mat.Eigen
		if !eigen.Factorize(loop, mat.EigenNone) {
			continue
		}
		for _, pole := range eigen.Values(nil) {
			if decay := -math.Log(math.Hypot(real(pole), imag(pole))); decay > 1.0/(timeConstants*MostSteps) {
				steps = max(steps, timeConstants/decay)
			}
		}
	}
	return int(math.Ceil(steps))
}

// closed returns A − BK.
func (b Block) closed() *mat.Dense {
	return dense.ClosedLoop(b.A, b.B, b.K)
}

// spans shares the steps among a plan's points. The first has one step, and the others grow geometrically.
func spans(steps, count int) []int {
	lengths := slices.Repeat([]int{1}, count)
	fill := func(growth float64) (total int) {
		for k := range lengths {
			lengths[k] = int(min(math.Pow(growth, float64(k)), MostSteps+1))
			total += lengths[k]
		}
		return total
	}
	const bisections = 40
	low, high := 1.0, float64(steps)
	for i := 0; i < bisections && count < steps; i++ {
		if middle := (low + high) / 2; fill(middle) <= steps {
			low = middle
		} else {
			high = middle
		}
	}
	short := steps - fill(low)
	lengths[count-1] += short
	return lengths
}
