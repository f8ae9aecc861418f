package game

import (
	"math"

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
	// Delay is the further steps of delay, unknown to the policy, up to which it stays stable.
	Delay Real `json:"delay"`
	// DelayAtLeast says that the search ended, at 400/inputs steps, with the loop still stable.
	DelayAtLeast bool `json:"delay_at_least"`
	// States counts the loop's: the plant's, the estimates, and the inputs on their way.
	States int `json:"states"`
}

// mostLoopStates bounds a loop that is written out as a matrix. Its margins then take minutes.
const mostLoopStates = 1200

// LoopStability is [Margins] without the gain and delay margins, at a small part of the cost.
func LoopStability(g *Game, policy *control.Policy) (MarginReport, error) {
	unknown := Real(math.NaN())
	report := MarginReport{SpectralRadius: unknown, GainLow: unknown, GainHigh: unknown, Delay: unknown}
	if err := block.Of(g).Fits(policy); err != nil {
		return report, err
	}
	law, plant := observer.LawOf(policy), g.model()
	own, actual := law.Sizes(), plant.Sizes()
	if err := own.CheckSensors(actual); err != nil {
		return report, err
	}
	report.States = actual.States + actual.Remembered() - actual.Inputs
	if law.Memory {
		report.States = actual.States + own.Estimated() + max(own.Remembered(), actual.Remembered()-actual.Inputs)
	}
	radius, err := g.loopRadius(policy, report.States)
	if err == nil {
		report.SpectralRadius, report.Stable = Real(radius), radius < dense.StableRadius
	}
	return report, err
}

func (g *Game) loopRadius(policy *control.Policy, states int) (radius float64, err error) {
	// On the policy's own plant the poles are the law's and the filter's. Those of the
	// delay are all at zero, from where round-off would move d of them by its dth root.
	if policy.Plant != nil && policy.FreeModes == (control.FreeModes{}) && samePlant(observer.LawOf(policy).Model, g.model()) {
		deviation, mean, err := policy.SpectralRadii()
		return max(deviation, mean), err
	}
	loops, err := g.loopsOf(policy, states)
	for _, l := range loops {
		radius = max(radius, dense.Radius(l.matrix(1, 0)))
	}
	return radius, err
}

func samePlant(a, b observer.Model) bool {
	for i, own := range a.Blocks {
		if !mat.Equal(own.A, b.Blocks[i].A) || !mat.Equal(own.B, b.Blocks[i].B) {
			return false
		}
	}
	return a.Delay == b.Delay && (a.C == b.C || a.C != nil && b.C != nil && mat.Equal(a.C, b.C))
}

// Margins returns how far the plant may be from g's before policy loses it. It refuses a stable loop of over 1,200 states.
func Margins(g *Game, policy *control.Policy) (MarginReport, error) {
	report, err := LoopStability(g, policy)
	if err != nil || !report.Stable {
		return report, err
	}
	loops, err := g.loopsOf(policy, report.States)
	if err != nil {
		return report, err
	}
	// A factor of 2²⁰ stands for any.
	const mostOctaves, mostFurtherStates = 20, 400
	_, inputs, _ := g.Sizes()
	mostDelay := float64(max(1, mostFurtherStates/inputs))
	// A block is searched only as far as those before it have held.
	down, up, delay := float64(mostOctaves), float64(mostOctaves), mostDelay
	for _, l := range loops {
		// The loop is affine in the strength.
		open, closing := fastmat.From(l.matrix(0, 0)), fastmat.From(l.matrix(1, 0))
		closing.Sub(closing, open)
		f, test := fastmat.New(report.States, report.States), fastmat.NewLyapunov(report.States)
		octaves := func(sign float64) func(float64) (bool, int) {
			return func(v float64) (bool, int) {
				f.AddScaled(open, math.Exp2(sign*v), closing)
				return test.Stable(f), report.States
			}
		}
		down, up = lastStable(down, octaves(-1)), lastStable(up, octaves(1))
		delay = lastStable(delay, func(v float64) (bool, int) {
			late := fastmat.From(l.matrix(1, v))
			states, _ := late.Dims()
			return fastmat.NewLyapunov(states).Stable(late), states
		})
	}
	factor := func(sign, octaves float64) Real {
		if octaves == mostOctaves {
			octaves = math.Inf(1)
		}
		return Real(math.Exp2(sign * octaves))
	}
	report.GainLow, report.GainHigh = factor(-1, down), factor(1, up)
	report.Delay, report.DelayAtLeast = Real(delay), delay == mostDelay
	return report, nil
}

// lastStable goes out from zero until test fails, and then bisects. It returns limit if that never happens.
//
// A resonance makes a loop unstable over a band of delays and stable beyond it, so the strides are
// as short as the loop's size, which test also returns, allows.
func lastStable(limit float64, test func(float64) (stable bool, states int)) float64 {
	const (
		first, tolerance = 0.25, 1e-4
		// A stride is a share of the way so far. It is the shortest up to fineStates, and grows as a test's cost does.
		shortest, longest, fineStates = 0.01, 0.4, 32
	)
	low, high := 0.0, min(first, limit)
	for {
		stable, states := test(high)
		if !stable {
			break
		}
		if high == limit {
			return limit
		}
		stride := min(longest, shortest*math.Pow(max(1, float64(states)/fineStates), 3))
		low, high = high, min(high*(1+stride), limit)
	}
	for high-low > tolerance*max(high, first) {
		middle := (low + high) / 2
		if stable, _ := test(middle); stable {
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
	free  [][]float64 // the policy's free modes that the loop leaves alone, in its state
}

// loopsOf returns both blocks' loops, or one if they are the same.
func (g *Game) loopsOf(policy *control.Policy, states int) ([]wholeLoop, error) {
	if states > mostLoopStates {
		return nil, fault.Input("the whole loop has %d states, counting estimates and the inputs on their way, but the limit is %d; take longer steps, or use simulate", states, mostLoopStates)
	}
	law := observer.LawOf(policy)
	var loops []wholeLoop
	for i, directions := range [2]*mat.Dense{policy.FreeModes.Deviation, policy.FreeModes.Mean} {
		l := wholeLoop{law: law, plant: g.model(), block: i}
		var free [][]float64
		for _, direction := range dense.Rows(directions) {
			// A free mode drifts in the estimate as it does in the plant.
			wide := make([]float64, states)
			copy(wide, direction)
			if law.Memory {
				copy(wide[len(direction):], direction)
			}
			floats.Scale(1/floats.Norm(wide, 2), wide)
			free = append(free, wide)
		}
		// No input moves with these, so they are the same at every strength and delay.
		l.free = dense.LeftAlone(l.matrix(1, 0), free)
		loops = append(loops, l)
	}
	// Different plants under different gains can close to the same loop.
	same := func(strength float64) bool {
		return mat.Equal(loops[0].matrix(strength, 0), loops[1].matrix(strength, 0))
	}
	if same(0) && same(1) {
		return loops[:1], nil
	}
	return loops, nil
}

// matrix returns the loop, less its free modes.
func (l wholeLoop) matrix(strength, delay float64) *mat.Dense {
	l.plant.Delay += delay
	f := l.law.Around(l.block, &l.plant, strength)
	if l.free != nil {
		basis := dense.FromRows(l.free)
		dense.AddAt(f, 0, 0, -1, dense.Product(dense.Part(f, 0, 0, f.RawMatrix().Rows, len(l.free[0])), basis.T(), basis))
	}
	return f
}
