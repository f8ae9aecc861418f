package law

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Term is M(v − Rest) + Bar(v̄ − Rest), where v is an agent's state or one
// player's input, and v̄ its mean. A nil Bar or Rest is zero.
type Term struct {
	M, Bar *mat.Dense
	Rest   []float64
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
		// A term is the feedback law with K = −M and L = −(M + Bar).
		var k, l mat.Dense
		k.Scale(-1, term.M)
		l.CloneFrom(&k)
		if term.Bar != nil {
			l.Sub(&k, term.Bar)
		}
		p.terms = append(p.terms, NewFeedback(&k, &l, term.Rest, nil, nil, nil))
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
