package law

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// A Term is M(v − Rest) + Bar(v̄ − Rest), where v is an agent's state or one
// player's input, and v̄ its mean. A nil Bar or Rest is zero.
type Term struct {
	M, Bar *mat.Dense
	Rest   []float64
}

// feedback returns the term as the law with K = −M and L = −(M + Bar).
func (t Term) feedback() *Feedback {
	k := dense.Scaled(-1, t.M)
	l := k
	if t.Bar != nil {
		l = dense.Plus(k, -1, t.Bar)
	}
	return NewFeedback(k, l, t.Rest, nil, nil, nil)
}

// A Plant steps a population's dynamics, which are a sum of terms.
type Plant struct {
	terms   []*Feedback
	product []float64
}

// NewPlant returns the dynamics of so many agents.
func NewPlant(agents int, terms ...Term) *Plant {
	states, _ := terms[0].M.Dims()
	p := &Plant{product: make([]float64, agents*states)}
	for _, term := range terms {
		p.terms = append(p.terms, term.feedback())
	}
	return p
}

// Step sets next to the sum of the terms, given each term's v with a row for each agent.
// It reports false if a term is not finite, or a slice has the wrong length.
func (p *Plant) Step(next []float64, values ...[]float64) bool {
	clear(next)
	for i, term := range p.terms {
		if len(values[i]) == 0 || term.StepAround(p.product, values[i], term.Mean(values[i])) != Free {
			return false
		}
		floats.Add(next, p.product)
	}
	return true
}

// A Model is a plant as a controller meets it: with sensors, a load and a delay.
type Model struct {
	// Input is player 1's. Adversary and Bias have a nil M where there is none.
	State, Input, Adversary, Bias Term
	// An agent measures y = Cx + noise. A nil C is the identity, and a nil covariance is zero.
	C, SensorCov *mat.Dense
	BiasCov      *mat.Dense // of each agent's bias's change in a step
	// An input acts WholeDelay steps after it is sent, once the one before it has acted for Fraction of the step.
	WholeDelay int
	Fraction   float64
}

// Sensors measure a population's states.
type Sensors struct {
	c           *Feedback // nil is the identity
	noise       *Noise
	restReading []float64
}

// NewSensors returns a model's.
func NewSensors(m Model) *Sensors {
	states, _ := m.State.M.Dims()
	s := &Sensors{noise: NewNoise(m.SensorCov), restReading: make([]float64, states)}
	copy(s.restReading, m.State.Rest)
	if m.C != nil {
		s.c = Term{M: m.C}.feedback()
		s.restReading = mat.Col(nil, 0, dense.Product(m.C, mat.NewVecDense(states, s.restReading)))
	}
	return s
}

// Len is the length of one agent's reading.
func (s *Sensors) Len() int { return len(s.restReading) }

// Measure sets a row of y for each row of errors, which are states less their rest point.
// If a reading overflows it reports false, and all are NaN.
func (s *Sensors) Measure(y, errors []float64, draw Variates) bool {
	if s.c == nil {
		copy(y, errors)
	} else if s.c.StepAround(y, errors, s.c.Mean(errors)) != Free {
		floats.AddConst(math.NaN(), y)
		return false
	}
	AddToRows(y, s.restReading)
	s.noise.Add(y, draw)
	return true
}

// A DelayLine holds the inputs that are on their way to a population.
type DelayLine struct {
	// Acting is the input as the plant feels it in the step of the last Send.
	Acting []float64

	rest     []float64
	fraction float64
	sent     [][]float64 // a ring
	newest   int
}

// NewDelayLine returns a model's, for so many agents.
func NewDelayLine(m Model, agents int) *DelayLine {
	_, inputs := m.Input.M.Dims()
	d := &DelayLine{Acting: make([]float64, agents*inputs), rest: m.Input.Rest, fraction: m.Fraction, sent: make([][]float64, m.WholeDelay+2)}
	for i := range d.sent {
		d.sent[i] = make([]float64, agents*inputs)
	}
	d.Reset()
	return d
}

// Reset fills the line with the input at rest.
func (d *DelayLine) Reset() {
	for _, u := range d.sent {
		clear(u)
		AddToRows(u, d.rest)
	}
}

// Send takes a step's inputs, and sets Acting.
func (d *DelayLine) Send(u []float64) {
	d.newest = (d.newest + 1) % len(d.sent)
	copy(d.sent[d.newest], u)
	floats.ScaleTo(d.Acting, 1-d.fraction, d.sent[(d.newest+2)%len(d.sent)])
	if d.fraction > 0 {
		floats.AddScaled(d.Acting, d.fraction, d.Last())
	}
}

// Last returns the input that was acting as the step of the last Send began.
func (d *DelayLine) Last() []float64 { return d.sent[(d.newest+1)%len(d.sent)] }

// A Population is agents on a [Model]. It allocates only when it is made.
// The caller starts it, and adds the state's own noise, by writing to Error and Bias.
type Population struct {
	// Each has a row for each agent. Error is the state less its rest point.
	Error, Bias []float64

	plant     *Plant
	sensors   *Sensors
	line      *DelayLine
	biasNoise *Noise
	opposed   bool // there is an adversary
	next      []float64
	values    [][]float64
}

// NewPopulation returns so many agents at rest.
func NewPopulation(m Model, agents int) *Population {
	states, _ := m.State.M.Dims()
	p := &Population{
		Error: make([]float64, agents*states), next: make([]float64, agents*states),
		sensors: NewSensors(m), line: NewDelayLine(m, agents), biasNoise: NewNoise(m.BiasCov), opposed: m.Adversary.M != nil,
	}
	terms := []Term{{M: m.State.M, Bar: m.State.Bar}, m.Input}
	if p.opposed {
		terms = append(terms, m.Adversary)
	}
	if m.Bias.M != nil {
		terms, p.Bias = append(terms, m.Bias), make([]float64, agents*m.Bias.M.RawMatrix().Cols)
	}
	p.plant, p.values = NewPlant(agents, terms...), make([][]float64, 0, len(terms))
	return p
}

// Reset puts every agent at rest, with no bias, and with the input at rest on its way.
func (p *Population) Reset() {
	clear(p.Error)
	clear(p.Bias)
	p.line.Reset()
}

// Sensors is the length of one agent's reading.
func (p *Population) Sensors() int { return p.sensors.Len() }

// Measure is [Sensors.Measure] of the present states.
func (p *Population) Measure(y []float64, draw Variates) bool {
	return p.sensors.Measure(y, p.Error, draw)
}

// Step sends u1, and moves the agents and their biases on by a step. u2 is ignored without
// an adversary. It reports false, and leaves Error alone, if a term overflows or u1 has the wrong length.
func (p *Population) Step(u1, u2 []float64, draw Variates) bool {
	if len(u1) != len(p.line.Acting) {
		return false
	}
	p.line.Send(u1)
	values := append(p.values, p.Error, p.line.Acting)
	if p.opposed {
		values = append(values, u2)
	}
	if p.Bias != nil {
		values = append(values, p.Bias)
	}
	if !p.plant.Step(p.next, values...) {
		return false
	}
	copy(p.Error, p.next)
	p.biasNoise.Add(p.Bias, draw)
	return true
}
