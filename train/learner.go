package train

import (
	"cmp"
	"math"
	"sync"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/train/game"
)

// A learner trains one block on the model. Between calls, its evaluator holds
// the evaluation of its gains.
type learner struct {
	workspace
	progress
	*run
	index int
	block *game.Block
}

// A workspace is the part of a learner that depends on sizes alone.
type workspace struct {
	*game.Evaluator
	sizes       [3]int
	stepper     *stepper
	k, previous game.Gains
	inputBounds [2]eigenBound
	stateBound  eigenBound
}

// progress is where a learner stands.
type progress struct {
	admissible, responded bool
	eta, mapping          float64 // of the leader's last step
	best                  float64 // the least residual so far
	idle                  int     // iterations since then
	settled               bool    // more steps would change nothing
	failure               string  // why no more steps are possible
}

// learners keeps workspaces, which at small sizes cost more to make than to use.
var learners sync.Pool

func borrowLearner(r *run, index int) *learner {
	b := r.game.Blocks()[index]
	n, m1, m2 := b.Sizes()
	l, ok := learners.Get().(*learner)
	if ok && l.sizes == [3]int{n, m1, m2} {
		l.Use(b)
		l.Careful = false
		l.stepper.use(r, index)
	} else {
		l = &learner{workspace: workspace{
			game.NewEvaluator(b), [3]int{n, m1, m2}, newStepper(r, index), b.NewGains(), b.NewGains(),
			[2]eigenBound{newEigenBound(m1), newEigenBound(m2)}, newEigenBound(n),
		}}
	}
	l.run, l.index, l.block, l.progress = r, index, b, progress{best: math.Inf(1)}
	for p, k := range l.k {
		if k.Zero(); r.opts.Start != nil {
			k.Copy(r.gains[index][p])
		}
	}
	return l
}

func (l *learner) release() {
	l.run = nil
	learners.Put(l)
}

func (l *learner) tolerance() float64 { return cmp.Or(l.opts.Tolerance, defaultTolerance) }

func (l *learner) cost(w *fastmat.Matrix) float64 {
	if !l.admissible {
		return math.Inf(1)
	}
	return l.Cost(w)
}

// assess returns the residual, and settles the learner once that is within
// tolerance, or has stopped falling at round-off, or the projection holds it up.
func (l *learner) assess() float64 {
	if !l.admissible {
		return math.Inf(1)
	}
	residual := max(l.Residual(game.Player1), l.Residual(game.Player2))
	if l.idle++; residual < l.best {
		l.best, l.idle = residual, 0
	}
	// The residual of a first-order rule need not fall at every step.
	patience := 200
	if l.opts.Method == QuasiNewton {
		patience = 2
	}
	if l.idle >= patience/2 && residual < 1e-2 && !l.Careful {
		l.Careful, l.best = true, math.Inf(1) // round-off may be what holds it up
		return residual
	}
	l.settled = l.settled || residual <= l.tolerance() ||
		(residual <= game.CertifiedResidual && l.idle >= patience) ||
		(l.stepper.pinned && l.Residual(game.Player1) <= game.CertifiedResidual)
	return residual
}

// maxResponseSteps is far more than policy iteration needs, even from the edge
// of the admissible set, where it only halves its distance at each step.
const maxResponseSteps = 200

// respond brings p to its best response by policy iteration (Hewer, 1971), or
// takes limit steps towards it if that is not zero. From an admissible pair
// this fails only if there is no best response.
func (l *learner) respond(p game.Player, limit int) bool {
	l.Hold(p.Other(), l.k[p.Other()])
	l.admissible = l.Vary(p, l.k[p])
	return l.keepResponding(p, limit)
}

