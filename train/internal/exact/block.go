package exact

import (
	"fmt"
	"math"
	"sync"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

// A blockLearner trains one block on the model. Between calls, its evaluator holds
// the evaluation of its gains.
type blockLearner struct {
	workspace
	progress
	*step.Run
	*reference
	tolerance float64
	block     *block.Block
}

// A workspace is the part of a learner that depends on sizes alone.
type workspace struct {
	*block.Evaluator
	sizes       [3]int
	stepper     *step.Stepper
	k, previous block.Gains
}

// progress is where a learner stands.
type progress struct {
	admissible, responded bool
	estimates             bool    // gains that are far from a response are evaluated roughly
	eta, mapping          float64 // of the leader's last step
	best                  float64 // the least residual so far
	sinceBest             int     // iterations since then
	settled               bool    // more steps would change nothing
	failure               string  // why no more steps are possible
}

// learners keeps workspaces, which at small sizes cost more to make than to use.
var learners sync.Pool

func borrowLearner(r *step.Run, index int, solved *reference, tolerance float64) *blockLearner {
	b := r.Pair.Reduced()[index]
	n, m1, m2 := b.Sizes()
	l, ok := learners.Get().(*blockLearner)
	if ok && l.sizes == [3]int{n, m1, m2} {
		l.Use(b)
		l.Careful = false
		l.stepper.Use(r, index)
	} else {
		l = &blockLearner{workspace: workspace{
			block.NewEvaluator(b), [3]int{n, m1, m2}, step.NewStepper(r, index), b.NewGains(), b.NewGains(),
		}}
	}
	l.Run, l.reference, l.tolerance, l.block, l.progress = r, solved, tolerance, b, progress{}
	l.best = math.Inf(1)
	l.estimates = r.HasFollower() && r.Opts.Leader == block.Player2 && r.Opts.Method == step.QuasiNewton &&
		r.Opts.Start == nil && r.Opts.InnerSteps == 0 && r.Opts.Step == 0 && !b.Degenerate()
	for p, k := range l.k {
		k.Zero()
		if r.Opts.Start != nil {
			k.Copy(r.Gains[index][p])
			b.DropFree(k)
		}
	}
	return l
}

func (l *blockLearner) release() {
	l.Run, l.reference = nil, nil
	learners.Put(l)
}

func (l *blockLearner) cost(w *fastmat.Matrix) float64 {
	if !l.admissible {
		return math.Inf(1)
	}
	return l.Cost(w)
}

const (
	// Iterations without a lower residual, after which round-off is to blame.
	newtonPatience     = 2
	firstOrderPatience = 200 // its residual need not fall at every step
	// refineBelow is the residual above which round-off is not suspected of a stall.
	refineBelow = 1e-2
	// usualResponseSteps is what quadratic convergence takes, so no stall is sought sooner.
	usualResponseSteps = 5
)

// assess returns the residual, and settles the learner if more steps are of no use.
func (l *blockLearner) assess() float64 {
	if !l.admissible {
		return math.Inf(1)
	}
	first, second := l.Gap(block.Player1), l.Gap(block.Player2)
	residual := math.Sqrt(max(first, second))
	l.sinceBest++
	if residual < l.best {
		l.best, l.sinceBest = residual, 0
	}
	patience := firstOrderPatience
	if l.Opts.Method == step.QuasiNewton {
		patience = newtonPatience
	}
	switch {
	case residual <= l.tolerance:
		l.settled = true
	case l.stepper.AtBoundary && first <= game.CertifiedResidual*game.CertifiedResidual:
		l.settled = true // against the projection's boundary
	case math.IsInf(residual, 1) && min(first, second) <= l.tolerance*l.tolerance && (l.waits(block.Player1) || l.waits(block.Player2)):
		l.settled = true // one player waits for another that is done
	case l.sinceBest >= patience/2 && residual < refineBelow && !l.Careful:
		l.Careful, l.best = true, math.Inf(1) // round-off may be what holds it up
	case l.sinceBest >= patience && residual <= game.CertifiedResidual:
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
func (l *blockLearner) respond(p block.Player, limit int) bool { return l.respondAfter(0, p, limit) }

// respondAfter is respond for gains that a Newton step has just brought from a gap, if that is not zero.
func (l *blockLearner) respondAfter(gap float64, p block.Player, limit int) bool {
	l.Hold(p.Other(), l.k[p.Other()])
	l.admissible = l.Estimate(p, l.k[p], l.toleranceAfter(gap))
	return l.keepResponding(p, limit)
}

// toleranceAfter returns how roughly to evaluate gains that a Newton step has brought from a gap.
// That step leaves a residual of about half the gap, and the next of about an eighth of its square.
// An error in P that is well below this costs no further step.
func (l *blockLearner) toleranceAfter(gap float64) float64 {
	const share, roughest = 0.5, 0.3
	switch {
	case !l.estimates || l.Careful:
		return 0
	case gap < roughest/share:
		return share * gap
	}
	return roughest
}

// keepResponding is respond for gains that have been evaluated, with p's opponent held.
func (l *blockLearner) keepResponding(p block.Player, limit int) bool {
	l.responded = false
	last := math.Inf(1)
	for steps := 0; l.admissible && steps < maxResponseSteps; steps++ {
		gap := l.Gap(p)
		if gap > math.MaxFloat64 || l.Ctx.Err() != nil { // H is not positive definite
			break
		}
		near, exact := 4*gap <= l.tolerance, l.Roughness() == 0 // the next step squares the residual
		l.responded = (exact && gap <= l.tolerance*l.tolerance) || (steps == limit && limit > 0) ||
			(steps > usualResponseSteps && exact && l.stalled(l.Residual(p), &last))
		if l.responded {
			break
		}
		if !near || 4*l.Roughness() > l.tolerance || !l.mayConclude(p) {
			l.admissible = l.Step(p, l.toleranceAfter(gap))
			continue
		}
		l.Conclude(p)
		l.responded = l.leaderHasStep()
		if l.responded {
			break
		}
		l.admissible = l.Vary(p, l.k[p])
	}
	return l.responded
}

// stalled reports a residual that round-off holds up, even in refined evaluations. It keeps the one to beat in last.
func (l *blockLearner) stalled(residual float64, last *float64) bool {
	held := residual >= *last
	*last = residual
	if held && !l.Careful {
		l.Careful, *last = true, math.Inf(1)
		return false
	}
	return held && residual <= game.CertifiedResidual
}

// mayConclude reports whether the last step of p's response can go without an evaluation.
// The other rules, and player 1's lead, judge each step by P; and only evaluations show a stall at round-off.
func (l *blockLearner) mayConclude(p block.Player) bool {
	return p == block.Player1 && l.Opts.Leader == block.Player2 && l.Opts.Method == step.QuasiNewton && !l.Careful && l.WellConditioned()
}

// leaderHasStep reports whether the leader will move again, so that these gains are not the last.
func (l *blockLearner) leaderHasStep() bool {
	gap := l.Gap(l.Opts.Leader)
	return gap > l.tolerance*l.tolerance && !math.IsInf(gap, 1)
}

// shortfall says why the learner's gains are not a saddle point, or is empty if they are.
func (l *blockLearner) shortfall(iterations int) string {
	var flaw error
	if l.admissible {
		flaw = l.Flaw()
		if flaw == nil {
			return ""
		}
	}
	switch {
	case l.failure != "":
		return fmt.Sprintf("in the %s block at iteration %d, %s", l.block.Name, iterations, l.failure)
	case l.settled:
		return fmt.Sprintf("the gains settled, but not at a saddle point: %v", flaw)
	}
	return fmt.Sprintf("after %d iterations, %v", iterations, flaw)
}
