package identify

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

const (
	// A policy that holds all of clearDraws plants, drawn at clearScale times the fit's uncertainty, needs no closer look.
	clearDraws, clearScale = 40, 4
	// Otherwise it may lose maxRisk of closeDraws plants, drawn at closeScale: its margin is then four standard errors.
	closeDraws, closeScale, maxRisk = 500, 2, 0.02
	// Where the sensors are exact, the uncertainty is known well, and a policy may instead lose maxLost of the plants drawn from it.
	// That is only two draws, so its risk is bounded too, by about what the same margin of 2.6 standard errors brings.
	maxLost, maxPlainRisk = 0.004, 0.12
	// A cautious model moves towards the plants that the policy loses, in up to so many steps of this share of the way.
	cautionSteps, cautionShare = 6, 1.0 / 6

	// maxMismatch bounds how far a rival's response may be from the fit's, with the fit's imprecision
	// added. A loop is lost near 1; the rest is room for the bias that the rival still has.
	maxMismatch = 0.3
	// A fit's imprecision is the median mismatch of so many plants from its uncertainty.
	imprecisionDraws = 9
	// Noise that drowns a sensor looks like a stable plant with weak inputs, and may leave no rival. So under strong
	// noise the imprecision may be at most maxImprecision. With exact sensors it may be up to maxPlainImprecision,
	// if the richest fit, however much of that is chance, has a mismatch of at most maxRichestMismatch.
	maxImprecision, maxPlainImprecision, maxRichestMismatch = 0.1, 0.25, 0.5
	// maxOutlierShare of the transitions may be left out. Beyond it, the outliers are the rule.
	maxOutlierShare = 0.75
)

// A trial is a game that an estimate allows, and how its policy fares on the other plants that the estimate allows.
type trial struct {
	estimate *estimate
	models   models
	noise    noise
	loops    [2]*loop
	unsolved error // why the game has no policy, and so no loops
	blocks   []int // whose loops count
	// risk is the share of the plants drawn at closeScale that the policy loses, and worse is their mean.
	risk  float64
	worse [2]*mat.Dense
	// lost is that share at the estimate's own uncertainty.
	lost    float64
	refusal error
}

// judge returns the trial of an estimate's game, with its verdict. If that game's policy is at risk,
// it looks for a safer one that suits the data as well, by moving towards the plants that were lost.
func (id *identifier) judge(ctx context.Context, e *estimate) (*trial, error) {
	best, err := id.try(e, e.models, id.inflated(e))
	if err != nil {
		return nil, err
	}
	best.refusal = id.distrust(best)
	for step := 0; step < cautionSteps && best.refusal == nil && best.risk > maxRisk && ctx.Err() == nil; step++ {
		cautious := best.models
		for b, m := range cautious {
			if m != nil {
				cautious[b] = m.with(dense.Plus(m.ab, cautionShare, dense.Plus(best.worse[b], -1, e.models[b].ab)))
			}
		}
		t, err := id.try(e, cautious, best.noise)
		if err != nil || t.unsolved != nil || t.risk >= best.risk {
			break
		}
		best = t
	}

	if best.risk > 0 {
		best.lost, _ = id.shareLost(best, closeDraws, 1)
	}
	plain := e.models[block.Mean].gain == nil && e.rivals == [2]*rival{}
	tolerable := best.risk <= maxRisk || plain && best.lost <= maxLost && best.risk <= maxPlainRisk
	if best.refusal == nil && !tolerable {
		best.refusal = tooUncertain("its policy would not stabilise %.0f%% of the plants within about twice its uncertainty", 100*best.risk)
	}
	return best, nil
}

func tooUncertain(format string, args ...any) error {
	return fault.NoSolution("the fit is too uncertain: %s; record for longer, or with more random dither (--dither)", fmt.Sprintf(format, args...))
}

func (id *identifier) try(e *estimate, ms models, with noise) (*trial, error) {
	fitted, err := id.assemble(ms, with)
	if err != nil {
		return nil, err
	}
	t := &trial{estimate: e, models: ms, noise: with}
	t.loops, t.unsolved = id.closeLoops(fitted, ms)
	switch {
	case t.unsolved != nil:
		return t, nil
	case id.single() && id.barred, !fitted.MeanField():
		t.blocks = []int{block.Mean}
	default:
		t.blocks = []int{block.Deviation, block.Mean}
	}
	if lost, _ := id.shareLost(t, clearDraws, clearScale); lost > 0 {
		t.risk, t.worse = id.shareLost(t, closeDraws, closeScale)
	}
	return t, nil
}

