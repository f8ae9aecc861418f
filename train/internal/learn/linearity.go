package learn

import (
	"context"
	"math"
	"slices"

	"github.com/mflq/mflq/train/sim"
)

const (
	// These shares of the steps, those nearest to x_ref, get fits of their own. The
	// first is precise enough to show a small bias, and the second has little of it.
	innerShare, nearShare = 0.85, 0.25
	// Chance seldom takes such a fit's gains this multiple of their bound from those of all steps.
	chanceMultiple = 1.4
	// The near fit has some of the bias too, so the whole is taken for this multiple of its distance.
	biasMultiple = 2
	// A linear plant's noise leaves no more than this share of the steps as outliers.
	mostOutliers = 0.01
)

// checkLinearity looks for signs that the plant is not linear over the states visited, which a fit's uncertainty
// does not show: outliers, or gains that depend on how far from x_ref the steps are (Hausman's test).
// It widens the bound by what the steps near x_ref say. A close look is for an estimate that may be the last.
func (l *learner) checkLinearity(ctx context.Context, e *Estimate, closely bool) error {
	e.curved = float64(e.Fit.Outliers) > mostOutliers*float64(e.Fit.Transitions)
	// A filter or a delay needs whole episodes, and to choose steps by noisy readings would bias their fit.
	all, near, exact := episodesOf(l.rounds, short, long, gentle), episodesOf(l.rounds, gentle), e.Fit.SensorNoise == nil && e.Fit.Delay == 0
	// Short of a verdict, the test is worth its fit only where the dither may rise.
	if exact && !e.curved && (closely || e.sound && e.Bound > l.aim) {
		apart, bound, err := l.compare(ctx, e, l.nearest(all, innerShare))
		if err != nil {
			return err
		}
		e.curved = apart > chanceMultiple*bound
		if l.curved && !e.curved {
			e.bias = apart + bound // the most that the test could have missed
		}
	}
	if closely || e.curved {
		if exact {
			near = l.nearest(all, nearShare)
		}
		apart, bound, err := l.compare(ctx, e, near)
		if err != nil {
			return err
		}
		e.curved = e.curved || apart > chanceMultiple*bound
		if e.curved {
			e.bias = max(biasMultiple*apart, apart+bound)
		}
	}
	l.curved, e.Bound = l.curved || e.curved, e.Bound+e.bias
	return nil
}

// compare fits some of an estimate's steps. It returns how far the gains move, and their own bound, which may be +Inf.
func (l *learner) compare(ctx context.Context, e *Estimate, episodes []*sim.Trajectory) (apart, bound float64, err error) {
	part, err := estimate(ctx, l.placeholder, episodes)
	if err != nil || part.Solution == nil || math.Floor(part.Fit.Delay) != math.Floor(e.Fit.Delay) {
		return 0, math.Inf(1), err
	}
	err = part.measure(ctx, 2*roughDraws)
	apart, _ = GainError(e.Solution.Policy, part.Solution.Policy)
	return apart, part.Bound, err
}

// nearest returns the stretches of the episodes that hold a share of their steps:
// those that start nearest to x_ref, in units of each state's usual distance.
func (p *problem) nearest(episodes []*sim.Trajectory, share float64) (stretches []*sim.Trajectory) {
	units := p.distances(episodes, false)
	var squares []float64
	for _, t := range episodes {
		for x := range slices.Chunk(t.X[:t.Steps*t.Agents*p.n], t.Agents*p.n) {
			sum := 0.0
			for e, v := range x {
				distance := (v - p.actions.XRef[e%p.n]) / units[e%p.n]
				sum += distance * distance
			}
			squares = append(squares, sum)
		}
	}
	sorted := slices.Clone(squares)
	slices.Sort(sorted)
	limit := sorted[int(share*float64(len(sorted)))]
	for _, t := range episodes {
		for first, end := 0, 0; first < t.Steps; first = end + 1 {
			for end = first; end < t.Steps && squares[end] <= limit; {
				end++
			}
			rows := func(values []float64, width, last int) []float64 {
				return values[first*t.Agents*width : last*t.Agents*width]
			}
			if end > first {
				stretches = append(stretches, &sim.Trajectory{
					Steps: end - first, Agents: t.Agents, X: rows(t.X, p.n, end+1), U1: rows(t.U1, p.m1, end), U2: rows(t.U2, p.m-p.m1, end),
				})
			}
		}
		squares = squares[t.Steps:]
	}
	return stretches
}
