package sim

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
	"github.com/mflq/mflq/train/game"
)

// An Environment plays a game's plant one step at a time, as train.Learn asks. It has the game's drift, noise,
// sensors and delay, rests at its setpoint, and bears no load. Its episodes end only if they overflow.
type Environment struct {
	plant        *law.Population
	spec         game.Spec
	init, noise  [2]*law.Noise // each agent's own, and the common one
	seeded       *rand.PCG
	draw         law.Variates
	y, u1, u2    []float64
	m1, m2, size int
}

// NewEnvironment returns so many agents on g's plant.
func NewEnvironment(g *game.Game, agents int) (*Environment, error) {
	if g.Horizon() > 0 {
		return nil, fault.Finite("game")
	}
	n, m1, m2 := g.Sizes()
	if most := MaxPath / n; agents < 1 || agents > most {
		return nil, fault.Input("agents is %d, but must be from 1 to %d", agents, most)
	}
	s := g.Discrete()
	whole, fraction := observer.SplitDelay(s.Delay)
	noise := func(own, common *mat.Dense) [2]*law.Noise {
		return [2]*law.Noise{law.NewNoise(own), law.NewNoise(common)}
	}
	e := &Environment{
		spec: s, init: noise(s.InitCov, s.InitCovCommon), noise: noise(s.NoiseCov, s.NoiseCovCommon), seeded: rand.NewPCG(0, 0),
		m1: m1, m2: m2, size: agents * (m1 + m2),
		plant: law.NewPopulation(law.Model{
			State: law.Term{M: s.A, Bar: s.ABar, Rest: s.XRef}, Input: law.Term{M: s.B1, Bar: s.B1Bar, Rest: s.URef},
			Adversary: law.Term{M: s.B2, Bar: s.B2Bar}, C: s.C, SensorCov: s.SensorCov, WholeDelay: whole, Fraction: fraction,
		}, agents),
	}
	random := rand.New(e.seeded)
	e.y, e.draw = make([]float64, agents*e.plant.Sensors()), func(dst []float64) {
		for i := range dst {
			dst[i] = random.NormFloat64()
		}
	}
	return e, nil
}

// Reset draws the agents' first states, and returns their readings. The slice holds until the next call.
func (e *Environment) Reset(seed uint64) ([]float64, error) {
	e.seeded.Seed(seed, 0)
	e.plant.Reset()
	law.AddToRows(e.plant.Error, e.spec.InitMean)
	e.disturb(e.init)
	return e.y, nil
}

// Step applies a row of both players' inputs for each agent, and returns the readings as Reset does.
func (e *Environment) Step(u []float64) (y []float64, done bool, err error) {
	if len(u) != e.size {
		return nil, false, fault.Input("the action has %d entries, but must have %d", len(u), e.size)
	}
	e.u1, e.u2 = e.u1[:0], e.u2[:0]
	for ; len(u) > 0; u = u[e.m1+e.m2:] {
		e.u1, e.u2 = append(e.u1, u[:e.m1]...), append(e.u2, u[e.m1:][:e.m2]...)
	}
	if !e.plant.Step(e.u1, e.u2, e.draw) {
		e.plant.Error[0] = math.NaN()
	}
	law.AddToRows(e.plant.Error, e.spec.Drift)
	return e.y, !e.disturb(e.noise), nil
}

// disturb adds noise to the states and measures them. It reports whether the readings are finite.
func (e *Environment) disturb(noise [2]*law.Noise) bool {
	noise[0].Add(e.plant.Error, e.draw)
	noise[1].AddCommon(e.plant.Error, e.draw)
	return e.plant.Measure(e.y, e.draw)
}
