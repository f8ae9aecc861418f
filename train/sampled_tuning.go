package train

import (
	"cmp"
	"errors"
	"math"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// onePointChange is the share by which a one-point perturbation changes the
// cost. Its variance grows as the radius shrinks, so it cannot be gentle.
const onePointChange = 0.03

// surveyIfDue refits the horizon and the terrain to the present gains. It does
// so less and less often, and on a small share of the samples.
func (o *sampledOracle) surveyIfDue() error {
	if o.steps < o.nextSurvey.steps || o.spent < o.nextSurvey.spent {
		return nil
	}
	spent := o.spent
	if o.horizon == 0 || o.steps > 0 && o.opts.Horizon == 0 && !o.starting {
		horizon, _, finite, err := o.fitHorizon(o.gamma, cmp.Or(o.horizon, 2*minHorizon))
		if err != nil {
			return err
		}
		if o.unbounded = !finite; o.horizon == 0 {
			o.horizon = horizon
		} else if finite {
			for b := range o.sizeBefore {
				o.sizeBefore[b] *= max(1, float64(horizon)/float64(o.horizon))
			}
			o.horizon = horizon
		}
	}
	// With the step and radius given, only the verdict on a user's plant needs the terrain.
	if o.opts.Step == 0 || o.opts.Radius == 0 || o.opts.Simulator != nil {
		for b := range o.terrain {
			for _, p := range o.movable() {
				repeats := int(min(max(16, o.spent/o.agents/int64(o.horizon)/1000), 256))
				t, err := o.probe(b, p, cmp.Or(o.terrain[b][p].reach, 0.3), max(repeats, 2*o.n), o.gamma, o.horizon)
				if errors.Is(err, fault.ErrInput) && o.terrain[b][p].reach > 0 && o.unbounded {
					return o.giveUp("the rollouts diverged")
				} else if err != nil {
					return err
				}
				o.terrain[b][p] = t
			}
		}
	}
	o.nextSurvey.steps, o.nextSurvey.spent = max(4, 2*o.steps), o.spent+min(6, int64(o.steps))*(o.spent-spent)
	return nil
}

// radii returns the radius of p's perturbations in each block.
func (o *sampledOracle) radii(p game.Player) (radius [2]float64) {
	change, least := gentle, min(o.terrain[0][p].level, o.terrain[1][p].level)
	if o.opts.Estimator == OnePoint {
		change = onePointChange
	}
	for b := range radius {
		// Both blocks share one cost, so the larger must not drown the smaller.
		t, share := o.terrain[b][p], 1.0
		if least > 0 && o.opts.Estimator == TwoPoint {
			share = max(least/t.level, 1e-5)
		}
		radius[b] = cmp.Or(o.opts.Radius, t.reach*math.Sqrt(change)*share)
	}
	return radius
}

// criticalBatch is the number of perturbations at which a two-point estimate's
// error is as large as the gradient: each sees one direction and one state.
func (o *sampledOracle) criticalBatch(p game.Player) int { return 2 * o.inputs[p] * o.n * (o.n + 2) }

// batchSize starts small, where many rough steps gain most, and grows with the
// samples spent, so that the iterates close in on the equilibrium.
func (o *sampledOracle) batchSize(p game.Player) int {
	const leastSteps, growth = 250, 400
	each := o.agents * int64(o.horizon*o.points())
	size := max(16, int64(2*o.n), min(int64(o.criticalBatch(p)), o.budget/each/leastSteps), o.spent/each/growth)
	if p == o.leader && !o.lone && !o.starting && o.opts.Scheme != Simultaneous {
		size *= 2 // it moves less often
	}
	return cmp.Or(o.opts.Batch, int(size+3)&^3)
}

// stepSize is 1/(2λmax(H)), the safe natural step, less an allowance for the
// estimate's own error.
func (o *sampledOracle) stepSize(block int, p game.Player, m *measurement) float64 {
	if o.opts.Step != 0 {
		return o.opts.Step
	}
	t := o.terrain[block][p]
	curvature := t.most
	if m.sigma[block] != nil {
		// H₁ is at least R₁, and a leading player 2's curvature at most R₂.
		curvature = max(curvature, o.weightBounds[block][p])
	}
	if o.opts.Method == Gradient {
		curvature *= t.spread
	}
	if len(o.movable()) == 2 && (o.opts.Scheme == Simultaneous || p == game.Player1 && p == o.leader) {
		curvature *= 2 // for the other's reaction
	}
	noise := float64(o.criticalBatch(p))
	if o.opts.Estimator == OnePoint {
		d, change := float64(o.inputs[p]*o.n), math.Pow(o.radii(p)[block]/t.reach, 2)
		noise += 100 * d * d / change
	}
	return o.caution[p] / (2 * curvature * (1 + noise/float64(m.perturbations)))
}
