package identify

import (
	"gonum.org/v1/gonum/floats"
)

// lagRates define a cascade that sums up the past, sₖ′ = sₖ + rateₖ(sₖ₋₁ − sₖ).
// Two stages are plain lags. The slower ones reach back some thirty steps, as
// long delays need, and as it takes to average out the sensors of a slow plant.
var lagRates = [...]float64{1, 1, 1. / 2, 1. / 6, 1. / 24}

// maxLagAgents bounds the agents whose past is kept. The others still count,
// since the fit that these rows put to the test is that of all agents.
const maxLagAgents = 256

// advanceLags moves the stages s₁, s₂, … of past, which starts with s₀, one step on.
func advanceLags(past []float64, width int) {
	for e := len(past) - 1; e >= width; e-- {
		past[e] += lagRates[e/width-1] * (past[e-width] - past[e])
	}
}

// lagRegressors writes (s₀, s₁ − s₀, s₂ − s₁, …). Differences keep the digits of a slow plant.
func lagRegressors(dst, past []float64, width int) {
	copy(dst, past[:width])
	floats.SubTo(dst[width:len(past)], past[width:], past[:len(past)-width])
}

// lagRegression is a block's regression with earlier steps as further
// regressors. They explain nothing if x′ depends on x and u alone.
type lagRegression struct {
	states, width int // width is that of (x, u)
	intercept     bool
	agents        []agentPast
	// within has the transitions that follow another. across has those that
	// follow a gap, with one lag: under a fixed rate a gap may be just a tick
	// without a new state, and most transitions may follow one.
	within, across *regression
	row, zero      []float64
}

type agentPast struct {
	stages           []float64 // s₀, s₁, …
	follows, bridged bool      // the last step was a transition; or it came before a gap
}

func newLagRegression(states, inputs int, intercept bool) *lagRegression {
	width := states + inputs
	longest := width*(1+len(lagRates)) + states
	return &lagRegression{
		states: states, width: width, intercept: intercept,
		within: newRegression(states, inputs+width*len(lagRates), intercept), across: newRegression(states, inputs+width, intercept),
		row: make([]float64, longest), zero: make([]float64, longest),
	}
}

// load sets an agent's s₀, and returns its past, or nil if that is not kept.
func (l *lagRegression) load(agent int, values, origin []float64) *agentPast {
	if agent >= maxLagAgents {
		return nil
	}
	if agent == len(l.agents) {
		l.agents = append(l.agents, agentPast{stages: make([]float64, l.width*(1+len(lagRates)))})
	}
	past := &l.agents[agent]
	floats.SubTo(past.stages[:l.width], values[:l.width], origin[:l.width])
	return past
}

// add takes an agent's transition, the row values − origin.
func (l *lagRegression) add(agent int, values, origin []float64) {
	past := l.load(agent, values, origin)
	if past == nil {
		return
	}
	into := l.within
	if past.bridged {
		into = l.across
	}
	if past.follows || past.bridged {
		row := l.row[:into.regressors+l.states]
		lagRegressors(row, past.stages[:into.regressors], l.width)
		floats.SubTo(row[into.regressors:], values[l.width:], origin[l.width:])
		into.add(row, l.zero[:len(row)])
	}
	if past.follows {
		advanceLags(past.stages, l.width)
	} else {
		past.settle(l.width)
	}
	past.follows, past.bridged = true, false
}

// settle makes the past as if s₀ had always held.
func (p *agentPast) settle(width int) {
	for e := width; e < len(p.stages); e++ {
		p.stages[e] = p.stages[e-width]
	}
}

// forget marks a gap.
func (l *lagRegression) forget() {
	for i := range l.agents {
		l.agents[i].follows, l.agents[i].bridged = false, false
	}
}

// bridge takes an agent's last step before a gap.
func (l *lagRegression) bridge(agent int, values, origin []float64) {
	if past := l.load(agent, values, origin); past != nil {
		past.settle(l.width)
		past.bridged = true
	}
}

// rivals returns the fits with lags that suit the data better than fit does.
func (l *lagRegression) rivals(fit *estimate, share float64) (found []*rival) {
	for _, rows := range []*regression{l.within, l.across} {
		rows.flush()
		plain := newRefit(fit, rows.gram.Dense(), l.intercept, share)
		last := plain.clone()
		last.include(0, l.width)
		// These rows leave out the first of a run, and some agents.
		var best *rival
		if last.improves(plain, rivalChance) {
			best = last.rival(0, causeOutliers)
		}
		statesOnly, inputsOnly := last.clone(), last.clone()
		for stage := 1; stage < rows.regressors/l.width; stage++ {
			next := last.clone()
			next.include(stage*l.width, (stage+1)*l.width)
			statesOnly.include(stage*l.width, stage*l.width+l.states)
			inputsOnly.include(stage*l.width+l.states, (stage+1)*l.width)
			if next.improves(last, stageChance) && next.improves(plain, rivalChance) {
				best = next.rival(stage, causeNoise)
				if inputsOnly.information(statesOnly) > 0 {
					best.cause = causeDelay
				}
			}
			last = next
		}
		if best != nil {
			found = append(found, best)
		}
	}
	return found
}
