package lookahead

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/document"
)

// A plant is a one-player game, with the sizes of its starts and its noise.
type plant struct {
	Problem
	q, r         [2]*mat.Dense
	start, noise []float64
}

// newPlant solves each block. Inputs are measured from their setpoint.
func newPlant(tb testing.TB, a, b, q, r [2]*mat.Dense, discount float64, low, high []float64, limited ...int) *plant {
	p := &plant{Problem: Problem{Discount: discount, Low: low, High: high, Rest: make([]float64, len(low)), Limited: limited}, q: q, r: r}
	for i := range 2 {
		var ga, gb mat.Dense
		ga.Scale(math.Sqrt(discount), a[i])
		gb.Scale(math.Sqrt(discount), b[i])
		k, value, err := fastmat.DLQR(&ga, &gb, q[i], r[i], nil)
		if err != nil {
			tb.Fatal(err)
		}
		o := dense.Product(gb.T(), value, &gb)
		o.Add(o, r[i])
		p.Blocks[i] = Block{A: a[i], B: b[i], K: k, O: o}
	}
	p.Steps = Horizon(p.Blocks[0].closed(), p.Blocks[1].closed())
	return p
}

func both(m *mat.Dense) [2]*mat.Dense { return [2]*mat.Dense{m, m} }

func diag(entries ...float64) *mat.Dense { return document.Diagonal(entries) }

// sampled holds the inputs of dx/dt = ax + bu for dt.
func sampled(a, b *mat.Dense, dt float64) (sampledA, sampledB [2]*mat.Dense) {
	n, m := b.Dims()
	joined := dense.Beside(n+m, n+m, 0, a, nil)
	dense.AddAt(joined, 0, n, 1, b)
	joined.Scale(dt, joined)
	var e mat.Dense
	e.Exp(joined)
	return both(dense.Clone(dense.Part(&e, 0, 0, n, n))), both(dense.Clone(dense.Part(&e, 0, n, n, m)))
}

// convoy has carts whose spacing matters more than their timetable. Any further limit is on their speed.
func convoy(tb testing.TB, speed ...float64) *plant {
	a, b := sampled(mat.NewDense(2, 2, []float64{0, 1, 0, 0}), mat.NewDense(2, 1, []float64{0, 1}), 0.05)
	low, high, limited := []float64{-1}, []float64{1.5}, []int(nil)
	for _, most := range speed {
		low, high, limited = append(low, -most), append(high, most), []int{1}
	}
	p := newPlant(tb, a, b, [2]*mat.Dense{diag(40, 1), diag(1, 1)}, both(diag(1)), 1, low, high, limited...)
	p.start, p.noise = []float64{1.2, 0.3}, []float64{0, 0.02}
	return p
}

func cartPole(tb testing.TB) *plant {
	a, b := sampled(mat.NewDense(4, 4, []float64{0, 1, 0, 0, 0, 0, -0.98, 0, 0, 0, 0, 1, 0, 0, 21.6, 0}), mat.NewDense(4, 1, []float64{0, 1, 0, -2}), 0.02)
	p := newPlant(tb, a, b, both(diag(10, 1, 10, 1)), both(diag(0.1)), 1, []float64{-3}, []float64{3})
	p.start, p.noise = []float64{0.5, 0.1, 0.03, 0.05}, []float64{0, 0.01, 0, 0.02}
	return p
}

// quadrotor has place, tilt, velocity and spin, with rotors of 3.2 N that hover at 2.45. Any further limit is on its tilt.
func quadrotor(tb testing.TB, dt float64, tilt ...float64) *plant {
	const gravity, roll, yaw, hover = 9.81, 0.17 / 0.0078, 0.02 / 0.015, 9.81 / 4
	rates, pushes := mat.NewDense(12, 12, nil), mat.NewDense(12, 4, nil)
	dense.AddAt(rates, 0, 6, 1, dense.Identity(6))
	rates.Set(6, 4, gravity)
	rates.Set(7, 3, -gravity)
	dense.AddAt(pushes, 8, 0, 1, mat.NewDense(4, 4, []float64{1, 1, 1, 1, 0, roll, 0, -roll, -roll, 0, roll, 0, yaw, -yaw, yaw, -yaw}))
	a, b := sampled(rates, pushes, dt)
	low, high, limited := slices.Repeat([]float64{-hover}, 4), slices.Repeat([]float64{3.2 - hover}, 4), []int(nil)
	for _, most := range tilt {
		low, high, limited = append(low, -most, -most), append(high, most, most), []int{3, 4}
	}
	triples := func(v ...float64) (all []float64) {
		for _, entry := range v {
			all = append(all, entry, entry, entry)
		}
		return all
	}
	q := [2]*mat.Dense{diag(triples(20, 1, 1, 0.1)...), diag(triples(5, 1, 1, 0.1)...)}
	p := newPlant(tb, a, b, q, both(dense.Identity(4)), 1, low, high, limited...)
	p.start, p.noise = triples(0.6, 0.05, 0.3, 0.1), triples(0, 0, 0.3*math.Sqrt(dt), 0)
	return p
}

