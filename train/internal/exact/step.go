package exact

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/internal/step"
)

const (
	// Shares of the safe step.
	shortestStep = 1e-12 // a shorter one changes the gains by round-off
	suspectStep  = 1e-3  // so short a step may fail by round-off alone
	// costRoundOff is the relative loss that an acceptable step may seem to make.
	costRoundOff = 1e-10
)

// advance takes one step of each mover. An automatic step is halved until it is acceptable.
func (l *blockLearner) advance(movers []block.Player) {
	l.previous.Copy(l.k)
	for shrink := 1.0; shrink > shortestStep && l.Ctx.Err() == nil; shrink /= 2 {
		before := l.merit()
		if !l.propose(movers, shrink) {
			return
		}
		if l.Opts.Step != 0 {
			l.acceptFixedStep()
			return
		}
		if l.evaluateProposal() && l.acceptable(before) {
			return
		}
		l.k.Copy(l.previous)
		l.Careful = l.Careful || shrink < suspectStep
		l.admissible, l.responded = l.Evaluate(l.k), true
	}
	l.failure = "no step, however short, makes progress"
}

// propose steps the gains, and reports whether any has moved. It reads the
// evaluation of the previous gains throughout.
func (l *blockLearner) propose(movers []block.Player, shrink float64) (moved bool) {
	var sigma *fastmat.Matrix
	if needsCovariance(l.Run) {
		sigma = l.Covariance(l.block.Excitation())
	}
	for _, p := range movers {
		if l.waits(p) {
			continue
		}
		moved = l.move(p, shrink, sigma)
		if !moved {
			l.k.Copy(l.previous)
			l.failure = "the step is not defined: it overflows, or its curvature is singular or indefinite"
			return false
		}
	}
	if !moved && (l.OnePlayer || l.HasFollower() || l.waits(movers[0].Other())) {
		l.failure = "no safe step is left, as H1 or H2 is not positive definite"
	}
	return moved
}

// waits reports that p has no safe step until its opponent makes its H positive definite.
func (l *blockLearner) waits(p block.Player) bool {
	_, definite := l.H(p)
	return !definite && l.Opts.Step == 0
}

// move steps p's gain, and reports whether the rule has a step.
func (l *blockLearner) move(p block.Player, shrink float64, sigma *fastmat.Matrix) bool {
	if l.Opts.Method == step.QuasiNewton && l.HasFollower() && shrink == 1 {
		length, ok := l.Lead(p)
		if ok {
			l.eta, l.mapping = step.NewtonStep, length/step.NewtonStep
			return true
		}
		l.k.Copy(l.previous)
	}
	curvature, reaction := l.curvature(p)
	if curvature == nil && l.Opts.Method != step.Gradient && l.Opts.Method != step.Natural {
		return false
	}
	eta := l.Opts.Step
	if eta == 0 {
		eta = shrink * l.stepper.SafeStep(p, curvature, sigma)
	}
	mapping, ok := l.stepper.Step(l.k[p], l.k[p], p, eta, step.Slope{E: l.E(p), Sigma: sigma, Curvature: curvature})
	if ok && p == l.Opts.Leader {
		l.eta, l.mapping = eta, mapping
	}
	if ok && l.HasFollower() {
		// The follower sets out from its response to first order.
		follower := p.Other()
		l.Improve(l.k[follower], follower)
		l.k[follower].MulAdd(l.k[follower], follower.Sign(), reaction, l.stepper.Change[p])
	}
	return ok
}

// curvature returns O and the opponent's reaction to p. A follower or lone
// player has H instead, and so has one whose opponent waits. It is nil if O does not exist.
func (l *blockLearner) curvature(p block.Player) (curvature, reaction *fastmat.Matrix) {
	if l.OnePlayer || (l.Opts.Scheme == step.Alternating && p != l.Opts.Leader) || l.waits(p.Other()) {
		curvature, _ = l.H(p)
		return curvature, nil
	}
	curvature, reaction, _ = l.O(p)
	return curvature, reaction
}

// evaluateProposal evaluates proposed gains, after the follower's response if nested.
func (l *blockLearner) evaluateProposal() bool {
	if !l.HasFollower() {
		l.admissible = l.Evaluate(l.k)
		return l.admissible
	}
	follower := l.Opts.Leader.Other()
	if l.respondAfter(l.Gap(l.Opts.Leader), follower, l.Opts.InnerSteps) {
		return true
	}
	l.estimates = false
	l.k[follower].Copy(l.previous[follower])
	return l.respond(follower, l.Opts.InnerSteps)
}

// acceptFixedStep accepts a step of fixed size, wherever it leads.
func (l *blockLearner) acceptFixedStep() {
	if l.evaluateProposal() {
		return
	}
	l.failure = "the gains diverged: the step left the admissible set; take a shorter one, or leave it automatic"
	if !l.HasFollower() {
		return
	}
	follower := l.Opts.Leader.Other()
	if !l.admissible && l.stabilise(follower) && l.respond(follower, l.Opts.InnerSteps) {
		l.failure = ""
		return
	}
	l.failure = "the gains diverged: the step went where the follower has no best response; take a shorter one, or leave it automatic"
	l.k[follower].Copy(l.previous[follower])
	l.admissible, l.responded = l.Evaluate(l.k), true
}

// merit is the cost as the leader would raise it, or −Inf where a step need not do so.
func (l *blockLearner) merit() float64 {
	switch {
	case !l.HasFollower() && !l.OnePlayer, l.Opts.InnerSteps != 0:
		return math.Inf(-1) // without a best response the cost goes either way
	case l.Opts.Method == step.QuasiNewton:
		return math.Inf(-1) // its steps are monotone already
	case l.Opts.Project && l.Iteration == 0 && !l.stepper.Projector.Contains(l.k[block.Player2]):
		return math.Inf(-1) // a start outside the set must first get in
	}
	return l.Opts.Leader.Sign() * l.Cost(l.block.Excitation())
}

// acceptable reports whether an automatic step has kept the merit that it had before.
func (l *blockLearner) acceptable(before float64) bool {
	// A negative P means that player 2 is what stabilises the loop, at a price.
	// That is a low cost for player 1, but no way to the saddle point.
	if l.HasFollower() && l.Opts.Leader == block.Player1 && !l.Nonnegative() {
		return false
	}
	return math.IsInf(before, -1) || l.Opts.Leader.Sign()*l.Cost(l.block.Excitation()) >= before-costRoundOff*math.Abs(before)
}
