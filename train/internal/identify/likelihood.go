package identify

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

// minDelay lets an estimate of no delay fall to either side of zero.
const minDelay = -0.5

// A structure says which entries of the blocks' models are free, and which are one and the same.
type structure struct {
	shared    bool    // the blocks have one A and one B
	exact     bool    // the sensors have no noise, so K = A
	inputs    bool    // only B and c are free
	mostDelay float64 // zero fixes the delay
}

// parameters numbers the free entries of a structure.
type parameters struct {
	structure
	// places holds, for each entry of a block's [A B c K S], its parameter, or −1.
	places [2][]int
	count  int
}

// A likelihood is that of both blocks' data, as a function of the parameters.
type likelihood struct {
	parameters
	filters [2]*predictor // nil for a block without data
}

// freedom lists, by block, the columns of B that the data shows and the entries of c that it tells apart.
type freedom [2]struct{ inputs, intercepts []int }

func newLikelihood(filters [2]*predictor, free freedom, s structure) *likelihood {
	l := &likelihood{parameters{structure: s}, filters}
	if s.mostDelay > 0 {
		l.count = 1 // the delay comes first
	}
	type entry struct{ block, row, col int }
	seen := map[entry]int{}
	place := func(e entry) int {
		if _, ok := seen[e]; !ok {
			seen[e] = l.count
			l.count++
		}
		return seen[e]
	}
	for b, f := range filters {
		if f == nil {
			continue
		}
		owner, moves := b, free[b].inputs
		if s.shared {
			owner, moves = 0, slices.Concat(free[0].inputs, free[1].inputs)
		}
		for i := range f.n {
			for j := range f.q {
				at := -1
				switch {
				case j < f.n && !f.hidden, j >= f.n && j < f.constant && slices.Contains(moves, j-f.n):
					at = place(entry{owner, i, j})
				case j >= f.e && j < f.sloped && s.exact:
					at = place(entry{owner, i, j - f.e})
				case j >= f.e && j < f.sloped && !s.inputs, j == f.constant && slices.Contains(free[b].intercepts, i):
					at = place(entry{b, i, j})
				case j >= f.sloped && s.mostDelay > 0:
					at = 0
				}
				l.places[b] = append(l.places[b], at)
			}
		}
	}
	return l
}

// A point is models, and what is known of the likelihood there.
type point struct {
	models
	cost        float64
	evaluations [2]*evaluation
}

// at evaluates models, or returns nil if they are out of bounds.
func (l *likelihood) at(ctx context.Context, ms models, derivatives order) *point {
	p := &point{models: ms}
	for b, f := range l.filters {
		if f == nil {
			continue
		}
		if l.mostDelay > 0 && !(ms[b].delay >= minDelay && ms[b].delay <= l.mostDelay) {
			return nil
		}
		p.evaluations[b] = f.evaluate(ctx, ms[b], derivatives)
		if p.evaluations[b] == nil {
			return nil
		}
		p.cost += p.evaluations[b].cost
	}
	return p
}

// revised returns p's models with the innovations that they leave.
func (p *point) revised() (ms models) {
	for b, e := range p.evaluations {
		if e != nil {
			ms[b] = e.revised
		}
	}
	return ms
}

// quadratic returns the descent and curvature at p, in the parameters.
func (l *likelihood) quadratic(p *point) (descent []float64, h *mat.Dense) {
	descent, h = make([]float64, l.count), mat.NewDense(l.count, l.count, nil)
	for b, f := range l.filters {
		if f == nil {
			continue
		}
		// A change of the delay acts as S = B₁ times that change.
		weights := slices.Repeat([]float64{1}, f.n*f.q)
		for i := range f.n {
			copy(weights[i*f.q+f.sloped:][:f.m1], p.models[b].ab.RawRowView(i)[f.n:])
		}
		for e, at := range l.places[b] {
			if at < 0 {
				continue
			}
			descent[at] += weights[e] * p.evaluations[b].descent[e]
			row := h.RawRowView(at)
			for other, v := range p.evaluations[b].curvature.RawRowView(e) {
				if to := l.places[b][other]; to >= 0 {
					row[to] += weights[e] * weights[other] * v
				}
			}
		}
	}
	return descent, h
}

// moved returns models after a step in the parameters.
func (p parameters) moved(from models, step []float64) (to models) {
	for b, m := range from {
		if m == nil {
			continue
		}
		m = m.with(mat.DenseCopyOf(m.ab))
		m.gain = dense.Clone(m.gain)
		if p.mostDelay > 0 {
			m.delay += step[0]
		}
		n, before := m.ab.Dims()
		_, sensors := m.innovation.Dims()
		width := len(p.places[b]) / n
		for e, at := range p.places[b] {
			switch i, j := e/width, e%width; {
			case at >= 0 && j < before:
				m.ab.RawRowView(i)[j] += step[at]
			case at >= 0 && j < before+sensors && !p.exact:
				m.gain.RawRowView(i)[j-before] += step[at]
			}
		}
		to[b] = m
	}
	return to
}

// estimate returns the models at an optimum with their uncertainty, whose covariance is the curvature's
// inverse, and the standard error of the delay. It returns nil if the curvature is not finite.
func (l *likelihood) estimate(p *point) (e *estimate, delayError float64) {
	_, h := l.quadratic(p)
	u, ok := newRoot(h)
	if !ok {
		return nil, 0
	}
	best, parameters := p.revised(), l.parameters
	e = &estimate{models: best, sample: func(random *rand.Rand, scale float64) models {
		drawn := parameters.moved(best, u.over(blas.NoTrans, normals(random, parameters.count, scale)))
		// Inputs without effect leave the delay unknown, and a loop has states for each of its steps.
		return drawn.withDelay(min(drawn[block.Mean].delay, maxDelay))
	}}
	variance := func(parameter int) float64 {
		unit := make([]float64, l.count)
		unit[parameter] = 1
		_, length := u.newton(unit)
		return length
	}
	// Where the blocks share an entry, its error counts in the one with more data.
	for b, f := range l.filters {
		if l.shared && b > 0 && l.filters[0] != nil {
			break
		}
		for entry, at := range l.places[b] {
			if at >= 0 && entry%f.q < f.constant {
				e.errors.add(f.shape, b, best[b], entry/f.q, entry%f.q, variance(at))
			}
		}
	}
	if l.mostDelay > 0 {
		delayError = math.Sqrt(variance(0))
	}
	return e, delayError
}
