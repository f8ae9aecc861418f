package identify

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// maxDelay is the longest delay that is looked for, in steps.
	maxDelay = 32
	// fractionHalvings is how often the search for a fractional delay halves its stride.
	fractionHalvings = 14
)

// prefilters are the poles λ of the predictors that a search starts from. With A − K = λI, the
// innovation is the residual of least squares on data filtered by 1/(z − λ), so there is no local optimum.
var prefilters = [...]float64{0, 0.6, 0.9, 0.98}

// A scan holds a block's prefiltered data at every whole delay. Its Gram matrices are those
// of (1, y, u₂, y′ − y, u₁ at each delay), with the first three swept.
type scan struct {
	*series
	grams [len(prefilters)]*mat.Dense
	swept [len(prefilters)][]int
	count float64
	most  int // delay
}

func (s *scan) target() int { return 1 + s.width() - s.m1 }
func (s *scan) sent() int   { return s.target() + s.p }

func newScan(data *series, pieces []piece, most int) *scan {
	s := &scan{series: data, most: most}
	width := s.sent() + (most+1)*s.m1
	row, filtered := make([]float64, width), make([]float64, width)
	for k, pole := range prefilters {
		sums := newGram(width)
		for _, p := range pieces {
			clear(filtered)
			for t := p.first; t < p.last; t++ {
				now := s.row(p, t)
				row[0] = 1
				copy(row[1:], now[:s.p])
				copy(row[1+s.p:], now[s.p+s.m1:])
				floats.SubTo(row[s.target():s.sent()], s.row(p, t+1)[:s.p], now[:s.p])
				for delay := range most + 1 {
					for j, u := range s.row(p, t-delay)[s.p:][:s.m1] {
						row[s.sent()+delay*s.m1+j] = u
					}
				}
				floats.AddScaledTo(filtered, row, pole, filtered)
				copy(sums.next(), filtered)
			}
		}
		g := sums.total()
		if s.all.intercept {
			s.swept[k] = sweepIndependent(g, dense.Diagonal(g), 0, 1)
		}
		s.swept[k] = append(s.swept[k], sweepIndependent(g, dense.Diagonal(g), 1, s.target())...)
		s.grams[k], s.count = g, sums.count
	}
	return s
}

// regress returns a prefilter's Gram matrix of (1, y, u₂, y′ − y, u₁) at a delay, with every regressor swept.
func (s *scan) regress(prefilter int, delay float64) (g *mat.Dense, swept []int) {
	whole, fraction := splitDelay(delay)
	all := s.grams[prefilter]
	// mix returns entry j of a row of (…, u₁), from that row of the whole matrix.
	mix := func(row []float64, j int) float64 {
		if j < s.sent() {
			return row[j]
		}
		return (1-fraction)*row[j+whole*s.m1] + fraction*row[j+min(whole+1, s.most)*s.m1]
	}
	width := s.sent() + s.m1
	g, column := mat.NewDense(width, width, nil), make([]float64, s.sent()+(s.most+1)*s.m1)
	for j := range width {
		for i := range column {
			column[i] = mix(all.RawRowView(i), j)
		}
		for i := range width {
			g.Set(i, j, mix(column, i))
		}
	}
	return g, slices.Concat(s.swept[prefilter], sweepIndependent(g, dense.Diagonal(g), s.sent(), width))
}

func (s *scan) innovation(g *mat.Dense) *mat.Dense {
	return dense.Scaled(1/s.count, g.Slice(s.target(), s.sent(), s.target(), s.sent()))
}

// best returns the prefilter that suits a delay best, and its negative log likelihood.
func (s *scan) best(delay float64) (prefilter int, cost float64) {
	cost = math.Inf(1)
	for k := range prefilters {
		g, _ := s.regress(k, delay)
		own := s.count / 2 * logDet(s.floored(s.innovation(g)))
		if k > 0 {
			own += significance * significance / 2 // so that chance alone does not choose it
		}
		if own < cost {
			prefilter, cost = k, own
		}
	}
	return prefilter, cost
}

// start returns the model of a delay under a prefilter. Columns that the data does not show are prior's.
func (s *scan) start(prefilter int, delay float64, prior *mat.Dense) *model {
	g, swept := s.regress(prefilter, delay)
	m := &model{ab: mat.DenseCopyOf(prior), innovation: s.innovation(g), delay: delay, origin: s.origin}
	m.a().Zero()
	for _, j := range swept {
		column := j - 1 // a state's
		switch {
		case j == 0:
			column = s.width()
		case j >= s.sent():
			column = s.n + j - s.sent()
		case j > s.n:
			column += s.m1
		}
		m.ab.SetCol(column, g.RawRowView(j)[s.target():s.sent()])
	}
	dense.AddAt(m.ab, 0, 0, 1, dense.Identity(s.n))
	m.gain = dense.Plus(m.a(), -prefilters[prefilter], dense.Identity(s.n))
	return m
}

