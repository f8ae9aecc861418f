package loop

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/law"
)

const (
	// simulationNoise is the standard deviation of each state's noise in a step. States start with 1.
	simulationNoise = 1e-3
	divergence      = 1e100
)

// A simulation is the policy's own plant in place of a peer: each reply moves it one step.
type simulation struct {
	drift, push    *law.Feedback // Ax + Āx̄ and Bu + B̄ū, from the setpoint
	x, next, force []float64
	xRef           []float64
	reply          *wire.Buffer
	random         *rand.Rand
	held           bool // the loop is within hold

	sequence         uint64
	unread, diverged bool
	start            float64
	distance         atomic.Uint64 // the bits of the latest root-mean-square distance from x_ref
}

func newSimulation(p *control.Policy, config *Config) *simulation {
	states, inputs, _ := p.Dims()
	size := config.Agents * states
	s := &simulation{
		drift: meanFieldProduct(p.Plant.A, p.Plant.ABar, p.XRef), push: meanFieldProduct(p.Plant.B1, p.Plant.B1Bar, p.URef),
		xRef: make([]float64, states),
		x:    make([]float64, size), next: make([]float64, size), force: make([]float64, size),
		reply: wire.NewBuffer(config.Agents * inputs), random: rand.New(rand.NewPCG(config.Seed, 2)),
		held: config.Dedicated,
	}
	copy(s.xRef, p.XRef)
	s.settle(1)
	s.start = s.latest()
	return s
}

// meanFieldProduct computes M(v − v̄) + (M + M̄)(v̄ − reference), which is a feedback law with its sign turned.
func meanFieldProduct(m, bar *mat.Dense, reference []float64) *law.Feedback {
	var own, common mat.Dense
	own.Scale(-1, m)
	common.CloneFrom(&own)
	if bar != nil {
		common.Sub(&own, bar)
	}
	return law.NewFeedback(&own, &common, reference, nil, nil, nil)
}

// settle makes next, with noise, the state's offset from the setpoint.
func (s *simulation) settle(noise float64) {
	for i := range s.next {
		s.next[i] += noise * s.random.NormFloat64()
		s.x[i] = s.xRef[i%len(s.xRef)] + s.next[i]
	}
	distance := floats.Norm(s.next, 2) / math.Sqrt(float64(len(s.next)))
	if s.diverged = !(distance < divergence); !s.diverged {
		s.distance.Store(math.Float64bits(distance))
		s.sequence++
		s.unread = true
	}
}

func (s *simulation) latest() float64 { return math.Float64frombits(s.distance.Load()) }

func (s *simulation) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	if !s.unread {
		if wait > 0 {
			nap(wait, s.held)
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
	s.diverged = s.diverged || len(u) == 0 || s.drift.StepAround(s.next, s.x, s.drift.Mean(s.x)) == law.NotFinite ||
		s.push.StepAround(s.force, u, s.push.Mean(u)) == law.NotFinite
	if !s.diverged {
		floats.Add(s.next, s.force)
		s.settle(simulationNoise)
	}
	return true
}

func (s *simulation) Close() error {
	if s.diverged {
		return errors.New("the simulated plant diverged: the policy, within its limits, does not hold it")
	}
	return nil
}
