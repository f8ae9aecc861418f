package identify

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/game"
)

// A layout relates the blocks' models to the given game.
type layout struct {
	shape
	given   game.Spec     // in discrete time
	priors  [2]*mat.Dense // each given block's [A B₁ B₂ 0]
	barred  bool          // the given dynamics have barred terms
	partial bool          // the rows are only part of the population
	sensors int           // in a row of the data
	// states maps a reading to the state, where a C that is not the identity hides nothing.
	states *mat.Dense
}

func newLayout(g *game.Game) layout {
	n, m1, m2 := g.Sizes()
	s := g.Discrete()
	l := layout{shape: shape{n: n, m1: m1, m: m1 + m2, p: n, c: dense.Identity(n)}, given: s, sensors: n}
	if s.C != nil && !mat.Equal(s.C, l.c) {
		l.sensors, _ = s.C.Dims()
		l.states = leftInverse(s.C, s.SensorCov)
		if l.states == nil {
			l.p, l.c, l.hidden = l.sensors, s.C, true
		}
	}
	join := func(a, b1, b2 *mat.Dense) *mat.Dense {
		ab := dense.Beside(n, n+l.m+1, n, a, b1)
		if b2 != nil {
			dense.AddAt(ab, 0, n+m1, 1, b2)
		}
		return ab
	}
	own, bars := join(s.A, s.B1, s.B2), join(s.ABar, s.B1Bar, s.B2Bar)
	l.priors, l.barred = [2]*mat.Dense{own, dense.Plus(own, 1, bars)}, mat.Norm(bars, 1) > 0
	return l
}

// leftInverse returns the map from readings to states that trusts each sensor by its noise, or nil if c hides states.
func leftInverse(c, noise *mat.Dense) *mat.Dense {
	p, n := c.Dims()
	weight := cmp.Or(inverse(noise), dense.Identity(p))
	g := congruent(c.T(), weight)
	if len(sweepIndependent(g, dense.Diagonal(g), 0, n)) < n {
		return nil
	}
	return dense.Scaled(-1, dense.Product(g, c.T(), weight))
}

// filled returns a model for each block, whether or not the data shows it.
func (l *layout) filled(ms models) models {
	own, mean := ms[block.Deviation], ms[block.Mean]
	switch {
	case own == nil && l.barred:
		own = mean.withDynamics(l.priors[block.Deviation])
	case own == nil:
		own = mean
	case l.partial:
		mean = mean.withDynamics(own.ab)
	}
	return models{own, mean}
}

// assemble returns the given game with the models' dynamics and delay, and a noise.
func (l *layout) assemble(ms models, with noise) (*game.Game, error) {
	ms = l.filled(ms)
	split := func(ab *mat.Dense) (a, b1, b2 *mat.Dense) {
		return columns(ab, 0, l.n), columns(ab, l.n, l.m1), columns(ab, l.n+l.m1, l.m-l.m1)
	}
	s := l.given
	s.A, s.B1, s.B2 = split(ms[block.Deviation].ab)
	s.ABar, s.B1Bar, s.B2Bar = split(dense.Plus(ms[block.Mean].ab, -1, ms[block.Deviation].ab))
	s.NoiseCov, s.NoiseCovCommon, s.SensorCov, s.Delay = with.own, with.common, with.sensor, max(ms[block.Mean].delay, 0)
	if s.Drift != nil {
		s.Drift = l.drift(ms[block.Mean]).RawVector().Data
	}
	if l.states != nil {
		// What spare sensors disagree on does not reach the fit, and keeps its given noise.
		spare := dense.Plus(dense.Identity(l.sensors), -1, dense.Product(s.C, l.states))
		s.SensorCov = dense.Plus(congruent(s.C, with.sensor), 1, congruent(spare, l.given.SensorCov))
	}
	// A load on the inputs still acts as they do.
	if s.Bias != nil && mat.EqualApprox(s.Bias, l.given.B1, dense.ModelError*mat.Norm(s.Bias, 1)) {
		s.Bias, s.BiasBar = s.B1, s.B1Bar
	}
	g, err := game.New(s)
	if err != nil {
		return nil, fmt.Errorf("the fitted game: %w", err)
	}
	return g, nil
}