// shareLost returns the share of count plants, drawn at a scale, that a trial's policy loses, and their mean.
func (id *identifier) shareLost(t *trial, count int, scale float64) (share float64, mean [2]*mat.Dense) {
	random, lost := rand.New(rand.NewPCG(1, 1)), 0.0
	for range count {
		drawn := id.filled(t.estimate.draw(random, scale))
		if !slices.ContainsFunc(t.blocks, func(b int) bool { return !t.loops[b].holds(drawn[b]) }) {
			continue
		}
		lost++
		for b, m := range drawn {
			mean[b] = dense.Plus(dense.Scaled(1-1/lost, cmp.Or(mean[b], m.ab)), 1/lost, m.ab)
		}
	}
	return lost / float64(count), mean
}

// distrust returns why a trial's estimate, and with it its uncertainty, cannot be trusted, or nil.
func (id *identifier) distrust(t *trial) error {
	e := t.estimate
	if float64(id.Outliers) > maxOutlierShare*float64(id.Transitions) {
		return fault.NoSolution("the fit is biased: outliers spoil %d of the %d transitions; delete the rows that are wrong, which leaves gaps", id.Outliers, id.Transitions)
	}
	if e.models[block.Mean].gain == nil && e.errors.largest > maxUncertainty {
		return id.refuse(id.series[e.errors.block], &unexcited{e.errors.column, drowned})
	}
	if e.errors.effect < significance {
		return fault.NoSolution("the data does not excite the system: no input of player 1 has an effect that can be told from the noise; record for longer, with more random dither (--dither), and check the log of the inputs")
	}
	for i, s := range id.shown() {
		m, l, r := e.models[s.block], t.loops[s.block], e.rivals[s.block]
		strong := id.noiseShare(m) > strongNoise
		if i > 0 && id.partial || r == nil && !strong {
			continue
		}
		if t.unsolved != nil {
			return fault.NoSolution("the fit may be biased, and its game has no policy to judge that by: %w", t.unsolved)
		}
		imprecision := id.imprecision(t, s.block)
		if r != nil {
			// Were the innovations wholly correlated with a regressor, they would bring about this mismatch at most. Where
			// it is small, a rival has only followed some faint structure, which says nothing of the plant's response.
			bound := imprecision * math.Sqrt(float64(transitions(s.pieces(cutting{})))/float64(id.n+id.m))
			mismatch := min(l.mismatch(*r, false), bound)
			if mismatch+imprecision > maxMismatch {
				return biased(s, mismatch)
			}
		}
		if strong && !id.precise(s, m, l, imprecision) {
			return tooUncertain("in %s, %.0f%% of a %s's motion is noise, perhaps a sensor's, and the response to the inputs is %s", blockSubject[s.block], 100*id.noiseShare(m), id.reading(), inDoubt(imprecision))
		}
	}
	return nil
}

// precise reports whether a block's response is known well enough under strong noise.
func (id *identifier) precise(s *series, m *model, l *loop, imprecision float64) bool {
	if imprecision <= maxImprecision {
		return true
	}
	if m.gain != nil || !(imprecision <= maxPlainImprecision) {
		return false
	}
	richest := s.findRival(m, s.pieces(cutting{lead: int(math.Ceil(m.delay))}), certain)
	return richest != nil && l.mismatch(*richest, false) <= maxRichestMismatch
}

// imprecision returns the mismatch that a trial's own uncertainty typically brings to a block.
func (id *identifier) imprecision(t *trial, b int) float64 {
	random, mismatches := rand.New(rand.NewPCG(1, 1)), make([]float64, imprecisionDraws)
	for i := range mismatches {
		mismatches[i] = t.loops[b].mismatch(rival{model: t.estimate.draw(random, 1)[b]}, false)
	}
	return quantile(mismatches, 0.5)
}

func inDoubt(imprecision float64) string {
	if imprecision < 1 {
		return fmt.Sprintf("known only to %.0f%%", 100*imprecision)
	}
	return "all but unknown"
}

func biased(s *series, mismatch float64) error {
	effect := "nothing like the fit's"
	if mismatch < 1 {
		effect = fmt.Sprintf("%.0f%% off the fit's", 100*mismatch)
	}
	return fault.NoSolution("the fit is biased, and its policy could lose the plant: in %s, earlier steps explain what it cannot, and show a response that is %s. "+
		"The likely cause is sensor noise that lasts from step to step, as after a filter; a state that the game lacks; or a delay that varies, as under --rate. "+
		"Record with more dither (--dither), so that the motion dwarfs the rest, or unfiltered, or in lockstep", blockSubject[s.block], effect)
}
