package train

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
)

// advance takes one step of each mover. An automatic step is halved until it is acceptable.
func (l *learner) advance(movers []block.Player) {
	l.previous.Copy(l.k)
	for shrink := 1.0; shrink > 1e-12 && l.ctx.Err() == nil; shrink /= 2 {
		before := l.merit()
		if !l.propose(movers, shrink) {
			return
		}
		if l.opts.Step != 0 {
			l.land()
			return
		}
		if l.follow() && l.acceptable(before) {
			return
		}
		l.k.Copy(l.previous)
		l.Careful = l.Careful || shrink < 1e-3 // so short a step may fail by round-off alone
		l.admissible, l.responded = l.Evaluate(l.k), true
	}
	l.failure = "no step, however short, makes progress"
}

// propose steps the gains, and reports whether any has moved. It reads the
// evaluation of the previous gains throughout.
func (l *learner) propose(movers []block.Player, shrink float64) (moved bool) {
	var sigma *fastmat.Matrix
	if l.needsCovariance() {
		sigma = l.Covariance(l.block.Excitation())
	}
	for _, p := range movers {
		if l.waits(p) {
			continue
		}
		if moved = l.move(p, shrink, sigma); !moved {
			l.k.Copy(l.previous)
			l.failure = "the step is not defined: it overflows, or its curvature is singular or indefinite"
			return false
		}
	}
	if !moved && (l.lone || l.nested() || l.waits(movers[0].Other())) {
		l.failure = "no safe step is left, as H1 or H2 is not positive definite"
	}
	return moved
}

// waits reports that p has no safe step until its opponent makes its H positive definite.
func (l *learner) waits(p block.Player) bool {
	_, definite := l.H(p)
	return !definite && l.opts.Step == 0
}

// move steps p's gain, and reports whether the rule has a step.
func (l *learner) move(p block.Player, shrink float64, sigma *fastmat.Matrix) bool {
	curvature, reaction := l.curvature(p)
	if curvature == nil && l.opts.Method != Gradient && l.opts.Method != Natural {
		return false
	}
	eta := l.opts.Step
	if eta == 0 {
		eta = shrink * l.safeStep(p, curvature, sigma)
	}
	mapping, ok := l.stepper.step(l.k[p], l.k[p], p, eta, slope{e: l.E(p), sigma: sigma, curvature: curvature})
	if ok && p == l.leader {
		l.eta, l.mapping = eta, mapping
	}
	if ok && l.nested() {
		// The follower sets out from its response to first order.
		follower := p.Other()
		l.Improve(l.k[follower], follower)
		l.k[follower].MulAdd(l.k[follower], follower.Sign(), reaction, l.stepper.change[p])
	}
	return ok
}

// curvature returns O and the opponent's reaction to p. A follower or lone
// player has H instead, and so has one whose opponent waits. It is nil if O does not exist.
func (l *learner) curvature(p block.Player) (curvature, reaction *fastmat.Matrix) {
	if l.lone || (l.opts.Scheme == Alternating && p != l.leader) || l.waits(p.Other()) {
		curvature, _ = l.H(p)
		return curvature, nil
	}
	curvature, reaction, _ = l.O(p)
	return curvature, reaction
}

// safeStep is the largest step that cannot overshoot the quadratic model of the cost.
func (l *learner) safeStep(p block.Player, curvature, sigma *fastmat.Matrix) float64 {
	switch l.opts.Method {
	case Gradient:
		return 1 / (2 * l.inputBounds[p].largest(curvature) * l.stateBound.largest(sigma))
	case Natural:
		return 1 / (2 * l.inputBounds[p].largest(curvature))
	}
	return newtonStep
}

// follow evaluates proposed gains, after the follower's response if nested.
func (l *learner) follow() bool {
	if !l.nested() {
		l.admissible = l.Evaluate(l.k)
		return l.admissible
	}
	follower := l.leader.Other()
	if l.respond(follower, l.opts.InnerSteps) {
		return true
	}
	l.k[follower].Copy(l.previous[follower])
	return l.respond(follower, l.opts.InnerSteps)
}

// land accepts a fixed step, wherever it leads.
func (l *learner) land() {
	if l.follow() {
		return
	}
	l.failure = "the gains diverged: the step left the admissible set; take a shorter one, or leave it automatic"
	if !l.nested() {
		return
	}
	follower := l.leader.Other()
	if !l.admissible && l.stabilise(follower) && l.respond(follower, l.opts.InnerSteps) {
		l.failure = ""
		return
	}
	l.failure = "the gains diverged: the step went where the follower has no best response; take a shorter one, or leave it automatic"
	l.k[follower].Copy(l.previous[follower])
	l.admissible, l.responded = l.Evaluate(l.k), true
}

// merit is the cost as the leader would raise it, or −Inf where a step need not do so.
func (l *learner) merit() float64 {
	switch {
	case !l.nested() && !l.lone, l.opts.InnerSteps != 0:
		return math.Inf(-1) // without a best response the cost goes either way
	case l.opts.Method == QuasiNewton:
		return math.Inf(-1) // its steps are monotone already
	case l.opts.Project && l.history.last().Iteration == 0 && !l.stepper.projector.contains(l.k[block.Player2]):
		return math.Inf(-1) // a start outside the set must first get in
	}
	return l.leader.Sign() * l.Cost(l.block.Excitation())
}

// acceptable reports whether an automatic step has kept the merit that it had before.
func (l *learner) acceptable(before float64) bool {
	// A negative P means that player 2 is what stabilises the loop, at a price.
	// That is a low cost for player 1, but no way to the saddle point.
	if l.nested() && l.leader == block.Player1 && !l.Nonnegative() {
		return false
	}
	return math.IsInf(before, -1) || l.leader.Sign()*l.Cost(l.block.Excitation()) >= before-1e-10*math.Abs(before)
}
