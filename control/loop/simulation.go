package loop

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/law"
)

const (
	// simulationNoise is the standard deviation of each state's noise in a step. States start with 1.
	simulationNoise = 1e-3
	// divergence is a distance from the setpoint that no plant returns from, and whose square still fits.
	divergence = 1e100
)

// A simulation is the policy's own plant in place of a peer: each reply moves it one step.
type simulation struct {
	plant   *law.Plant
	x, next []float64
	xRef    []float64
	reply   *wire.Buffer
	random  *rand.Rand
	pinned  bool // the loop runs pinned

	sequence         uint64
	unread, diverged bool
	start            float64
	distance         atomic.Uint64 // the bits of the latest root-mean-square distance from x_ref
}

func newSimulation(p *control.Policy, config *Config) *simulation {
	states, inputs, _ := p.Dims()
	size := config.Agents * states
	s := &simulation{
		plant: law.NewPlant(config.Agents, law.Term{M: p.Plant.A, Bar: p.Plant.ABar, Rest: p.XRef}, law.Term{M: p.Plant.B1, Bar: p.Plant.B1Bar, Rest: p.URef}),
		xRef:  make([]float64, states),
		x:     make([]float64, size), next: make([]float64, size),
		reply: wire.NewBuffer(config.Agents * inputs), random: rand.New(rand.NewPCG(config.Seed, 2)),
		pinned: config.Dedicated,
	}
	copy(s.xRef, p.XRef)
	s.disturb(1)
	s.start = s.latest()
	return s
}

// disturb adds noise to next, and sets x to x_ref + next.
func (s *simulation) disturb(noise float64) {
	for i := range s.next {
		s.next[i] += noise * s.random.NormFloat64()
		s.x[i] = s.xRef[i%len(s.xRef)] + s.next[i]
	}
	distance := floats.Norm(s.next, 2) / math.Sqrt(float64(len(s.next)))
	s.diverged = !(distance < divergence)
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
	return len(dst.PutRequest(wire.Request{X: s.x}, len(s.xRef), s.sequence)), peer{}, true
}

func (s *simulation) poll(dst *wire.Buffer) (int, peer, bool) { return s.receive(dst, 0) }

// send steps the plant.
func (s *simulation) send(frame []byte, _ peer) bool {
	var header wire.Header
	u, _ := s.reply.ParseReply(copy(s.reply.Bytes, frame), &header)
	// Only an overflow gets the simulation's frames rejected.
	s.diverged = s.diverged || !s.plant.Step(s.next, s.x, u)
	if !s.diverged {
		s.disturb(simulationNoise)
	}
	return true
}

func (s *simulation) Close() error {
	if s.diverged {
		return errors.New("the simulated plant diverged: the policy, within its limits, does not hold it")
	}
	return nil
}
