package identify

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

const (
	// significance is how many standard errors make a delay or an offset count as shown.
	significance = 4.5
	// suspicion is how often clean data may be fitted by prediction error all the same, which costs only time.
	suspicion = 1e-3
	// From costlyEntries on, that time is many seconds, and the evidence must be beyond chance.
	costlyEntries = 500
	// faintDelay is a part of a step too small to matter.
	faintDelay = 0.01
	// maxEntries bounds the entries of a block's predictor, whose curvature takes their square in memory and for each row.
	maxEntries = 2600
	// A search first runs on this many rows, or on rowsPerEntry for each entry if that is more.
	firstRows, rowsPerEntry = 4000, 12
	// heavyTails is the factor by which rare large steps of noise may raise its variance and still count as noise.
	heavyTails = 4
	// strongNoise is the share of a sensor's variance, left unpredicted, from which least squares may start far from the plant.
	strongNoise = 0.15
	// shortestLead is the fewest inputs before a piece that let a delay of up to one step show, with room for its error.
	shortestLead = 2
)

// An outcome holds the estimate in which each block has its own dynamics, and the one in which they share them.
// The first is nil if the data shows no difference, and the second if there is no question of sharing.
type outcome struct{ separate, pooled *estimate }

// widest returns the estimate that assumes least, or nil if there is none.
func (o outcome) widest() *estimate { return cmp.Or(o.separate, o.pooled) }

// search returns the outcomes that suit the data, the simplest first.
func (id *identifier) search(ctx context.Context) ([]outcome, error) {
	var detectors [2]*detector
	var fits [2]*leastSquares
	var rivals [2]*rival
	var free freedom
	entries, doubt := id.n*(id.n+id.m+1+id.p+id.m1), suspicion
	if entries >= costlyEntries {
		doubt = chance
	}
	for _, s := range id.shown() {
		b := s.block
		s.centre(id.hiddenOrigin())
		detectors[b] = newDetector(s, cutting{}, 0)
		var problem *unexcited
		fits[b], problem = id.leastSquares(detectors[b])
		if problem != nil {
			return nil, id.refuse(s, problem)
		}
		for _, j := range fits[b].fitted[id.p:] {
			free[b].inputs = append(free[b].inputs, j-id.p)
		}
		if !id.hidden {
			rivals[b] = s.findRival(fits[b].model, s.pieces(cutting{}), doubt)
		}
	}
	_, free[block.Mean].intercepts = id.offsets()

	quiet := rivals == [2]*rival{} && !id.hidden && id.given.SensorCov == nil && id.given.Delay == 0
	switch {
	case entries > maxEntries && id.hidden:
		return nil, fault.Input("the game is too large to fit with hidden states: its predictor has %d entries, and the limit is %d", entries, maxEntries)
	case entries > maxEntries:
	case !quiet || id.Outliers > 0 || id.cutting(false).bridged:
		// What passes for outliers, or happens across gaps, may be a delay.
		delay := id.findDelay(ctx, detectors, free)
		if !quiet || delay > 0 {
			return id.predictionError(ctx, detectors, free, delay)
		}
	}
	return []outcome{id.fromLeastSquares(fits, rivals)}, nil
}

// leastSquares fits a block, without its outliers unless they are just the tails of its noise.
func (id *identifier) leastSquares(d *detector) (*leastSquares, *unexcited) {
	fit, problem := d.all.solve(id.priors[d.block])
	outliers := d.mark(false)
	if outliers == 0 {
		return fit, problem
	}
	cut, cutProblem := d.regress().solve(id.priors[d.block])
	tails := problem == nil && (cutProblem != nil || !newPooling(cut, fit).differ)
	for i := 0; i < id.p && tails && cutProblem == nil; i++ {
		tails = fit.variance(i) < heavyTails*cut.variance(i)+d.floor[i]
	}
	if tails {
		d.unmark()
		return fit, nil
	}
	id.Outliers += outliers
	return cut, cutProblem
}

