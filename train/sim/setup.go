package sim

import (
	"iter"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
)

// A setup is a policy in a scenario: what all of its runs share.
type setup struct {
	*Linear
	control.Setpoint
	gains         [2]block.Gains
	kt            [2]fastmat.Bundle // [K1; K2]ᵀ and [L1; L2]ᵀ
	offsets       []float64         // o, in the joined inputs; nil for none
	scales        [2][]float64      // of the noise, for a batch of rows
	initScales    [2][]float64
	gamma         float64
	steps, burnIn int
	limited       bool
	signal        []float64
	dither        []float64   // the scales of a batch's joined inputs, or nil
	members       int         // agents simulated: one in the mean-field limit
	start         []float64   // nil for a random one
	fleet         *fleetSetup // nil where the law in lanes will do
	timeline      *timeline   // nil without a horizon
}

func newSetup(s *Linear, g *game.Game, gains [2]block.Gains, setpoint control.Setpoint, sc Scenario, limited bool) *setup {
	p := &setup{Linear: s, Setpoint: setpoint, gains: gains, gamma: g.Gamma(), steps: sc.Steps, limited: limited, signal: sc.Signal, members: max(s.agents, 1), start: sc.Start}
	if g.PerStep() {
		p.burnIn = sc.Steps / 2
	}
	if p.XRef == nil {
		p.XRef = make([]float64, s.n)
	}
	if p.URef == nil {
		p.URef = make([]float64, s.m1)
	}
	if sc.Dither > 0 {
		p.dither = slices.Repeat(append(slices.Repeat([]float64{sc.Dither}, s.m1), make([]float64, s.m2)...), p.batch(block.Deviation))
	}
	for b, blk := range s.blocks {
		k := mat.NewDense(s.m1+s.m2, s.n, nil)
		for i := range s.m1 {
			k.SetRow(i, gains[b][block.Player1].Row(i))
		}
		for i := range s.m2 {
			k.SetRow(s.m1+i, gains[b][block.Player2].Row(i))
		}
		p.kt[b] = fastmat.Repeat(k.T())
		p.scales[b], p.initScales[b] = blk.noise.scales(p.batch(b), 1), blk.init.scales(p.batch(b), 1)
	}
	return p
}

// rows is how many rows of a bundle a block's state takes.
func (p *setup) rows(b int) int {
	if b == block.Mean {
		return 1
	}
	return (p.members + fastmat.BundleSize - 1) / fastmat.BundleSize
}

// batchRows is the most rows that are stepped at once, which bounds the scratch
// space. It is even, so that batches draw the same variates as a whole would.
const batchRows = 64

func (p *setup) batch(b int) int { return min(p.rows(b), batchRows) }

// batches yields the first and last row of each of a block's batches.
func (p *setup) batches(b int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for first, rows := 0, p.rows(b); first < rows; first += batchRows {
			if !yield(first, min(first+batchRows, rows)) {
				return
			}
		}
	}
}
