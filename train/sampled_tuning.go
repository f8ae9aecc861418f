package train

import (
	"cmp"
	"errors"
	"math"

	"github.com/mflq/mflq/internal/block"
)

// onePointChange is the share by which a one-point perturbation changes the
// cost. Its variance grows as the radius shrinks, so it cannot be gentle.
const onePointChange = 0.03

// surveyIfDue refits the horizon and the terrain to the present gains. It does
// so less and less often, but whenever the state's size has doubled or halved.
func (o *sampledOracle) surveyIfDue() error {
	changed := false
	for b, size := range o.sizeBefore {
		changed = changed || o.steps > 1 && math.Abs(math.Log2(size/o.sizeSurveyed[b])) > 1
	}
	if o.steps < o.nextSurvey.steps && !changed || o.spent < o.nextSurvey.spent {
		return nil
	}
	spent := o.spent
	if o.horizon == 0 || o.steps > 0 && o.opts.Horizon == 0 && !o.starting {
		if err := o.refitHorizon(); err != nil || o.retreat() {
			return err
		}
	}
	// With the step and radius given, only the verdict on a user's plant needs the terrain.
	if o.opts.Step == 0 || o.opts.Radius == 0 || o.opts.Simulator != nil {
		for b := range o.terrain {
			for _, p := range o.movable() {
				repeats := int(min(max(16, o.spent/o.agents/int64(o.horizon)/1000), 256))
				t, err := o.probe(b, p, cmp.Or(o.terrain[b][p].reach, 0.3), max(repeats, 2*o.n), o.gamma, o.horizon)
				if errors.Is(err, errUnexcited) && (o.terrain[b][p].reach > 0 || o.unbounded) {
					return o.giveUp("one mode of the state has come to dwarf the others, as it does when the rollouts diverge")
				} else if err != nil {
					return err
				}
				o.terrain[b][p] = t
			}
		}
	}
	o.nextSurvey.steps, o.nextSurvey.spent = max(4, 2*o.steps), o.spent+int64(min(6, o.steps/16))*(o.spent-spent)
	o.sizeSurveyed = o.sizeBefore
	return nil
}

// retreat keeps gains that have a finite cost as a haven. If later ones have
// crept out of bounds, it returns there to go on with more care, and reports so.
func (o *sampledOracle) retreat() bool {
	const mostRetreats = 3
	if !o.unbounded {
		o.haven = flatten(o.haven[:0], o.gains)
	}
	if !o.unbounded || o.haven == nil || o.opts.Step != 0 || o.retreats == mostRetreats {
		return false
	}
	o.gains, o.trail, o.unbounded = unflatten(o.game, o.haven), trail{}, false
	o.retreats++
	o.retune(o.gamma, o.horizon)
	return true
}

// perturbations returns how p's gain is perturbed in each block. With a given
// radius, or one point, that is on a plain sphere.
func (o *sampledOracle) perturbations(p block.Player) (how [2]perturbation) {
	for b := range how {
		own, other := &o.terrain[b][p], &o.terrain[1-b][p]
		switch {
		case o.opts.Radius != 0:
			how[b].radius = o.opts.Radius
		case o.opts.Estimator == OnePoint:
			how[b].radius = own.reach * math.Sqrt(onePointChange)
		default:
			how[b] = perturbation{own.reach * math.Sqrt(gentle), own}
			// The blocks share one cost, so neither's change may drown the other's.
			if share := other.slope * other.reach / (own.slope * own.reach); share < 1 {
				how[b].radius *= max(share, 1e-7)
			}
		}
	}
	return how
}

// criticalBatch is the number of perturbations at which a two-point estimate's
// error is as large as the gradient: each sees one direction and one state.
func (o *sampledOracle) criticalBatch(p block.Player) int { return 2 * o.inputs[p] * o.n * (o.n + 2) }

// batchSize starts small, where many rough steps gain most, and grows with the
// samples spent, so that the iterates close in on the equilibrium.
func (o *sampledOracle) batchSize(p block.Player) int {
	const leastSteps, growth = 250, 600
	each := o.agents * int64(o.horizon*o.points())
	grown := o.spent / each / growth
	// The leader moves less often, but gets as many samples as the follower.
	if p == o.leader && !o.lone && !o.starting {
		grown *= int64(cmp.Or(o.opts.InnerSteps, map[Scheme]int{Nested: followerSteps, Alternating: defaultInnerSteps, Simultaneous: 1}[o.opts.Scheme]))
	}
	size := max(16, int64(2*o.n), min(int64(64+o.criticalBatch(p)), o.budget/each/leastSteps), min(grown, o.spent/each/40))
	return cmp.Or(o.opts.Batch, int(size+3)&^3)
}

// stepSize is 1/(2λmax(H)), the safe natural step, less an allowance for the
// estimate's own error.
func (o *sampledOracle) stepSize(blk int, p block.Player, m *measurement) float64 {
	if o.opts.Step != 0 {
		return o.opts.Step
	}
	t := o.terrain[blk][p]
	curvature := t.most
	if m.sigma[blk] != nil {
		// H₁ is at least R₁, and a leading player 2's curvature at most R₂.
		curvature = max(curvature, o.weightBounds[blk][p])
	}
	if o.opts.Method == Gradient {
		curvature *= t.spread
	}
	if len(o.movable()) == 2 && (o.opts.Scheme == Simultaneous || p == block.Player1 && p == o.leader) {
		curvature *= 2 // for the other's reaction
	}
	noise := float64(o.criticalBatch(p))
	if o.opts.Estimator == OnePoint {
		d, change := float64(o.inputs[p]*o.n), math.Pow(o.perturbations(p)[blk].radius/t.reach, 2)
		noise += 100 * d * d / change
	}
	return math.Ldexp(o.caution[p], -o.retreats) / (2 * curvature * (1 + noise/float64(m.perturbations)))
}
