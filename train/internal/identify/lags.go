package identify

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// lagRates define a cascade that sums up the past, sₖ′ = sₖ + rateₖ(sₖ₋₁ − sₖ), from s₀ = (y, u).
// Two stages are plain lags. The slower ones reach back some thirty steps, as
// long delays need, and as it takes to average out the sensors of a slow plant.
var lagRates = [...]float64{1, 1, 1. / 2, 1. / 6, 1. / 24}

const (
	// stageChance is how often a rival may take a stage that it does not need.
	stageChance = 1e-2
	// certain is the probability at which there always is a rival, with every stage.
	certain = 1
	// minRivalFreedom is the fewest degrees of freedom that a rival leaves its residuals.
	minRivalFreedom = 8
)

// A rival is a richer fit, which suits the data better than chance allows. It explains part of
// a model's next innovation by the cascade, as effect·(s₀, s₁ − s₀, s₂ − s₁, …).
type rival struct {
	*model
	effect *mat.Dense
}

// findRival returns what a model misses in some pieces, or nil if that may be chance with the given probability.
func (s *series) findRival(m *model, pieces []piece, probability float64) *rival {
	width := s.width()
	constant := width * (1 + len(lagRates))
	sums, past, filter := newGram(constant+1+s.p), make([]float64, constant), newPredictor(s, pieces)
	if !filter.load(m) {
		return nil
	}
	for _, p := range pieces {
		filter.follow(p)
		for t := p.first; t < p.last; t++ {
			copy(past, s.row(p, t)[:s.p])
			s.acting(past[s.p:], p, t, m.delay)
			if t == p.first {
				for e := width; e < constant; e++ { // as if s₀ had always held
					past[e] = past[e-width]
				}
				continue
			}
			// Differences keep the digits of a slow plant.
			row := sums.next()
			copy(row, past[:width])
			floats.SubTo(row[width:constant], past[width:], past[:constant-width])
			row[constant] = 1
			copy(row[constant+1:], filter.innovationAt(t+1-p.first))
			for e := constant - 1; e >= width; e-- {
				past[e] += lagRates[e/width-1] * (past[e-width] - past[e])
			}
		}
	}

	g, freedom := sums.total(), sums.count
	if s.all.intercept {
		freedom -= float64(len(sweepIndependent(g, dense.Diagonal(g), constant, constant+1)))
	}
	var swept []int
	var best *rival
	squares := func() residuals {
		return residuals{dense.Diagonal(g)[constant+1:], s.floor, freedom - float64(len(swept))}
	}
	sizes, plain := dense.Diagonal(g), squares()
	for stage, last := 0, plain; stage <= len(lagRates); stage++ {
		swept = append(swept, sweepIndependent(g, sizes, stage*width, (stage+1)*width)...)
		next := squares()
		if stage == 0 && m.gain == nil {
			plain = next // least squares has used these regressors up
		}
		if probability == certain || next.improve(last, stageChance) && next.improve(plain, probability) {
			best = &rival{model: m, effect: mat.NewDense(s.p, (stage+1)*width, nil)}
			for _, j := range swept {
				best.effect.SetCol(j, g.RawRowView(j)[constant+1:])
			}
		}
		last = next
	}
	return best
}

// residuals holds each sensor's sum of squares, and the variance below which it does not count.
type residuals struct {
	squares, floor []float64
	freedom        float64
}

// improve reports whether some sensor is explained better than before, by more than has the given probability.
func (r residuals) improve(before residuals, probability float64) bool {
	for i := 0; i < len(r.squares) && r.freedom >= minRivalFreedom; i++ {
		fall := (before.squares[i] - r.squares[i]) / (max(r.squares[i], 0)/r.freedom + r.floor[i])
		if exceedsChance(fall, int(before.freedom-r.freedom), r.freedom, probability/float64(len(r.squares))) {
			return true
		}
	}
	return false
}
