package identify

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/observer"
	"github.com/mflq/mflq/train/game"
)

const (
	// A response has settled once its later half holds this share of its cost.
	settledShare = 1e-4
	// Bounds on the steps for which a response is followed. The least outlasts the cascade of lags.
	minResponse, maxResponse = 128, 1 << 14
	// A mode that no cost sees may grow by this factor while the cost settles.
	freeGrowth = 8
)

// likelyPolicy returns g's. A game without an equilibrium may yet get other weights, so it is judged without player 2.
func likelyPolicy(g *game.Game) (*control.Policy, error) {
	solution, err := game.Solve(g)
	if err == nil {
		return solution.Policy, nil
	}
	spec := g.Discrete()
	if spec.B2 == nil {
		return nil, err
	}
	spec.B2, spec.B2Bar, spec.R2, spec.R2Bar, spec.S2, spec.S2Bar = nil, nil, nil, nil, nil, nil
	alone, err := game.New(spec)
	if err != nil {
		return nil, err
	}
	return likelyPolicy(alone)
}

// A loop is a fitted block under its game's policy, with the filter and delay, and with
// player 2 silent. It judges other plants under the same policy.
type loop struct {
	shape
	block int
	law   *observer.Law
	own   *model
	// readout takes a model's y to the game's readings. Nil is the identity.
	readout *mat.Dense
	// bound is the spectral radius from which the policy has lost a plant.
	bound float64
	steps int // in which the cost settles
}

// closeLoops returns each block's loop in the game of some models.
func (l *layout) closeLoops(fitted *game.Game, ms models) (loops [2]*loop, err error) {
	policy, err := likelyPolicy(fitted)
	if err != nil {
		return loops, err
	}
	law := observer.LawOf(policy)
	for b, own := range l.filled(ms) {
		loops[b] = &loop{shape: l.shape, block: b, law: law, own: own, bound: 1}
		if l.states != nil {
			loops[b].readout = l.given.C
		}
		if b == block.Mean && !fitted.MeanField() {
			loops[b].bound, loops[b].steps = loops[block.Deviation].bound, loops[block.Deviation].steps
		} else {
			weight := block.Of(fitted).Blocks[b].StageCost(block.Gains{}) // Q, unless that may be indefinite
			loops[b].settle(dense.Part(weight.Dense(), 0, 0, l.n, l.n), fitted.Gamma())
		}
	}
	return loops, nil
}

// plant returns x′ = ax + bu and y = cx for a model with a rival's effect, whose cascade follows x.
func (l *loop) plant(r rival) (a, b, c *mat.Dense) {
	if r.effect == nil {
		return r.a(), columns(r.ab, l.n, l.m1), l.c
	}
	_, past := r.effect.Dims()
	width, size := l.p+l.m, l.n+past
	a, b, c = mat.NewDense(size, size, nil), mat.NewDense(size, l.m1, nil), mat.NewDense(l.p, size, nil)
	// The effect is that of s₀ and of differences of the stages.
	innovation := mat.DenseCopyOf(r.effect)
	if past > width {
		dense.AddAt(innovation, 0, 0, -1, columns(r.effect, width, past-width))
	}
	c.Augment(l.c, innovation)
	a.Copy(r.a())
	dense.AddAt(a, 0, l.n, 1, dense.Product(r.k(), innovation))
	b.Copy(columns(r.ab, l.n, l.m1))
	dense.AddAt(a, l.n, 0, 1, c)
	dense.AddAt(b, l.n+l.p, 0, 1, dense.Identity(l.m1))
	for e := width; e < past; e++ {
		rate := lagRates[e/width-1]
		a.Set(l.n+e, l.n+e, 1-rate)
		a.Set(l.n+e, l.n+e-width, rate)
	}
	return a, b, c
}

// around returns the whole loop round a plant, whose state comes first.
func (l *loop) around(r rival) *mat.Dense {
	a, b, c := l.plant(r)
	if l.readout != nil {
		c = dense.Product(l.readout, c)
	}
	same := observer.Block{A: a, B: b}
	return l.law.Around(l.block, &observer.Model{Blocks: [2]observer.Block{same, same}, C: c, Delay: max(r.delay, 0)}, 1)
}

