package main

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/train/game"
)

// A flight sums up the demo's closed loop. Each pair is at the start and at the end.
type flight struct {
	Agents      int        `json:"agents"`
	Ticks       int        `json:"ticks"`
	Spread      [2]float64 `json:"formation_error"`
	Offset      [2]float64 `json:"distance_from_goal"`
	TickSeconds float64    `json:"tick_seconds"`
}

// fly closes the loop through a [control.Controller], as a user's own program would.
func fly(g *game.Game, policy *control.Policy) (flight, error) {
	f := flight{Agents: 1000, Ticks: 300}
	controller, err := control.NewController(policy)
	if err != nil {
		return f, err
	}
	adversary, err := control.NewAdversary(policy)
	if err != nil {
		return f, err
	}
	n, m1, m2 := g.Sizes()
	s, random := g.Discrete(), rand.New(rand.NewPCG(1, 2))
	x, inputs, gusts := mat.NewDense(f.Agents, n, nil), mat.NewDense(f.Agents, m1, nil), mat.NewDense(f.Agents, m2, nil)
	disturb(x, random, s.InitMean, s.InitCov, s.InitCovCommon)
	f.Spread[0], f.Offset[0] = positionErrors(x)

	plant := law.NewPlant(f.Agents, law.Term{M: s.A, Bar: s.ABar}, law.Term{M: s.B1, Bar: s.B1Bar}, law.Term{M: s.B2, Bar: s.B2Bar})
	next, noShift := mat.NewDense(f.Agents, n, nil), make([]float64, n)
	ticks := make([]float64, f.Ticks)
	for t := range ticks {
		states := x.RawMatrix().Data
		began := time.Now()
		err := controller.StepAll(inputs.RawMatrix().Data, states)
		ticks[t] = time.Since(began).Seconds()
		if err := cmp.Or(err, adversary.StepAll(gusts.RawMatrix().Data, states)); err != nil {
			return f, err
		}
		if !plant.Step(next.RawMatrix().Data, states, inputs.RawMatrix().Data, gusts.RawMatrix().Data) {
			return f, errors.New("the flight diverged")
		}
		x, next = next, x
		disturb(x, random, noShift, s.NoiseCov, s.NoiseCovCommon)
	}
	f.Spread[1], f.Offset[1] = positionErrors(x)
	slices.Sort(ticks)
	f.TickSeconds = ticks[len(ticks)/2]
	return f, nil
}

// disturb adds shift to each agent's row, with noise of diagonal covariances: its own, and the swarm's.
func disturb(x *mat.Dense, random *rand.Rand, shift []float64, own, common *mat.Dense) {
	agents, _ := x.Dims()
	for j, mean := range shift {
		mean += math.Sqrt(common.At(j, j)) * random.NormFloat64()
		deviation := math.Sqrt(own.At(j, j))
		for i := range agents {
			x.RawRowView(i)[j] += mean + deviation*random.NormFloat64()
		}
	}
}

// positionErrors returns the craft's root-mean-square distance from their mean, and that mean's from the goal.
func positionErrors(x *mat.Dense) (spread, offset float64) {
	for axis := range 3 {
		mean, variance := stat.PopMeanVariance(mat.Col(nil, axis, x), nil)
		spread, offset = spread+variance, offset+mean*mean
	}
	return math.Sqrt(spread), math.Sqrt(offset)
}
