package game

import (
	"math"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/observer"
)

// model returns the game's plant, sensors and delay.
func (g *Game) model() observer.Model {
	s := g.discrete
	n, m1, _ := g.Sizes()
	m := observer.Model{C: s.C, Delay: s.Delay}
	m.Blocks[block.Deviation] = observer.Block{A: s.A, B: s.B1, Bias: s.Bias}
	m.Blocks[block.Mean] = observer.Block{A: sum(n, n, s.A, s.ABar).Dense(), B: sum(n, m1, s.B1, s.B1Bar).Dense()}
	if s.Bias != nil {
		_, biases := s.Bias.Dims()
		m.Blocks[block.Mean].Bias = sum(n, biases, s.Bias, s.BiasBar).Dense()
	}
	return m
}

// design finds the filter and the targets. Neither depends on the gains, so every policy of the game has the same.
func (g *Game) design() (d block.Design, err error) {
	s, model := g.discrete, g.model()
	n, m1, _ := g.Sizes()
	blocks := block.Of(g).Reduced()
	units := blocks[block.Deviation].Units(n)
	noise := observer.Noise{State: sum(n, n, s.NoiseCov, s.NoiseCovCommon).Dense(), Sensors: s.SensorCov, Bias: s.BiasCov, Units: units[:n]}
	if s.Bias != nil {
		noise.Settling = max(settling(blocks[block.Deviation]), settling(blocks[block.Mean]))
	}
	d.Filter = new(control.Filter)
	d.BiasCov, d.Filter.InnovationSD, err = model.DesignFilter(noise)
	if err != nil {
		return block.Design{}, err
	}
	d.Filter.Deviation, d.Filter.Mean = model.Blocks[block.Deviation].Gain, model.Blocks[block.Mean].Gain
	if s.Bias == nil {
		return d, nil
	}
	for i, b := range blocks {
		q := dense.Part(b.Q.Dense(), 0, 0, n, n)
		if err := model.DesignTarget(i, q, b.R[block.Player1].Dense(), slices.Clip(units[:n+m1])); err != nil {
			return block.Design{}, err
		}
	}
	d.Target = &control.Target{Deviation: model.Blocks[block.Deviation].Target, Mean: model.Blocks[block.Mean].Target}
	return d, nil
}

// settling returns the time constant, in steps, of the slowest pole that player 1 alone would leave.
func settling(b *block.Block) float64 {
	// An estimate cannot follow a deadbeat loop, and a loop that never settles sets no pace.
	const shortest, longest = 4, 1e4
	a, effect := dense.Scaled(math.Sqrt(b.Gamma), b.A), dense.Scaled(math.Sqrt(b.Gamma), b.B[block.Player1])
	k, _, err := fastmat.DLQR(a, effect, b.Q.Dense(), b.R[block.Player1].Dense(), nil)
	if err != nil {
		return longest // the solve that follows will say why
	}
	closed := dense.ClosedLoop(b.A, b.B[block.Player1], k)
	return max(shortest, 1/max(1-dense.Radius(closed), 1/longest))
}

// withLastInput widens a block's state by player 1's last input, which a fractional delay leaves acting.
// That starts at rest, and has no cost or noise of its own.
func withLastInput(b *block.Block, fraction float64) {
	n, m1, m2 := b.Sizes()
	padded := func(m *fastmat.Matrix, cols int) *fastmat.Matrix {
		wide := fastmat.New(n+m1, cols)
		for i := range n {
			copy(wide.Row(i), m.Row(i))
		}
		return wide
	}
	a, b1 := observer.WithLastInput(b.A.Dense(), b.B[block.Player1].Dense(), fraction)
	b.A, b.B = fastmat.From(a), [2]*fastmat.Matrix{fastmat.From(b1), padded(b.B[block.Player2], m2)}
	b.Q, b.Init, b.Noise = padded(b.Q, n+m1), padded(b.Init, n+m1), padded(b.Noise, n+m1)
}
