package train

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
)

// sampledTolerance is the largest relative error of a gain that has converged.
const sampledTolerance = 0.1

var gainNames = [4]string{"K1", "L1", "K2", "L2"}

// worstGain returns the largest of the gains' relative errors, and its gain.
// Distance gets a gain's number and its entries' range. A gain near zero is
// judged against a tenth of its reach instead.
func (o *sampledOracle) worstGain(gains []float64, distance func(gain, first, last int) float64) (worst float64, name string) {
	first := 0
	for gain := range 2 * len(o.movable()) {
		last := first + o.inputs[gain/2]*o.n
		size := max(floats.Norm(gains[first:last], 2), o.terrain[gain%2][gain/2].reach/10)
		if d := distance(gain, first, last); d != 0 && !(d/size <= worst) {
			worst, name = d/size, gainNames[gain]
		}
		first = last
	}
	return worst, name
}

// average is the mean of the iterates after a burn-in, and the evidence for it.
type average struct {
	gains         []float64
	burnIn, bound float64
	gain          string // the one with that bound on its relative error
	settled       bool   // its parts look independent
}

// bestAverage tries several burn-ins, and prefers a short one.
func (o *sampledOracle) bestAverage() (best average) {
	for _, burnIn := range []float64{0.08, 0.15, 0.3, 0.5, 0.7, 0.85} {
		tail := o.trail.tail(burnIn)
		if tail == nil {
			break
		}
		a := average{gains: tail.mean, burnIn: burnIn, settled: true}
		a.bound, a.gain = o.worstGain(tail.mean, func(gain, first, last int) float64 {
			decay := tail.whole.decay[gain]
			bound, independent := tail.error(first, last, cmp.Or(max(decay, 0), tailGroups))
			if a.settled = a.settled && independent; decay <= 0 && !independent {
				return math.Inf(1) // nothing says how far a drift will go
			}
			return bound
		})
		if best.gains == nil || a.bound < 0.75*best.bound {
			best = a
		}
	}
	return best
}

// exactEnough ends training that was given no budget once more samples would be
// wasted, as they soon are on a plant without noise.
func (o *sampledOracle) exactEnough() bool {
	if o.opts.budgeted() || o.spent < o.judged+o.judged/4 {
		return false
	}
	o.judged = o.spent
	a := o.bestAverage()
	return a.bound < sampledTolerance/500 && o.doubt(a) == ""
}

func (o *sampledOracle) finish(result *Result) error {
	if o.failure != nil {
		return o.failure
	}
	// Iterates that are still on their way are better than their average.
	a := o.bestAverage()
	if o.gaveUp == "" && a.gains != nil && (a.settled || a.bound <= sampledTolerance) {
		o.gains = unflatten(o.game, a.gains)
	}
	doubt := o.doubt(a)
	result.Samples, result.Cost = o.spent, o.reported(o.cost)
	result.Reason = fmt.Sprintf("the iterates of the last %.0f%% of the samples are steady, and bound the error of their average to %.2g%% of a gain", 100*(1-a.burnIn), 100*a.bound)
	if o.opts.Simulator != nil {
		result.Reason += "; the sampled curvature is that of a saddle point, but without a model there is no certificate"
	} else {
		var err error
		if doubt, err = o.consultModel(result, doubt); err != nil {
			return err
		}
		if cause := o.starvation(); doubt != "" && cause != nil {
			if (o.gaveUp != "" || o.unbounded) && !o.opts.budgeted() {
				return cause
			}
			doubt += "; " + cause.Error()
		}
	}
	result.Converged, result.Reason = doubt == "", cmp.Or(doubt, result.Reason)
	return nil
}

// starvation names a block whose covariances leave out a direction. The dynamics
// may carry the state there all the same, so this only explains a failure.
func (o *sampledOracle) starvation() error {
	for b, blk := range block.Of(o.game).Blocks {
		if o.game.PerStep() || b == block.Mean && o.opts.Oracle == Population {
			break // the start, or the agents' own noise, excites what W leaves out
		}
		if blk.Excitation() != blk.W {
			return o.unexcited(b, "its covariances leave out a direction")
		}
	}
	return nil
}

// doubt says why the samples do not show a saddle point, or is empty.
func (o *sampledOracle) doubt(a average) string {
	switch {
	case o.gaveUp != "":
		return o.gaveUp
	case o.starting:
		return "the samples ran out before any gains with a finite cost were found"
	case o.unbounded:
		return "the state grows faster than the discount shrinks it, so the cost is not finite"
	case a.gains == nil:
		return fmt.Sprintf("%d steps are too few to judge; allow more samples or iterations", o.steps)
	}
	for b, blk := range block.Of(o.game).Blocks {
		for _, p := range o.movable() {
			if o.terrain[b][p].least < 0 {
				return fmt.Sprintf("the sampled curvature says that player %d gains by moving away in the %s block, so this is no saddle point", p+1, blk.Name)
			}
		}
		if projector := o.projectors[b]; projector != nil {
			beyond := fastmat.New(o.inputs[block.Player2], o.n)
			if beyond.Scale(1.02, o.gains[b][block.Player2]); !projector.contains(beyond) {
				return fmt.Sprintf("the projection holds player 2 at its edge in the %s block, and may exclude the equilibrium", blk.Name)
			}
		}
	}
	switch {
	case math.IsInf(a.bound, 1):
		return a.gain + " was still drifting; allow more samples or iterations"
	case !(a.bound <= sampledTolerance):
		return fmt.Sprintf("the spread and drift of the iterates bound the error of %s only to %.0f%%, and %.0f%% is needed; allow more samples or iterations", a.gain, 100*a.bound, 100*sampledTolerance)
	}
	return ""
}

// consultModel checks a result from a built-in simulator against the game that
// it simulates. It returns the doubt that remains.
func (o *sampledOracle) consultModel(result *Result, doubt string) (string, error) {
	policy := result.policy(o.gains)
	cost, err := game.Cost(o.game, policy)
	if o.opts.Oracle == Population {
		cost, err = game.PopulationCost(o.game, policy, int(o.agents))
	}
	if err != nil {
		return "", err
	}
	if result.Cost = cost; math.IsInf(cost, 0) {
		doubt = cmp.Or(doubt, "the model says that the gains' cost is not finite")
	}
	solution, err := game.Solve(o.game)
	if err != nil && o.opts.budgeted() {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	exactGains, err := block.Of(o.game).Gains(solution.Policy)
	if err != nil {
		return "", err
	}
	learned, exact := flatten(nil, o.gains), flatten(nil, exactGains)
	worst, name := o.worstGain(exact, func(_, first, last int) float64 { return floats.Distance(learned[first:last], exact[first:last], 2) })
	if doubt == "" && !(worst <= sampledTolerance) {
		doubt = fmt.Sprintf("the iterates settled, but with %s %.0f%% from the model's equilibrium; try a longer horizon or a smaller radius", name, 100*worst)
	}
	result.Reason += fmt.Sprintf("; the model's own equilibrium is within %.2g%%", 100*worst)
	return doubt, nil
}
