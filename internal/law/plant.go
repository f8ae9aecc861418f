package law

import (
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
	var k, l mat.Dense
	k.Scale(-1, t.M)
	l.CloneFrom(&k)
	if t.Bar != nil {
		l.Sub(&k, t.Bar)
	}
	return NewFeedback(&k, &l, t.Rest, nil, nil, nil)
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

// A Population is agents on a [Model]. It allocates only when it is made.
// The caller starts it, and adds the state's own noise, by writing to Error and Bias.
type Population struct {
	// Each has a row for each agent. Error is the state less its rest point, and Acting
	// is player 1's input as the plant felt it in the last step.
	Error, Bias, Acting []float64

	model                  Model
	plant                  *Plant
	sensors                *Feedback // nil is the identity
	sensorNoise, biasNoise *Noise
	restReading            []float64
	sent                   [][]float64 // a ring
	newest                 int
	next                   []float64
	values                 [][]float64
}

// NewPopulation returns so many agents at rest.
func NewPopulation(m Model, agents int) *Population {
	states, inputs := m.Input.M.Dims()
	p := &Population{
		Error: make([]float64, agents*states), next: make([]float64, agents*states), Acting: make([]float64, agents*inputs),
		model: m, sensorNoise: NewNoise(m.SensorCov), biasNoise: NewNoise(m.BiasCov), restReading: make([]float64, states),
		sent: make([][]float64, m.WholeDelay+2),
	}
	terms := []Term{{M: m.State.M, Bar: m.State.Bar}, m.Input}
	if m.Adversary.M != nil {
		terms = append(terms, m.Adversary)
	}
	if m.Bias.M != nil {
		terms, p.Bias = append(terms, m.Bias), make([]float64, agents*m.Bias.M.RawMatrix().Cols)
	}
	p.plant, p.values = NewPlant(agents, terms...), make([][]float64, 0, len(terms))
	copy(p.restReading, m.State.Rest)
	if m.C != nil {
		p.sensors = Term{M: m.C}.feedback()
		p.restReading = mat.Col(nil, 0, dense.Product(m.C, mat.NewVecDense(states, p.restReading)))
	}
	for i := range p.sent {
		p.sent[i] = make([]float64, agents*inputs)
	}
	p.Reset()
	return p
}

// Reset puts every agent at rest, with no bias, and with the input at rest on its way.
func (p *Population) Reset() {
	clear(p.Error)
	clear(p.Bias)
	for _, u := range p.sent {
		clear(u)
		AddToRows(u, p.model.Input.Rest)
	}
}

// Sensors is the length of one agent's reading.
func (p *Population) Sensors() int { return len(p.restReading) }

// Sent returns the inputs that were given to Step some steps ago, from 1 to WholeDelay + 2.
func (p *Population) Sent(age int) []float64 { return p.sent[(p.newest+age-1)%len(p.sent)] }

// Measure sets a row of y for each agent. It reports false if a reading overflows.
func (p *Population) Measure(y []float64, draw Variates) bool {
	if p.sensors == nil {
		copy(y, p.Error)
	} else if p.sensors.StepAround(y, p.Error, p.sensors.Mean(p.Error)) != Free {
		return false
	}
	AddToRows(y, p.restReading)
	p.sensorNoise.Add(y, draw)
	return true
}

// Step sends u1, and moves the agents and their biases on by a step. u2 is ignored without
// an adversary. It reports false, and leaves Error alone, if a term overflows or u1 has the wrong length.
func (p *Population) Step(u1, u2 []float64, draw Variates) bool {
	if len(u1) != len(p.Acting) {
		return false
	}
	m := &p.model
	p.newest = (p.newest + len(p.sent) - 1) % len(p.sent)
	copy(p.Sent(1), u1)
	floats.ScaleTo(p.Acting, 1-m.Fraction, p.Sent(m.WholeDelay+1))
	if m.Fraction > 0 {
		floats.AddScaled(p.Acting, m.Fraction, p.Sent(m.WholeDelay+2))
	}
	values := append(p.values, p.Error, p.Acting)
	if m.Adversary.M != nil {
		values = append(values, u2)
	}
	if m.Bias.M != nil {
		values = append(values, p.Bias)
	}
	if !p.plant.Step(p.next, values...) {
		return false
	}
	copy(p.Error, p.next)
	p.biasNoise.Add(p.Bias, draw)
	return true
}
