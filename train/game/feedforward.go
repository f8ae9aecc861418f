package game

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

// MaxPath is the most numbers that a path may hold, counting the inputs along it.
const MaxPath = 1 << 26

// References are a trajectory of the plant, by step, agent and entry. A step's rows are
// the XRef and URef of a [control.Reading].
type References struct {
	X, U []float64
	// Warning, which matches [control.ErrNoRestPoint], tells of the first input that passes a limit.
	Warning error
}

// Feedforward returns the plant's own trajectory that is nearest to a wanted path, which is
// laid out by step, agent and state. With e = x − path and v = u − u_ref, it has the least sum
// of the game's stage costs in e and v, with no discount and player 2 silent. Its start is free.
func Feedforward(g *Game, path []float64, agents int) (*References, error) {
	n, m, _ := g.Sizes()
	switch {
	case g.Horizon() > 0:
		return nil, fault.Finite("game")
	case agents < 1 || len(path) == 0 || len(path)%agents != 0 || len(path)/agents%n != 0:
		return nil, fault.Key("path", "has %d entries, but must have a row of %d states for each of %d agents at each step", len(path), n, agents)
	case len(path)/n*(n+m) > MaxPath:
		return nil, fault.Key("path", "has %d rows, but the limit is %d; take it in parts that overlap", len(path)/n, MaxPath/(n+m))
	}
	steps := len(path) / n / agents
	if err := check.Entries("path", mat.NewDense(steps*agents, n, path), check.MaxEntry); err != nil {
		return nil, err
	}
	trackers, err := newTrackers(g)
	if err != nil {
		return nil, err
	}
	setpoint := control.Setpoint{XRef: make([]float64, n), URef: make([]float64, m), UMin: g.discrete.UMin, UMax: g.discrete.UMax}
	copy(setpoint.XRef, g.discrete.XRef)
	copy(setpoint.URef, g.discrete.URef)

	// Under a fractional delay the blocks have further states, which the path wants at rest.
	fed, _ := trackers[block.Mean].a.Dims()
	means, deviations := mat.NewDense(steps, fed, nil), mat.NewDense(steps*agents, fed, nil)
	averager := law.NewAverager(n)
	for t := range steps {
		rows := path[t*agents*n:][:agents*n]
		mean := averager.Mean(rows)
		floats.SubTo(means.RawRowView(t)[:n], mean, setpoint.XRef)
		for i := range agents {
			floats.SubTo(deviations.RawRowView(t*agents + i)[:n], rows[i*n:][:n], mean)
		}
	}
	ez, vz := trackers[block.Mean].track(means, 1)
	ey, vy := trackers[block.Deviation].track(deviations, agents)
	r := &References{X: slices.Clone(path), U: vy.RawMatrix().Data}
	clamped := make([]float64, m)
	for row := range steps * agents {
		x, u := r.X[row*n:][:n], vy.RawRowView(row)
		floats.Add(x, ey.RawRowView(row)[:n])
		floats.Add(x, ez.RawRowView(row / agents)[:n])
		floats.Add(u, vz.RawRowView(row/agents))
		floats.Add(u, setpoint.URef)
		copy(clamped, u)
		if r.Warning == nil && setpoint.Clamp(clamped) {
			r.Warning = pastLimits{fmt.Errorf("at step %d the path needs the input %.4g, which is outside the limits; slow the path, or raise R1", row/agents, u)}
		}
	}
	return r, nil
}

type pastLimits struct{ error }

func (pastLimits) Is(target error) bool { return target == control.ErrNoRestPoint }

// A tracker is one block's regulator without player 2 or a discount.
type tracker struct {
	a, b, p, k *mat.Dense
	pInverse   *mat.Dense
	drift      []float64  // nil is none
	f          *mat.Dense // the closed loop, less its free modes
	push, sum  mat.Dense  // H⁻¹Bᵀ, and (I − F)⁻¹
}

