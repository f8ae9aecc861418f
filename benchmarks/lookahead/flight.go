package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train/game"
)

// A quadrotor of 1 kg has place, tilt, velocity and spin, and four rotors of 3.2 N. Inputs are measured from hover.
const (
	states, inputs = 12, 4
	gravity        = 9.81
	low, high      = -gravity / 4, 3.2 - gravity/4
	// step is that of TinyMPC's own quadrotor, at 20 Hz.
	step = 0.05
)

// quadrotor has no barred terms, so a solver for each agent has the same problem as a fleet.
func quadrotor() game.Spec {
	const roll, yaw = 0.17 / 0.0078, 0.02 / 0.015
	a, b := mat.NewDense(states, states, nil), mat.NewDense(states, inputs, nil)
	dense.AddAt(a, 0, 6, 1, dense.Identity(6))
	a.Set(6, 4, gravity)
	a.Set(7, 3, -gravity)
	dense.AddAt(b, 8, 0, 1, mat.NewDense(4, 4, []float64{1, 1, 1, 1, 0, roll, 0, -roll, -roll, 0, roll, 0, yaw, -yaw, yaw, -yaw}))
	s := game.Spec{A: a, B1: b, Q: document.Diagonal(triples(20, 1, 1, 0.1)), R1: dense.Identity(inputs), Continuous: true, Dt: step}
	s.UMin, s.UMax, s.Stray = slices.Repeat([]float64{low}, inputs), slices.Repeat([]float64{high}, inputs), math.Inf(1)
	sampled := must(game.New(s)).Discrete()
	s.A, s.B1, s.Continuous = sampled.A, sampled.B1, false
	return s
}

func triples(values ...float64) (all []float64) {
	for _, v := range values {
		all = append(all, v, v, v)
	}
	return all
}

const (
	// episodeTicks is a second, which is about as long as a start keeps the rotors at their limits.
	episodeTicks = 20
	// gustPerOffset is the standard deviation of each tick's push on a velocity, in m/s, for an offset of 1 m.
	gustPerOffset = 0.05
)

// A flight is a run of episodes. In each, every agent starts at rest away from its place, and makes for that through gusts.
type flight struct {
	game.Spec
	agents, ticks int
	// offset is the standard deviation of a start along each axis, in metres.
	offset float64
	seed   uint64
}

// A solver answers the ticks of a flight in turn, and then starts again from the first.
type solver struct {
	// record has, for each tick, every agent's state and then every agent's input.
	record []float64
	reset  func()
	answer func(ticks int)
}

func (f *flight) newRecord() []float64 { return make([]float64, f.ticks*f.agents*(states+inputs)) }

func (f *flight) at(record []float64, tick int) (x, u []float64) {
	both := record[tick*f.agents*(states+inputs):]
	return both[:f.agents*states], both[f.agents*states:][:f.agents*inputs]
}

// fly closes the loop round a solver, and returns the cost. That leaves the solver's own states in its record, to be timed on.
func (f *flight) fly(s solver) (cost float64) {
	rng, next := rand.New(rand.NewPCG(f.seed, 0)), mat.NewDense(f.agents, states, nil)
	s.reset()
	for tick := range f.ticks {
		xs, us := f.at(s.record, tick)
		x, u := mat.NewDense(f.agents, states, xs), mat.NewDense(f.agents, inputs, us)
		x.Copy(next)
		for _, row := range dense.Rows(x) {
			pushed, size := row[6:9], gustPerOffset*f.offset
			if tick%episodeTicks == 0 {
				clear(row)
				pushed, size = row[:3], f.offset
			}
			for axis := range pushed {
				pushed[axis] += size * rng.NormFloat64()
			}
		}
		s.answer(1)
		// The rotors give no more than they can, whatever is asked.
		u.Apply(func(_, _ int, v float64) float64 { return min(max(v, low), high) }, u)
		for i := range f.agents {
			cost += mat.Inner(x.RowView(i), f.Q, x.RowView(i)) + mat.Inner(u.RowView(i), f.R1, u.RowView(i))
		}
		next.Add(dense.Product(x, f.A.T()), dense.Product(u, f.B1.T()))
	}
	return cost
}
