package identify

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// restDraws is how many models show the error of a drift.
	restDraws = 100
	// driftSignificance is the standard errors that make a drift count. It allows for the draws' own chance.
	driftSignificance = significance + 1
	// faintDrift, in each step and as a share of that step's noise, is too small to matter.
	faintDrift = 0.01
	// rankTolerance is the singular value, relative to a matrix's norm, that counts as zero.
	rankTolerance = 1e-9
)

// setpoint returns the given (C·x_ref, u_ref, 0).
func (l *layout) setpoint() []float64 {
	point := make([]float64, l.p+l.m)
	for i := 0; i < l.p && l.given.XRef != nil; i++ {
		point[i] = dot(l.given.XRef, l.c.RawRowView(i))
	}
	copy(point[l.p:], l.given.URef)
	return point
}

// hiddenOrigin returns the setpoint if states are hidden, for the data then cannot say where they are, and otherwise nil.
func (id *identifier) hiddenOrigin() []float64 {
	if id.hidden {
		return id.setpoint()
	}
	return nil
}

// offsets returns rows that span the drifts of the mean that the sensors can tell from a shift of the
// hidden states, and entries of the intercept that make up all of those.
func (id *identifier) offsets() (seen *mat.Dense, entries []int) {
	seen = dense.Identity(id.n)
	if id.hidden {
		_, unseen := dense.Solutions(id.c, mat.NewDense(id.p, 1, nil), rankTolerance*mat.Norm(id.c, 2))
		if unseen != nil {
			shifts := dense.Product(unseen.T(), dense.Plus(seen, -1, columns(id.priors[block.Mean], 0, id.n)).T())
			rows, _ := shifts.Dims()
			_, others := dense.Solutions(shifts, mat.NewDense(rows, 1, nil), rankTolerance*mat.Norm(shifts, 2))
			if others != nil {
				seen = mat.DenseCopyOf(others.T())
			}
		}
	}
	// Pivot on the entry that the others explain least.
	g := dense.Product(seen.T(), seen)
	for rows, _ := seen.Dims(); len(entries) < rows; {
		sizes := dense.Diagonal(g) // negative once swept
		entries = append(entries, floats.MaxIdx(sizes))
		sweep(g, entries[len(entries)-1])
	}
	return seen, entries
}

// drift returns x′ − x at the given setpoint, with player 2 silent.
func (l *layout) drift(m *model) *mat.VecDense {
	point := l.setpoint()
	floats.Sub(point, m.origin)
	x := point[:l.p]
	if l.hidden {
		x = make([]float64, l.n)
	}
	drift := mat.NewVecDense(l.n, nil)
	drift.MulVec(m.ab, mat.NewVecDense(l.n+l.m+1, slices.Concat(x, point[l.p:], []float64{1})))
	drift.SubVec(drift, mat.NewVecDense(l.n, x))
	return drift
}

// rest returns the u_ref that holds the mean at x_ref, or nil unless the data shows
// that the given one does not. If none within the limits does, it returns the nearest, and says so.
func (id *identifier) rest(e *estimate) (uRef []float64, none bool) {
	if id.given.Drift != nil {
		return nil, false // the fitted drift stands for what u_ref leaves
	}
	mean, random := e.models[block.Mean], rand.New(rand.NewPCG(1, 1))
	draws := make([]*model, restDraws)
	for i := range draws {
		draws[i] = e.draw(random, 1)[block.Mean]
	}
	seen, _ := id.offsets()
	count, _ := seen.Dims()
	faint := dense.Diagonal(congruent(dense.Product(seen, mean.k()), id.series[block.Mean].floored(mean.innovation)))
	// left returns the drift that a change of u_ref leaves, in units of what chance may bring.
	left := func(change []float64) (drift *mat.VecDense, units []float64) {
		of := func(m *model) *mat.VecDense {
			var push, total mat.VecDense
			push.MulVec(columns(m.ab, id.n, id.m1), mat.NewVecDense(id.m1, change))
			push.AddVec(&push, id.drift(m))
			total.MulVec(seen, &push)
			return &total
		}
		drift, units = of(mean), make([]float64, count)
		for _, m := range draws {
			for i, v := range of(m).RawVector().Data {
				units[i] += (v - drift.AtVec(i)) * (v - drift.AtVec(i)) / restDraws
			}
		}
		for i, variance := range units {
			units[i] = driftSignificance*math.Sqrt(variance) + faintDrift*math.Sqrt(faint[i]) + 1/maxValue
			drift.SetVec(i, drift.AtVec(i)/units[i])
		}
		return drift, units
	}

	drift, units := left(make([]float64, id.m1))
	if drift.Norm(math.Inf(1)) <= 1 {
		return nil, false
	}
	reach := dense.Product(seen, columns(mean.ab, id.n, id.m1))
	reach.Apply(func(i, j int, v float64) float64 { return -v * mean.spread(id.n+j) / units[i] }, reach)
	change, _ := dense.LeastSquares(reach, drift)
	given := id.setpoint()[id.p:][:id.m1]
	uRef = slices.Clone(given)
	for j, v := range change {
		uRef[j] += v * mean.spread(id.n+j)
	}
	id.given.Clamp(uRef)
	drift, _ = left(floats.SubTo(change, uRef, given))
	return uRef, drift.Norm(math.Inf(1)) > 1
}
