package learn

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

const (
	// A state's scale is the most of: its distance from x_ref at a reset, so many times its noise in a
	// step, and this share of its distance in the first round, for a plant that has neither of those.
	noiseMultiple, firstRoundShare = 10, 0.1
	// At level 1, a step of an input's dither moves the states by their scale.
	firstLevel, leastLevel, mostLevel = 0.25, 1.0 / 64, 16
	// The dither is at most this share of an input's range, and at first the lesser share.
	rangeShare, firstRangeShare = 0.25, 0.02
	// retreatFactor lowers the dither enough to divide the error of a quadratic term by ten.
	retreatFactor = 3
	// mostChange is the factor by which one fit may change the dither.
	mostChange = 10
	// A linear plant's noise does not depend on its motion. A rise in variance by this factor shows that the plant has left that range.
	noiseRise = 3
	// mostSaturated is the share of feedback at a limit from which more dither would endanger the loop.
	mostSaturated = 0.1
)

// A dither chooses the standard deviation of each input's random part, whatever the units of inputs and states.
type dither struct {
	*problem
	deviations     []float64
	fixed          bool
	level, ceiling float64
	scales, least  []float64 // each state's scale, and the least that it may be
	noise          []float64 // each state's variance in the last fit
	filtered       bool      // that fit had sensor noise
}

// newDither starts, as nothing is known of the inputs' effect, with a dither that costs what the states x do, or else 1.
func newDither(p *problem, given, x []float64) *dither {
	d := &dither{problem: p, deviations: slices.Clone(given), fixed: given != nil, level: firstLevel, ceiling: mostLevel}
	if d.fixed {
		return d
	}
	cost := 0.0
	for i, distance := range p.distances([]*sim.Trajectory{{X: x}}, false) {
		cost += p.blank.Q.At(i, i) * distance * distance / float64(p.n)
	}
	for _, weight := range []*mat.Dense{p.blank.R1, p.blank.R2} {
		for i := 0; weight != nil && i < weight.RawMatrix().Rows; i++ {
			deviation := math.Sqrt(cmp.Or(cost, 1) / cmp.Or(weight.At(i, i), 1))
			d.deviations = append(d.deviations, min(deviation, firstRangeShare*d.span(len(d.deviations))))
		}
	}
	return d
}

func (p *problem) span(input int) float64 { return p.actions.UMax[input] - p.actions.UMin[input] }

// distances returns each state's root-mean-square distance from x_ref, over the episodes or only their starts.
func (p *problem) distances(episodes []*sim.Trajectory, starts bool) []float64 {
	sums, rows := make([]float64, p.n), 0.0
	for _, t := range episodes {
		x := t.X
		if starts {
			x = x[:t.Agents*p.n]
		}
		for row := range slices.Chunk(x, p.n) {
			for i, v := range row {
				sums[i] += (v - p.actions.XRef[i]) * (v - p.actions.XRef[i])
			}
			rows++
		}
	}
	for i, sum := range sums {
		sums[i] = math.Sqrt(sum / max(rows, 1))
	}
	return sums
}

// noisier takes a round and its fit, and reports whether that has more noise than the last fit had.
func (d *dither) noisier(last *round, fitted *game.Game) (noisier bool) {
	// A variance under this share of the squared scale is rounding, as of float32.
	const rounding = 1e-10
	s, episodes := fitted.Discrete(), episodesOf([]*round{last}, short, long, gentle)
	if d.least == nil {
		d.least, d.noise = d.distances(episodes, false), padded(nil, d.n, math.Inf(1))
		floats.Scale(firstRoundShare, d.least)
	}
	// Fits with and without a filter tell the same noise differently.
	alike := d.filtered == (s.SensorCov != nil)
	d.scales, d.filtered = d.distances(episodes, true), s.SensorCov != nil
	for i, before := range d.noise {
		d.noise[i] = s.NoiseCov.At(i, i) + s.NoiseCovCommon.At(i, i)
		if s.SensorCov != nil {
			d.noise[i] += 2 * s.SensorCov.At(i, i) // of both readings of a transition
		}
		d.scales[i] = max(d.scales[i], noiseMultiple*math.Sqrt(d.noise[i]), d.least[i])
		noisier = noisier || d.noise[i] > noiseRise*before+rounding*d.scales[i]*d.scales[i]
	}
	return noisier && alike
}

// adapt sets the dither from the round and fit that noisier took last. It raises the level only if more signal is wanted.
func (d *dither) adapt(last *round, fitted *game.Game, wanted bool) {
	if d.fixed {
		return
	}
	s := fitted.Discrete()
	if wanted && !last.diverged && last.saturated < mostSaturated {
		d.level = min(2*d.level, d.ceiling)
	}
	for j, old := range d.deviations {
		effect := 0.0
		for i, scale := range d.scales {
			if scale > 0 {
				effect = math.Hypot(effect, d.push(&s, i, j)/scale)
			}
		}
		d.deviations[j] = min(max(d.level/effect, old/mostChange), old*mostChange, rangeShare*d.span(j))
	}
}

// retreat lowers the dither for good, towards the range in which the plant is linear.
func (d *dither) retreat() {
	if !d.fixed {
		d.ceiling = max(d.level/retreatFactor, leastLevel)
		floats.Scale(d.ceiling/d.level, d.deviations)
		d.level = d.ceiling
	}
}

// lowest reports whether the dither can retreat no further.
func (d *dither) lowest() bool { return d.fixed || d.level == leastLevel }

// push returns the greater effect, of the two blocks', of input j on state i.
func (p *problem) push(s *game.Spec, i, j int) float64 {
	own, bar := s.B1, s.B1Bar
	if j >= p.m1 {
		own, bar, j = s.B2, s.B2Bar, j-p.m1
	}
	return max(math.Abs(own.At(i, j)), math.Abs(own.At(i, j)+bar.At(i, j)))
}
