package identify

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// predictionError is search by the likelihood, near a delay.
func (id *identifier) predictionError(ctx context.Context, detectors [2]*detector, free freedom, delay float64) ([]outcome, error) {
	how := id.cutting(false)
	how.lead = min(how.lead, int(max(delay, id.given.Delay))+shortestLead)
	id.Outliers = 0
	for _, s := range id.shown() {
		d := detectors[s.block]
		if delay > 0 {
			d = newDetector(s, how, delay)
		}
		id.Outliers += d.mark(false)
		if transitions(s.pieces(how)) < id.n+id.m+id.p+minFreedom {
			return nil, id.refuse(s, &unexcited{fact: tooShort})
		}
	}
	r := &refinement{identifier: id, ctx: ctx, how: how, free: free, starts: id.scan(ctx, how, free)}
	noisy := structure{mostDelay: float64(how.lead)}
	exact := sync.OnceValue(func() outcome { return r.outcome(structure{exact: true, mostDelay: noisy.mostDelay}) })
	mayBeExact := !id.hidden && id.given.SensorCov == nil
	filtered := slices.ContainsFunc(r.starts[0][:], func(m *model) bool { return m != nil && !mat.Equal(m.gain, m.a()) })
	if mayBeExact && !filtered {
		if e := exact().widest(); e != nil && e.rivals == [2]*rival{} {
			return []outcome{exact()}, nil
		}
	}
	outcomes := []outcome{r.outcome(noisy)}
	// A gain that is not for sensor noise may only follow some faint nonlinearity.
	if e := outcomes[0].widest(); mayBeExact && (e == nil || e.noise.sensor == nil) {
		outcomes = []outcome{exact(), outcomes[0]}
	}
	outcomes = slices.DeleteFunc(outcomes, func(o outcome) bool { return o.widest() == nil })
	if len(outcomes) == 0 {
		return nil, fault.NoSolution("no predictor of the game's form follows the data; check that the columns are the game's sensors and inputs, in its order and units")
	}
	return outcomes, nil
}

// A refinement maximises likelihoods of one cutting of the data.
type refinement struct {
	*identifier
	ctx    context.Context
	how    cutting
	free   freedom
	starts []models
}

func (r *refinement) outcome(form structure) (o outcome) {
	if r.mayShare() {
		shared := form
		shared.shared = true
		if l, best := r.maximise(shared); best != nil {
			o.pooled = r.estimate(l, best)
			apart := newLikelihood(l.filters, r.free, form)
			_, score := apart.newton(best)
			if !exceedsChance(score, apart.count-l.count, float64(r.Steps), chance) {
				return o
			}
		}
	}
	if l, best := r.maximise(form); best != nil {
		o.separate = r.estimate(l, best)
	}
	return o
}

// conform returns a start in a structure's form.
func (r *refinement) conform(start models, form structure) models {
	if form.shared {
		mean := start[block.Mean].withDynamics(start[block.Deviation].ab)
		if !r.hidden {
			mean.gain = dense.Plus(mean.a(), -1, start[block.Mean].errorLoop(r.c))
		}
		start[block.Mean] = mean
	}
	for b, m := range start {
		if m != nil && form.exact {
			start[b] = m.with(m.ab)
			start[b].gain = nil
		}
	}
	return start
}

// maximise runs first on part of a long recording, where the steps are cheap. Strong
// noise brings local optima, so it then tries every start, and the given game.
func (r *refinement) maximise(form structure) (*likelihood, *point) {
	var some, all [2]*predictor
	var fewer, total int
	for _, s := range r.shown() {
		some[s.block], all[s.block] = newPredictor(s, r.firstPieces(s, r.how)), newPredictor(s, s.pieces(r.how))
		fewer, total = fewer+transitions(some[s.block].pieces), total+transitions(all[s.block].pieces)
	}
	l := newLikelihood(all, r.free, form)
	first := l
	if 2*fewer < total {
		first = newLikelihood(some, r.free, form)
	}
	best := first.maximise(r.ctx, r.conform(r.starts[0], form))
	if !form.exact && !r.hidden && (best == nil || r.noiseShare(best.revised()[r.shown()[0].block]) > strongNoise) {
		for _, start := range append(slices.Clip(r.starts[1:]), r.givenStart()) {
			if other := first.maximise(r.ctx, r.conform(start, form)); other != nil && (best == nil || other.cost < best.cost) {
				best = other
			}
		}
	}
	if best != nil && form.mostDelay > 0 {
		best = r.beyondWholeStep(first, best)
	}
	if first == l || best == nil {
		return l, best
	}
	return l, l.maximise(r.ctx, best.models)
}

// beyondWholeStep returns the better of an optimum and that on the other side of the nearest whole delay.
// The likelihood has a kink there, which a descent does not cross.
func (r *refinement) beyondWholeStep(l *likelihood, best *point) *point {
	found := best.models[block.Mean].delay
	whole := math.Round(found)
	if whole == 0 || math.Abs(found-whole) < faintDelay {
		return best
	}
	other := r.atDelay(l, best.models, whole)
	if other != nil {
		other = l.maximise(r.ctx, other.withDelay(whole+math.Copysign(faintDelay, whole-found)))
	}
	if other != nil && other.cost < best.cost {
		return other
	}
	return best
}

// atDelay maximises a likelihood with its delay fixed.
func (r *refinement) atDelay(l *likelihood, start models, delay float64) *point {
	form := l.structure
	form.mostDelay = 0
	return newLikelihood(l.filters, r.free, form).maximise(r.ctx, start.withDelay(delay))
}

// givenStart returns the given game's dynamics, with the first start's innovation taken for the sensors' noise.
func (r *refinement) givenStart() (start models) {
	for _, s := range r.shown() {
		start[s.block] = r.givenModel(s, r.starts[0][s.block].innovation)
	}
	return start.withDelay(min(r.given.Delay, float64(r.how.lead)))
}

// estimate takes the delay to be the given one, none or a whole one, if the data allows. The uncertainty stays that of a free delay.
func (r *refinement) estimate(l *likelihood, best *point) *estimate {
	e, delayError := l.estimate(best)
	if e == nil {
		return nil
	}
	probability := chance
	if l.exact {
		probability = suspicion
	}
	for _, s := range r.shown() {
		e.rivals[s.block] = s.findRival(e.models[s.block], l.filters[s.block].pieces, probability)
	}
	found := e.models[block.Mean].delay
	for _, plain := range []float64{r.given.Delay, 0, math.Round(found)} {
		if l.mostDelay == 0 || plain <= l.mostDelay && math.Abs(max(found, 0)-plain) <= significance*delayError+faintDelay {
			e.models = e.withDelay(plain)
			if fixed := r.atDelay(l, e.models, plain); fixed != nil {
				e.models = fixed.revised()
			}
			break
		}
	}
	e.noise = r.noiseOf(e.models)
	return e
}