func newTrackers(g *Game) (trackers [2]tracker, err error) {
	s := g.discrete
	if s.Indefinite {
		return trackers, fault.Key("indefinite", "is true, but the distance from a path needs weights that are not")
	}
	_, fraction := observer.SplitDelay(s.Delay)
	lone, err := New(Spec{
		A: s.A, ABar: s.ABar, B1: s.B1, B1Bar: s.B1Bar, Q: s.Q, QBar: s.QBar, R1: s.R1, R1Bar: s.R1Bar, S1: s.S1, S1Bar: s.S1Bar,
		Sensing: control.Sensing{Delay: fraction},
	})
	if err != nil {
		return trackers, err
	}
	solution, err := Solve(lone)
	if err != nil {
		return trackers, err
	}
	gains, err := block.Of(lone).Gains(solution.Policy)
	if err != nil {
		return trackers, err
	}
	for i, p := range [2]*mat.Dense{solution.Py, solution.Pz} {
		b := block.Of(lone).Blocks[i]
		t := tracker{a: b.A.Dense(), b: b.B[block.Player1].Dense(), p: p, k: gains[i][block.Player1].Dense()}
		t.pInverse = valueInverse(p, b.Q, t.a)
		t.f, _ = block.Of(lone).Reduced()[i].ClosedLoops(gains[i])
		h := dense.Plus(dense.Product(t.b.T(), p, t.b), 1, b.R[block.Player1])
		steady := dense.Plus(dense.Identity(p.RawMatrix().Rows), -1, t.f)
		// Solve has shown that H ≻ 0 and F is stable, so these can complain only of the units.
		_, _ = t.push.Solve(h, t.b.T()), t.sum.Inverse(steady)
		if i == block.Mean {
			t.drift = s.Drift
		}
		trackers[i] = t
	}
	return trackers, nil
}

// valueInverse returns a pseudo-inverse of the value p, taken where each state costs about 1, so that one in small
// units is not lost. Only a state that leads through a to no weight in q can have a cost that is all round-off.
func valueInverse(p, q, a mat.Matrix) *mat.Dense {
	const roundOff = 1e-13
	scales := dense.Diagonal(p)
	priced := make([]bool, len(scales))
	var price func(state int)
	price = func(state int) {
		priced[state] = true
		for j := range priced {
			if !priced[j] && a.At(state, j) != 0 {
				price(j)
			}
		}
	}
	for i, weight := range dense.Diagonal(q) {
		if weight > 0 {
			price(i)
		}
	}
	noise := roundOff * slices.Max(scales)
	for i, value := range scales {
		scales[i] = 0
		if value > noise || priced[i] && value > 0 {
			scales[i] = 1 / math.Sqrt(value+q.At(i, i))
		}
	}
	d := mat.NewDiagDense(len(scales), scales)
	return dense.Product(d, dense.PseudoInverse(dense.Product(d, p, d)), d)
}

// track returns the errors from a path w, and the inputs, each with a row for each agent at each step:
//
//	e′ = Ae + Bv + d      d = Aw + drift − w′
//	v  = −Ke − H⁻¹Bᵀh     h = Pd + Fᵀh′
//
// Past the path's end d keeps its last value, so a path that ends at rest or at a steady pace goes on so.
func (t *tracker) track(w *mat.Dense, agents int) (e, v *mat.Dense) {
	rows, n := w.Dims()
	last := rows/agents - 1
	at := func(m *mat.Dense, step int) *mat.Dense {
		return dense.Part(m, step*agents, 0, agents, m.RawMatrix().Cols)
	}
	d := dense.Product(w, t.a.T())
	for row := range rows {
		floats.Add(d.RawRowView(row)[:len(t.drift)], t.drift)
		floats.Sub(d.RawRowView(row), w.RawRowView(min(row+agents, last*agents+row%agents)))
	}
	at(d, last).Copy(at(d, max(last-1, 0)))

	h := dense.Product(d, t.p)
	at(h, last).Copy(dense.Product(at(h, last), &t.sum))
	for step := last - 1; step >= 0; step-- {
		addProduct(at(h, step), 1, at(h, step+1), t.f)
	}
	v = dense.Product(h, t.push.T())
	v.Scale(-1, v)

	// The cost from the start is eᵀPe + 2eᵀFᵀh and a constant.
	e = mat.NewDense(rows, n, nil)
	addProduct(at(e, 0), -1, at(h, 0), dense.Product(t.f, t.pInverse))
	a, b, k := mat.DenseCopyOf(t.a.T()), mat.DenseCopyOf(t.b.T()), mat.DenseCopyOf(t.k.T())
	for step := range last + 1 {
		addProduct(at(v, step), -1, at(e, step), k)
		if step < last {
			at(e, step+1).Copy(at(d, step))
			addProduct(at(e, step+1), 1, at(e, step), a)
			addProduct(at(e, step+1), 1, at(v, step), b)
		}
	}
	return e, v
}

// addProduct adds α·ab to dst.
func addProduct(dst *mat.Dense, alpha float64, a, b *mat.Dense) {
	blas64.Gemm(blas.NoTrans, blas.NoTrans, alpha, a.RawMatrix(), b.RawMatrix(), 1, dst.RawMatrix())
}
