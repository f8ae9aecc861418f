package loop

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
)

const (
	// simulationNoise is the standard deviation of each state's noise in a step. Unless
	// they are given, states start with 1, and each agent's bias pushes its state by as much as the noise.
	simulationNoise = 1e-3
	// divergence is a distance from the setpoint that no plant returns from, and whose square still fits.
	divergence = 1e100
)

// A simulation is the policy's own plant in place of a peer: each reply moves it one step.
type simulation struct {
	plant    *law.Population
	y, noise []float64
	drift    []float64
	reply    *wire.Buffer
	draw     law.Variates
	pinned   bool // the loop runs pinned

	sequence         uint64
	unread, diverged bool
	start            float64
	distance         atomic.Uint64 // the bits of the latest root-mean-square distance from x_ref
}

func newSimulation(p *control.Policy, sizes shape, config *Config) *simulation {
	whole, fraction := observer.SplitDelay(p.Delay)
	plant := law.NewPopulation(law.Model{
		State: law.Term{M: p.Plant.A, Bar: p.Plant.ABar, Rest: p.XRef}, Input: law.Term{M: p.Plant.B1, Bar: p.Plant.B1Bar, Rest: p.URef},
		Bias: law.Term{M: p.Bias, Bar: p.BiasBar}, BiasCov: p.BiasCov, C: p.C, SensorCov: p.SensorCov, WholeDelay: whole, Fraction: fraction,
	}, sizes.agents)
	random := rand.New(rand.NewPCG(config.Seed, 2))
	s := &simulation{
		plant: plant, y: make([]float64, sizes.agents*sizes.sensors), noise: make([]float64, len(plant.Error)),
		drift: slices.Clone(p.Plant.Drift), reply: wire.NewBuffer(sizes.reply()), pinned: config.Dedicated,
		draw: func(dst []float64) {
			for i := range dst {
				dst[i] = random.NormFloat64()
			}
		},
	}
	s.draw(plant.Error)
	if config.Start != nil {
		xRef := law.Or(p.XRef, make([]float64, sizes.states))
		for i := range plant.Error {
			plant.Error[i] = config.Start[i%len(config.Start)] - xRef[i%sizes.states]
		}
	}
	for i := range plant.Bias {
		if config.Bias != nil {
			plant.Bias[i] = config.Bias[i%len(config.Bias)]
		} else if push := mat.Norm(p.Bias.ColView(i%p.Bias.RawMatrix().Cols), 2); push > 0 {
			plant.Bias[i] = simulationNoise * random.NormFloat64() / push
		}
	}
	s.measure()
	s.start = s.latest()
	return s
}

// measure makes the next frame.
func (s *simulation) measure() {
	distance := floats.Norm(s.plant.Error, 2) / math.Sqrt(float64(len(s.plant.Error)))
	s.diverged = !(distance < divergence) || !s.plant.Measure(s.y, s.draw)
	if !s.diverged {
		s.distance.Store(math.Float64bits(distance))
		s.sequence++
		s.unread = true
	}
}

func (s *simulation) latest() float64 { return math.Float64frombits(s.distance.Load()) }

func (s *simulation) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	if !s.unread {
		if wait > 0 {
			sleepFor(wait, s.pinned)
		}
		return 0, peer{}, false
	}
	s.unread = false
	return len(dst.PutRequest(wire.Request{X: s.y}, s.plant.Sensors(), s.sequence)), peer{}, true
}

func (s *simulation) poll(dst *wire.Buffer) (int, peer, bool) { return s.receive(dst, 0) }

// send steps the plant.
func (s *simulation) send(frame []byte, _ peer) bool {
	var header wire.Header
	u, _ := s.reply.ParseReply(copy(s.reply.Bytes, frame), &header)
	// A frame is rejected, and has no inputs, only once every agent has left its sensors' range.
	s.diverged = s.diverged || !s.plant.Step(u, nil, s.draw)
	if !s.diverged {
		s.draw(s.noise)
		floats.AddScaled(s.plant.Error, simulationNoise, s.noise)
		law.AddToRows(s.plant.Error, s.drift)
		s.measure()
	}
	return true
}

func (s *simulation) Close() error {
	if s.diverged {
		return errors.New("the simulated plant diverged: the policy, within its limits, does not hold it")
	}
	return nil
}
