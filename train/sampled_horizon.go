package train

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

const minHorizon, firstHorizon = 10, 32

// growth compares rollouts of a horizon with the same rollouts run twice as long.
type growth struct {
	// tail is the second half over the first, for the state where that is
	// largest. It tends to (γρ²)^horizon, and is +Inf if the rollouts diverged.
	tail float64
	// loss is about the relative error in a gain that comes of the cut.
	loss float64
}

func (s *sampler) measureGrowth(gamma float64, horizon int) (growth, error) {
	const rollouts = 16
	// sizes[run][series] holds a size for each rollout: each state's second
	// moment in each block, or failing those the magnitude of the cost.
	var sizes [2][][]float64
	var diverged [rollouts]bool
	s.prepare(rollouts, 1)
	for run := range sizes {
		out, err := s.simulate(gamma, horizon<<run, true)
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
		var first, second []float64
		for i, lost := range diverged {
			if short := sizes[0][series][i]; !lost {
				first, second = append(first, short), append(second, sizes[1][series][i]-short)
			}
		}
		if len(first) < rollouts/2 {
			return growth{math.Inf(1), math.Inf(1)}, nil
		}
		mean, variance := stat.MeanVariance(second, nil)
		tail := mean / stat.Mean(first, nil)
		if !(tail > 0) {
			continue
		}
		// Only what the earlier steps would have caused is lost: all of a dying
		// transient, but just a correlation time of steady noise. Half the relative
		// variance of a sum of squares is that share, if the state is random at all.
		share := variance / (mean * mean) / 2
		if series < s.n {
			share *= float64(s.agents)
		}
		if share < 0.1/float64(horizon) {
			share = 1
		}
		// A transient also changes faster with the gains than its size suggests.
		share = min(share, 1)
		g = growth{max(g.tail, tail), max(g.loss, tail*share*(1+30*share*share))}
	}
	return g, nil
}

// tolerableLoss keeps the error of the cut below that of sampling.
func (o *sampledOracle) tolerableLoss() float64 {
	return min(0.03, 20/math.Sqrt(float64(o.budget/o.agents)))
}

// longestHorizon leaves the budget enough rollouts to learn from.
func (o *sampledOracle) longestHorizon() int {
	return int(max(2*firstHorizon, min(o.budget/o.agents/10_000, 1<<22/int64(o.n))))
}

// fitHorizon finds a horizon for the current gains, the rate γρ² at which their
// discounted state grows, and whether their cost looks finite.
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
		need, longest, rate := math.Inf(1), o.longestHorizon(), math.Pow(g.tail, 1/float64(horizon))
		if g.loss < 1 && g.tail < 1.6 {
			need = float64(horizon) * math.Log(o.tolerableLoss()) / math.Log(g.loss)
		}
		switch {
		case err != nil:
			return 0, 0, false, err
		case math.IsInf(g.tail, 1) && o.latest[block.Player1] != nil:
			return 0, 0, false, o.giveUp("the rollouts diverged")
		case math.IsInf(g.tail, 1):
			return 0, 0, false, fault.Input("the simulator's results are not finite, even over two steps")
		case need <= 1.4*float64(horizon) || horizon >= longest && min(g.loss, g.tail) < 0.5:
			return max(minHorizon, int(min(float64(longest), math.Ceil(need)))), rate, true, nil
		case g.tail > 2.5 || horizon >= longest:
			return horizon, rate, false, nil
		}
		horizon = int(min(float64(longest), need, 3*float64(horizon)))
	}
}

// refitHorizon follows the gains. The horizon shrinks with care, since a short
// one can hide a slow mode, and its optimum may then let that mode grow.
func (o *sampledOracle) refitHorizon() error {
	horizon, _, finite, err := o.fitHorizon(o.gamma, cmp.Or(o.horizon, firstHorizon))
	if err != nil {
		return err
	}
	if o.unbounded = !finite; !finite {
		horizon = min(4*max(o.horizon, minHorizon), o.longestHorizon())
	}
	horizon = max(horizon, o.horizon/2, minHorizon<<o.retreats)
	for b := 0; b < len(o.sizeBefore) && o.horizon > 0; b++ {
		o.sizeBefore[b] *= max(1, float64(horizon)/float64(o.horizon))
	}
	o.horizon = horizon
	return nil
}

// start makes the gains admissible, with room to spare. It lowers the discount
// until γρ² is at an aim, improves player 1 there, and looks again. Whenever
// that gains nothing, the aim rises, at last past 1: over a long horizon, a
// mode that is hard to move must weigh enough to be worth moving.
func (o *sampledOracle) start() error {
	target, aim, lastRate := o.game.Gamma(), 0.75, math.Inf(1)
	o.starting = true
	for {
		horizon, rate, finite, err := o.fitHorizon(target, firstHorizon)
		if err != nil {
			return err
		}
		stalled := rate > 0.985*lastRate
		if finite && (rate <= aim || stalled || o.opts.Step != 0) {
			o.retune(target, horizon)
			return o.warmUp()
		}
		if lastRate = rate; stalled {
			aim = min(aim+max((1-aim)/4, 0.02), 1.05)
		}
		stageHorizon := int(math.Log(0.02) / math.Log(min(aim, 0.97)))
		if !finite && horizon < firstHorizon { // longer rollouts diverged
			stageHorizon = min(stageHorizon, 2*horizon)
		}
		o.retune(target*min(aim/rate, 1), stageHorizon)
		if err := o.steer(block.Player1, stageSteps); err != nil {
			return err
		}
	}
}

const stageSteps = 12

// warmUp improves player 1 before player 2 first moves, since against poor
// gains player 2 may be able to make the cost unbounded.
func (o *sampledOracle) warmUp() error {
	if !o.lone && o.opts.Step == 0 {
		if err := o.steer(block.Player1, stageSteps); err != nil {
			return err
		}
	}
	o.starting, o.haven = false, flatten(nil, o.gains)
	o.retune(o.gamma, o.horizon)
	return nil
}
