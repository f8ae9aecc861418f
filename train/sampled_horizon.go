package train

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

const (
	// tailShare is how much of the discounted state may lie past the horizon.
	tailShare  = 0.005
	minHorizon = 16
)

// growth compares rollouts of a horizon with the same rollouts run twice as long.
type growth struct {
	// tail is the second half over the first, for the state where that is
	// largest. It tends to (γρ²)^horizon, and is +Inf if the rollouts diverged.
	tail float64
	// need is the horizon that would be long enough, or +Inf.
	need float64
}

func (s *sampler) measureGrowth(gamma float64, horizon int) (growth, error) {
	const rollouts = 16
	// sizes[run][series] holds a size for each rollout: each state's second
	// moment in each block, or failing those the magnitude of the cost.
	var sizes [2][][]float64
	var diverged [rollouts]bool
	s.prepare(rollouts, 1)
	for run := range sizes {
		out, err := s.simulate(gamma, horizon<<run)
		if err != nil {
			return growth{}, err
		}
		sizes[run] = make([][]float64, 1)
		if out.Sy != nil {
			sizes[run] = make([][]float64, 2*s.n)
		}
		for series := range sizes[run] {
			for i, size := range out.Cost {
				diverged[i] = diverged[i] || !(math.Abs(size) <= math.MaxFloat64)
				if out.Sy != nil {
					size = s.moments(out, series/s.n, i)[series%s.n*(s.n+1)]
				}
				diverged[i] = diverged[i] || !(math.Abs(size) <= 1e150)
				sizes[run][series] = append(sizes[run][series], math.Abs(size))
			}
		}
	}

	var g growth
	for series := range min(len(sizes[0]), len(sizes[1])) {
		var short, long []float64
		for i, lost := range diverged {
			if !lost {
				short, long = append(short, sizes[0][series][i]), append(long, sizes[1][series][i])
			}
		}
		if len(short) < rollouts/2 {
			return growth{math.Inf(1), math.Inf(1)}, nil
		}
		mean, variance := stat.MeanVariance(short, nil)
		if mean == 0 {
			continue
		}
		tail, need := max(stat.Mean(long, nil)/mean-1, 0), math.Inf(1)
		if tail < 1 {
			need = float64(horizon) * math.Log(tailShare) / math.Log(tail)
		}
		// Undiscounted noise never dies away. What the cut loses is then about a
		// correlation time, which the spread between rollouts reveals: the
		// relative variance of a sum of squares is twice that time over the horizon.
		if spread := variance / (mean * mean); tail > 0.3 && tail < 1.6 && spread > 1e-9 && math.Pow(gamma, float64(horizon)) > 0.3 {
			need = min(need, float64(horizon)*spread/(2*tailShare))
		}
		g = growth{max(g.tail, tail), max(g.need, need)}
	}
	return g, nil
}

// longestHorizon leaves the budget enough rollouts to learn from.
func (o *sampledOracle) longestHorizon() int {
	return int(max(4*minHorizon, min(o.budget/o.agents/10_000, 1<<22/int64(o.n))))
}

// fitHorizon finds a horizon for the current gains. Unless they have a finite
// cost at this discount, it returns instead the rate γρ² at which the state grows.
func (o *sampledOracle) fitHorizon(gamma float64, horizon int) (fitted int, rate float64, finite bool, err error) {
	for {
		g, err := o.measureGrowth(gamma, horizon)
		for err == nil && math.IsInf(g.tail, 1) && horizon > 1 {
			// Shorten the run until it stays in range, to see how fast it grows.
			horizon /= 2
			if g, err = o.measureGrowth(gamma, horizon); !math.IsInf(g.tail, 1) {
				return horizon, max(1, math.Pow(g.tail, 1/float64(horizon))), false, err
			}
		}
		switch longest := o.longestHorizon(); {
		case err != nil:
			return 0, 0, false, err
		case math.IsInf(g.tail, 1):
			return 0, 0, false, fault.Input("the simulator's results are not finite, even over two steps")
		case g.need <= 2*float64(horizon) || horizon >= longest && g.need <= 4*float64(horizon):
			return max(minHorizon, min(longest, int(math.Ceil(g.need)))), 0, true, nil
		case g.tail > 2.5 || horizon >= longest:
			return horizon, math.Pow(g.tail, 1/float64(horizon)), false, nil
		default:
			horizon = int(min(float64(longest), g.need, 4*float64(horizon)))
		}
	}
}

// start makes the gains admissible. While they are not, it lowers the discount
// until they are, improves player 1 there, and tries again.
func (o *sampledOracle) start() error {
	const stageSteps, stageRate = 8, 0.75
	target, lowered := o.game.Gamma(), 0.0
	for {
		horizon, rate, finite, err := o.fitHorizon(target, 2*minHorizon)
		if err != nil {
			return err
		}
		if finite {
			o.retune(target, horizon)
			o.starting = false
			return nil
		}
		o.starting = true
		// γρ² is linear in γ. Aim for stageRate, or halfway to 1 if it is past that.
		reached := min(rate*lowered/target, 1)
		aim := min(max(stageRate, (1+reached)/2), 0.98)
		lowered = target * min(aim/rate, 1)
		stageHorizon := int(math.Log(0.02) / math.Log(aim))
		o.retune(lowered, max(2, min(stageHorizon, 2*horizon)))
		for range stageSteps {
			if err := o.advance(game.Player1); err != nil {
				return err
			}
		}
	}
}