// settle sets the steps and the bound, for the weight of the states and the discount.
func (l *loop) settle(q *mat.Dense, gamma float64) {
	response := l.respond(rival{model: l.own}, true, math.Sqrt(gamma))
	var total, earlier float64
	for l.steps = 1; l.steps < maxResponse; l.steps++ {
		z := response()
		for i := range l.n {
			for j, weight := range q.RawRowView(i) {
				if weight != 0 {
					total += weight * dot(z.Row(i), z.Row(j))
				}
			}
		}
		if l.steps&(l.steps-1) != 0 {
			continue
		}
		if l.steps >= minResponse && !(total-earlier > settledShare*total) {
			break
		}
		earlier = total
	}
	if gamma == 1 && len(sweepIndependent(mat.DenseCopyOf(q), dense.Diagonal(q), 0, l.n)) == l.n {
		return
	}
	// The cost may leave a mode alone. One that outlasts it may fall on either side of the unit circle.
	if radius := dense.Radius(l.around(rival{model: l.own})); math.Pow(radius, float64(l.steps)) > 1.0/freeGrowth {
		l.bound = max(max(radius, 1)*math.Pow(freeGrowth, 1/float64(l.steps)), 1/math.Sqrt(gamma))
	}
}

// holds reports whether the policy keeps a plant.
func (l *loop) holds(plant *model) bool {
	f := fastmat.From(l.around(rival{model: plant}))
	f.Scale(1/l.bound, f)
	size, _ := f.Dims()
	return fastmat.NewLyapunov(size).Stable(f)
}

// respond returns a function that steps the loop round a plant on, shrinks its state by decay, and returns
// that. It has a column for each input, and each of the states if those are wanted, that was kicked by its spread.
func (l *loop) respond(r rival, states bool, decay float64) func() *fastmat.Matrix {
	f := fastmat.From(dense.Scaled(decay, l.around(r)))
	size, _ := f.Dims()
	_, b, _ := l.plant(r)
	kicks := l.m1
	if states {
		kicks += l.n
	}
	z, next := fastmat.New(size, kicks), fastmat.New(size, kicks)
	for i, row := range dense.Rows(b) {
		for j, v := range row {
			next.Set(i, j, v*l.own.spread(l.n+j))
		}
		if states && i < l.n {
			next.Set(i, l.m1+i, l.own.spread(i))
		}
	}
	return func() *fastmat.Matrix {
		z, next = next, z
		next.Mul(f, z)
		return z
	}
}

// readings is respond for y, in units of each sensor's spread.
func (l *loop) readings(r rival, states bool) func() *fastmat.Matrix {
	_, _, c := l.plant(r)
	response, variances := l.respond(r, states, 1/l.bound), l.sensorVariances(l.own)
	var h, y *fastmat.Matrix
	return func() *fastmat.Matrix {
		z := response()
		if h == nil {
			size, kicks := z.Dims()
			h, y = fastmat.New(l.p, size), fastmat.New(l.p, kicks)
			for i, row := range dense.Rows(c) {
				floats.ScaleTo(h.Row(i)[:len(row)], 1/math.Sqrt(cmp.Or(variances[i], 1)), row)
			}
		}
		y.Mul(h, z)
		return y
	}
}

// mismatch returns the H₂ norm of the difference between another plant's readings and the loop's own, relative
// to the latter. It is infinite if a response overflows. A rival would take a kick to a state for its sensor's noise.
func (l *loop) mismatch(other rival, states bool) float64 {
	ours, theirs := l.readings(rival{model: l.own}, states), l.readings(other, states)
	var size, apart float64
	for range l.steps {
		y, difference := ours(), theirs()
		difference.Sub(difference, y)
		size, apart = size+fastmat.Dot(y, y), apart+fastmat.Dot(difference, difference)
	}
	switch relative := math.Sqrt(apart / size); {
	case apart == 0:
		return 0
	case math.IsNaN(relative):
		return math.Inf(1)
	default:
		return relative
	}
}