func (id *identifier) fromLeastSquares(fits [2]*leastSquares, rivals [2]*rival) outcome {
	separate := &estimate{rivals: rivals}
	var samplers [2]func(*rand.Rand, float64) *model
	for _, s := range id.shown() {
		fit := fits[s.block]
		separate.models[s.block], samplers[s.block] = fit.model, fit.sampler()
		separate.errors.merge(fit.errors)
	}
	separate.noise = id.noiseOf(separate.models)
	separate.sample = func(random *rand.Rand, scale float64) (drawn models) {
		for b, sample := range samplers {
			if sample != nil {
				drawn[b] = sample(random, scale)
			}
		}
		return drawn
	}
	if !id.mayShare() {
		return outcome{separate: separate}
	}
	pooling := newPooling(fits[block.Deviation], fits[block.Mean])
	join := func(ms models) models {
		own, mean := ms[block.Deviation], ms[block.Mean]
		joined := pooling.join(own.ab, mean.ab)
		return models{own.with(joined), mean.withDynamics(joined)}
	}
	pooled := &estimate{models: join(separate.models), rivals: rivals, errors: separate.errors, noise: separate.noise}
	pooled.sample = func(random *rand.Rand, scale float64) models { return join(separate.sample(random, scale)) }
	if !pooling.differ {
		return outcome{pooled: pooled}
	}
	return outcome{separate, pooled}
}

// mayShare reports whether the data has two blocks whose dynamics may be the same.
func (id *identifier) mayShare() bool { return !id.barred && !id.single() && !id.partial }

// cutting returns the longest lead that leaves each block half of its transitions. Where gaps are so
// frequent that there is hardly any, as when a plant is slower than the daemon's rate, it bridges them.
func (id *identifier) cutting(wary bool) cutting {
	suits := func(how cutting) bool {
		return !slices.ContainsFunc(id.shown(), func(s *series) bool {
			return 2*transitions(s.pieces(how)) < transitions(s.pieces(cutting{}))
		})
	}
	for lead := maxDelay; lead >= shortestLead; lead = lead * 3 / 4 {
		if how := (cutting{lead: lead, wary: wary}); suits(how) {
			return how
		}
	}
	if wary {
		how := id.cutting(false)
		how.lead = min(how.lead, shortestLead)
		return how
	}
	for lead := shortestLead; lead > 0; lead-- {
		if how := (cutting{lead: lead, bridged: true}); suits(how) {
			return how
		}
	}
	return cutting{}
}

func (id *identifier) firstPieces(s *series, how cutting) []piece {
	return someOf(s.pieces(how), max(firstRows, rowsPerEntry*id.n*(id.n+id.m+id.p)))
}

var blockSubject = [2]string{block.Deviation: "the agents' differences", block.Mean: "the population's mean"}

// refuse words why a block cannot be fitted, and the remedy.
func (id *identifier) refuse(s *series, problem *unexcited) error {
	subject := blockSubject[s.block]
	differing := [2]string{block.Deviation: " that differs between agents", block.Mean: " that is common to all agents"}[s.block]
	if id.terms.Plain && id.single() {
		subject, differing = "the plant", ""
	}
	if problem.fact == tooShort {
		return fault.NoSolution("the run is too short: it has %d usable transitions of %s, and a fit of this size needs at least %d; record for longer", transitions(s.pieces(cutting{})), subject, id.p+id.m+minFreedom)
	}
	name, remedy := fault.Errorf("%v", fault.Nth(id.reading(), problem.regressor)), "record for longer, with more random dither (--dither)"+differing
	if input := problem.regressor - id.p; input >= id.m1 {
		name, remedy = fault.Errorf("%v of player 2", fault.Unnamed("input", input-id.m1)), "record with player 2 silent, or give it a random signal"+differing
	} else if input >= 0 {
		name = fault.Errorf("%v of player 1", fault.Nth("input", input))
	}
	return id.terms.Reword(fault.NoSolution("the data does not excite the system: in %s, %v %s; %s", subject, name, problem.fact, remedy))
}

// reading is the word for an entry of y.
func (s shape) reading() string {
	if s.hidden {
		return "sensor"
	}
	return "state"
}
