package train

import (
	"cmp"
	"math"
	"sync"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
)

// A learner trains one block on the model. Between calls, its evaluator holds
// the evaluation of its gains.
type learner struct {
	workspace
	progress
	*run
	index int
	block *block.Block
}

// A workspace is the part of a learner that depends on sizes alone.
type workspace struct {
	*block.Evaluator
	sizes       [3]int
	stepper     *stepper
	k, previous block.Gains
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
	b := block.Of(r.game).Reduced()[index]
	n, m1, m2 := b.Sizes()
	l, ok := learners.Get().(*learner)
	if ok && l.sizes == [3]int{n, m1, m2} {
		l.Use(b)
		l.Careful = false
		l.stepper.use(r, index)
	} else {
		l = &learner{workspace: workspace{
			block.NewEvaluator(b), [3]int{n, m1, m2}, newStepper(r, index), b.NewGains(), b.NewGains(),
			[2]eigenBound{newEigenBound(m1), newEigenBound(m2)}, newEigenBound(n),
		}}
	}
	l.run, l.index, l.block, l.progress = r, index, b, progress{best: math.Inf(1)}
	for p, k := range l.k {
		if k.Zero(); r.opts.Start != nil {
			k.Copy(r.gains[index][p])
			b.DropFree(k)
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

// assess returns the residual, and settles the learner if more steps are of no use.
func (l *learner) assess() float64 {
	if !l.admissible {
		return math.Inf(1)
	}
	first, second := l.Residual(block.Player1), l.Residual(block.Player2)
	residual := max(first, second)
	if l.idle++; residual < l.best {
		l.best, l.idle = residual, 0
	}
	// The residual of a first-order rule need not fall at every step.
	patience := 200
	if l.opts.Method == QuasiNewton {
		patience = 2
	}
	switch {
	case residual <= l.tolerance():
		l.settled = true
	case l.stepper.pinned && first <= game.CertifiedResidual:
		l.settled = true // against the projection's boundary
	case min(first, second) <= l.tolerance() && (l.waits(block.Player1) || l.waits(block.Player2)):
		l.settled = true // one player waits for another that is done
	case l.idle >= patience/2 && residual < 1e-2 && !l.Careful:
		l.Careful, l.best = true, math.Inf(1) // round-off may be what holds it up
	case l.idle >= patience && residual <= game.CertifiedResidual:
		l.settled = true // at round-off
	}
	return residual
}

// maxResponseSteps is far more than policy iteration needs, even from the edge
// of the admissible set, where it only halves its distance at each step.
const maxResponseSteps = 200

// respond brings p to its best response by policy iteration (Hewer, 1971), or
// takes limit steps towards it if that is not zero. From an admissible pair
// this fails only if there is no best response.
func (l *learner) respond(p block.Player, limit int) bool {
	l.Hold(p.Other(), l.k[p.Other()])
	l.admissible = l.Vary(p, l.k[p])
	return l.keepResponding(p, limit)
}

// keepResponding is respond for gains that have been evaluated, with p's opponent held.
func (l *learner) keepResponding(p block.Player, limit int) bool {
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
