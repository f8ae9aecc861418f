package game

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

// A MarginReport describes the whole loop: a policy, with its own filter and predictor, round a game's
// plant, sensors and delay. Player 2 is silent and no limit is reached. Each figure is the worse
// of the two blocks', and the margins are NaN unless the loop is stable.
type MarginReport struct {
	// SpectralRadius and Stable leave out the policy's free modes.
	SpectralRadius Real `json:"spectral_radius"`
	Stable         bool `json:"stable"`
	// The loop stays stable while all inputs act between GainLow and GainHigh times as strongly.
	GainLow  Real `json:"gain_low"`
	GainHigh Real `json:"gain_high"`
	// Delay is the further steps of delay, unknown to the policy, up to which it stays stable. The
	// search ends once the loop has 400 further states, so past 400/inputs the true margin may be greater.
	Delay Real `json:"delay"`
}

// LoopRadius returns the spectral radius of [Margins], at a small part of the cost.
func LoopRadius(g *Game, policy *control.Policy) (float64, error) {
	loops, err := g.loopsOf(policy)
	radius := 0.0
	for _, l := range loops {
		radius = max(radius, dense.Radius(l.matrix(1, 0)))
	}
	return radius, err
}

// Margins returns how far the plant may be from g's before policy loses it.
func Margins(g *Game, policy *control.Policy) (MarginReport, error) {
	radius, err := LoopRadius(g, policy)
	unknown := Real(math.NaN())
	report := MarginReport{Real(radius), radius < dense.StableRadius, unknown, unknown, unknown}
	if err != nil || !report.Stable {
		return report, err
	}
	// A factor of 2²⁰ stands for any.
	const mostOctaves, mostFurtherStates = 20, 400
	loops, _ := g.loopsOf(policy)
	stable := func(strength, delay float64) bool {
		return !slices.ContainsFunc(loops, func(l wholeLoop) bool { return !l.stable(strength, delay) })
	}
	octaves := func(sign float64) Real {
		reach := lastStable(mostOctaves, func(v float64) bool { return stable(math.Exp2(sign*v), 0) })
		if reach == mostOctaves {
			reach = math.Inf(1)
		}
		return Real(math.Exp2(sign * reach))
	}
	_, inputs, _ := g.Sizes()
	report.GainLow, report.GainHigh = octaves(-1), octaves(1)
	report.Delay = Real(lastStable(float64(max(1, mostFurtherStates/inputs)), func(v float64) bool { return stable(1, v) }))
	return report, nil
}

// lastStable goes out from zero in growing strides until stable fails, and then bisects. It returns limit if that never happens.
func lastStable(limit float64, stable func(float64) bool) float64 {
	const first, growth, tolerance = 0.25, 1.4, 1e-4
	low, high := 0.0, first
	for stable(high) {
		if high == limit {
			return limit
		}
		low, high = high, min(high*growth, limit)
	}
	for high-low > tolerance*max(high, first) {
		if middle := (low + high) / 2; stable(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// A wholeLoop is one block of a policy round a game's plant.
type wholeLoop struct {
	law   *observer.Law
	plant observer.Model
	block int
	free  [][]float64 // the policy's, in the plant's state
}

// loopsOf returns both blocks' loops, or one if they are the same.
func (g *Game) loopsOf(policy *control.Policy) ([]wholeLoop, error) {
	if err := block.Of(g).Fits(policy); err != nil {
		return nil, err
	}
	law, plant := observer.LawOf(policy), g.model()
	if own, given := law.Sizes().Sensors, plant.Sizes().Sensors; own != given {
		return nil, fault.Input("the policy reads %d sensors, but the game's C gives %d", own, given)
	}
	loops := []wholeLoop{
		{law, plant, block.Deviation, dense.Rows(policy.FreeModes.Deviation)},
		{law, plant, block.Mean, dense.Rows(policy.FreeModes.Mean)},
	}
	if mat.Equal(loops[0].matrix(1, 0), loops[1].matrix(1, 0)) {
		return loops[:1], nil
	}
	return loops, nil
}

// matrix returns the loop, less the free modes that it leaves alone.
func (l wholeLoop) matrix(strength, delay float64) *mat.Dense {
	l.plant.Delay += delay
	f := l.law.Around(l.block, &l.plant, strength)
	size, _ := f.Dims()
	var free [][]float64
	for _, direction := range l.free {
		// A free mode drifts in the estimate as it does in the plant.
		wide := make([]float64, size)
		copy(wide, direction)
		if l.law.Memory {
			copy(wide[len(direction):], direction)
		}
		floats.Scale(1/floats.Norm(wide, 2), wide)
		free = append(free, wide)
	}
	if left := dense.LeftAlone(f, free); left != nil {
		return dense.Product(f, dense.Projector(left))
	}
	return f
}

func (l wholeLoop) stable(strength, delay float64) bool {
	f := fastmat.From(l.matrix(strength, delay))
	size, _ := f.Dims()
	return fastmat.NewLyapunov(size).Stable(f)
}