// searchDelay returns the delay, up to most, of least cost: first among whole steps, and then by halving strides.
// It returns zero unless the gain on that is more than chance.
func searchDelay(most, halvings int, cost func(delay float64) float64) (best float64) {
	none := cost(0)
	least := none
	try := func(delay float64) {
		if delay >= 0 && delay <= float64(most) {
			if own := cost(delay); own < least {
				best, least = delay, own
			}
		}
	}
	for delay := 1; delay <= most; delay++ {
		try(float64(delay))
	}
	for halving := range halvings {
		centre, stride := best, math.Ldexp(0.5, -halving)
		try(centre - stride)
		try(centre + stride)
	}
	if 2*(none-least) < significance*significance {
		return 0
	}
	return best
}

// findDelay scans the data without its gross outliers.
func (id *identifier) findDelay(ctx context.Context, detectors [2]*detector, free freedom) float64 {
	for _, s := range id.shown() {
		detectors[s.block].mark(true)
	}
	return id.scan(ctx, id.cutting(true), free)[0][block.Mean].delay
}

// scan returns models to start from. The first suits the data best; the others have no delay or a slower prefilter.
func (id *identifier) scan(ctx context.Context, how cutting, free freedom) (starts []models) {
	if id.hidden {
		return []models{id.scanHidden(ctx, how, free)}
	}
	var scans []*scan
	for _, s := range id.shown() {
		scans = append(scans, newScan(s, id.firstPieces(s, how), how.lead))
	}
	delay := searchDelay(how.lead, fractionHalvings, func(delay float64) (sum float64) {
		for _, s := range scans {
			_, cost := s.best(delay)
			sum += cost
		}
		return sum
	})
	add := func(delay float64, prefilter func(*scan) int) {
		var start models
		for _, s := range scans {
			start[s.block] = s.start(prefilter(s), delay, id.priors[s.block])
		}
		if b := scans[0].block; starts == nil || !mat.Equal(start[b].ab, starts[0][b].ab) {
			starts = append(starts, start)
		}
	}
	add(delay, func(s *scan) int { prefilter, _ := s.best(delay); return prefilter })
	for _, delay := range slices.Compact([]float64{0, delay}) {
		for prefilter := len(prefilters) - 2; prefilter < len(prefilters); prefilter++ {
			add(delay, func(*scan) int { return prefilter })
		}
	}
	return starts
}

// scanHidden is scan where A is kept. Under a fixed gain the innovation is linear in B and c.
func (id *identifier) scanHidden(ctx context.Context, how cutting, free freedom) (start models) {
	var filters [2]*predictor
	for _, s := range id.shown() {
		filters[s.block] = newPredictor(s, someOf(s.pieces(how), trackRows))
		start[s.block] = id.givenModel(s, id.given.SensorCov)
	}
	l := newLikelihood(filters, free, structure{shared: id.mayShare(), inputs: true})
	fit := func(delay float64) (cost float64, fitted models) {
		here := l.at(ctx, start.withDelay(delay), withCurvature)
		if here == nil {
			return math.Inf(1), start
		}
		step, _ := l.newton(here)
		there := l.at(ctx, l.moved(here.models, step), costOnly)
		if there == nil {
			return math.Inf(1), start
		}
		for _, s := range id.shown() {
			cost += float64(transitions(filters[s.block].pieces)) / 2 * logDet(s.floored(there.revised()[s.block].innovation))
		}
		return cost, there.revised()
	}
	_, start = fit(id.given.Delay) // for the innovation's size
	delay := searchDelay(how.lead, 1, func(delay float64) float64 { cost, _ := fit(delay); return cost })
	_, start = fit(delay)
	return start
}

// givenModel returns the predictor of a given block. It expects a share of each input's push, and
// of each sensor's noise, as noise besides the given, so that there always is a gain.
func (id *identifier) givenModel(s *series, sensor *mat.Dense) *model {
	const share = 0.01
	m := &model{ab: id.priors[s.block], origin: s.origin}
	inputs := dense.Diagonal(s.regress().total())[id.p : id.p+id.m]
	pushes := congruent(columns(m.ab, id.n, id.m), mat.NewDiagDense(id.m, inputs))
	sensor = s.floored(sensor)
	process := dense.Plus(dense.Plus(id.given.NoiseCov, 1, id.given.NoiseCovCommon), share/float64(transitions(s.pieces(cutting{}))), pushes)
	process = dense.Plus(process, share, congruent(dense.PseudoInverse(id.c), sensor))
	m.gain, m.innovation = noises{process, sensor}.kalman(m.a(), id.c)
	if m.gain == nil {
		m.gain, m.innovation = mat.NewDense(id.n, id.p, nil), sensor
	}
	return m
}