func (p *plant) over(steps int) *plant {
	own := *p
	own.Steps = steps
	return &own
}

func (p *plant) design(tb testing.TB) *Design {
	d, err := NewDesign(&p.Problem)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

// converging returns a design that iterates until round-off matters.
func (p *plant) converging(tb testing.TB, tolerance float64) *Design {
	d := p.design(tb)
	d.Tolerance, d.Iterations = tolerance, 1e6
	return d
}

// draw adds to each row a normal variate of the given sizes, and one of half those that all rows share.
func draw(rng *rand.Rand, rows, sizes []float64) []float64 {
	for l, size := range sizes {
		common := rng.NormFloat64() / 2
		for at := l; at < len(rows); at += len(sizes) {
			rows[at] += size * (common + rng.NormFloat64())
		}
	}
	return rows
}

func meanOf(rows []float64, width int) []float64 {
	mean := make([]float64, width)
	for row := range slices.Chunk(rows, width) {
		floats.AddScaled(mean, float64(width)/float64(len(rows)), row)
	}
	return mean
}

// apply returns maps[0]·(row − mean) + maps[1]·mean for each row.
func apply(maps [2]*mat.Dense, rows, mean []float64) (out []float64) {
	for row := range slices.Chunk(rows, len(mean)) {
		deviation := floats.SubTo(make([]float64, len(mean)), row, mean)
		for i, own := range dense.Rows(maps[0]) {
			out = append(out, floats.Dot(own, deviation)+floats.Dot(maps[1].RawRowView(i), mean))
		}
	}
	return out
}

// tick returns the clamped law's inputs about a mean, and what a planner needs to better them.
func (p *plant) tick(x, mean []float64) ([]float64, *Tick) {
	inputs, states := p.Blocks[0].K.Dims()
	u := apply([2]*mat.Dense{p.Blocks[0].K, p.Blocks[1].K}, x, mean)
	for i := range u {
		u[i] = min(max(-u[i], p.Low[i%inputs]), p.High[i%inputs])
	}
	return u, &Tick{Rows: x, Mean: mean, Reference: append(make([]float64, states), p.Rest...)}
}

// A flight is a population's run under a planner, or under the clamped law if that is nil.
type flight struct {
	cost, excess float64 // excess is the most by which a state passed its limit
	iterations   int
	outcomes     [Abandoned + 1]int
}

func (p *plant) fly(planner *Planner, agents, steps int, seed uint64) (f flight) {
	inputs, states := p.Blocks[0].K.Dims()
	rng := rand.New(rand.NewPCG(seed, 1))
	x := draw(rng, make([]float64, agents*states), p.start)
	for step := range steps {
		mean := meanOf(x, states)
		u, t := p.tick(x, mean)
		if planner != nil {
			f.outcomes[planner.Step(u, t)]++
			f.iterations += planner.Taken()
		}
		meanInput := meanOf(u, inputs)
		f.cost += p.discount(step) * (floats.Dot(x, apply(p.q, x, mean)) + floats.Dot(u, apply(p.r, u, meanInput)))
		x = apply([2]*mat.Dense{p.Blocks[0].A, p.Blocks[1].A}, x, mean)
		floats.Add(x, apply([2]*mat.Dense{p.Blocks[0].B, p.Blocks[1].B}, u, meanInput))
		for row := range slices.Chunk(draw(rng, x, p.noise), states) {
			for j, state := range p.Limited {
				f.excess = max(f.excess, row[state]-p.High[inputs+j], p.Low[inputs+j]-row[state])
			}
		}
	}
	return f
}