// keepResponding is respond for gains that have been evaluated, with p's opponent held.
func (l *learner) keepResponding(p game.Player, limit int) bool {
	l.responded = false
	last := math.Inf(1)
	// stalled reports a residual that round-off holds up, even with care.
	stalled := func() bool {
		previous := last
		last = l.Residual(p)
		if last >= previous && !l.Careful {
			l.Careful, last = true, math.Inf(1)
		}
		return last >= previous && last <= game.CertifiedResidual
	}
	for step := 0; l.admissible && step < maxResponseSteps; step++ {
		if _, definite := l.H(p); !definite || l.ctx.Err() != nil {
			break
		}
		if l.responded = l.Within(p, l.tolerance()) || (step == limit && limit > 0) || (step > 5 && stalled()); l.responded {
			break
		}
		l.Improve(l.k[p], p)
		l.admissible = l.Vary(p, l.k[p])
	}
	return l.responded
}

// advance takes one step of each mover. An automatic step is halved until it is acceptable.
func (l *learner) advance(movers []game.Player) {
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
func (l *learner) propose(movers []game.Player, shrink float64) (moved bool) {
	var sigma *fastmat.Matrix
	if l.needsCovariance() {
		sigma = l.Covariance(l.block.Excitation())
	}
	for _, p := range movers {
		curvature, reaction := l.curvature(p)
		eta := l.opts.Step
		if eta == 0 {
			// A player whose own problem is not convex waits for the other to make it so.
			if _, definite := l.H(p); !definite {
				continue
			}
			eta = shrink * l.safeStep(p, curvature, sigma)
		}
		ok := curvature != nil || l.opts.Method == Gradient || l.opts.Method == Natural
		mapping := 0.0
		if ok {
			mapping, ok = l.stepper.step(l.k[p], l.k[p], p, eta, slope{e: l.E(p), sigma: sigma, curvature: curvature})
		}
		if !ok {
			l.k.Copy(l.previous)
			l.failure = "the step is not defined: it overflows, or its curvature is singular or indefinite"
			return false
		}
		if moved = true; p == l.leader {
			l.eta, l.mapping = eta, mapping
		}
		if l.nested() {
			// The follower sets out from its response to first order.
			follower := p.Other()
			l.Improve(l.k[follower], follower)
			l.k[follower].MulAdd(l.k[follower], p.Sign(), reaction, l.stepper.change[p])
		}
	}
	if _, other := l.H(movers[0].Other()); !moved && (l.nested() || !other || l.lone) {
		l.failure = "a player's cost is not strictly convex in its own gain, so it has no safe step"
	}
	return moved
}

// curvature returns O and the opponent's reaction to p. A follower or lone
// player has H instead, and so has one whose opponent has no best move, unless
// a fixed step asks for the textbook's iteration. It is nil if O does not exist.
func (l *learner) curvature(p game.Player) (curvature, reaction *fastmat.Matrix) {
	h, _ := l.H(p)
	if l.lone || (l.opts.Scheme == Alternating && p != l.leader) {
		return h, nil
	}
	if _, definite := l.H(p.Other()); !definite && l.opts.Step == 0 {
		return h, nil
	}
	curvature, reaction, _ = l.O(p)
	return curvature, reaction
}

// safeStep is the largest step that cannot overshoot the quadratic model of the cost.
func (l *learner) safeStep(p game.Player, curvature, sigma *fastmat.Matrix) float64 {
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
	case l.opts.Project && l.history.last().Iteration == 0 && !l.stepper.projector.contains(l.k[game.Player2]):
		return math.Inf(-1) // a start outside the set must first get in
	}
	return l.leader.Sign() * l.Cost(l.block.Excitation())
}

// acceptable reports whether an automatic step has kept the merit that it had before.
func (l *learner) acceptable(before float64) bool {
	// A negative P means that player 2 is what stabilises the loop, at a price.
	// That is a low cost for player 1, but no way to the saddle point.
	if l.nested() && l.leader == game.Player1 && !l.Nonnegative() {
		return false
	}
	return math.IsInf(before, -1) || l.leader.Sign()*l.Cost(l.block.Excitation()) >= before-1e-10*math.Abs(before)
}
