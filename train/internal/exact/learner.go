// Package exact learns on the model, from exact gradients, and certifies what it reaches.
package exact

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

const (
	// defaultTolerance is a residual far inside the certificate's, yet above round-off.
	defaultTolerance = 1e-10
	// maxIterations ends training that has no budget.
	maxIterations = 200_000
	// solveAtIteration is when slow training checks that a saddle point exists. By
	// then it has cost many times more than the check.
	solveAtIteration = 64
)

// A Learner is the [step.Learner] that reads the game's matrices. The blocks are
// independent, so each has its own learner, unless they would take the same steps.
type Learner struct {
	*step.Run
	reference
	learners []*blockLearner
	byBlock  [2]*blockLearner
	// cost is that of the last observation, and costs has its parts, which a block that has settled keeps.
	cost  float64
	costs [2]float64
}

// New returns a learner that stops at a residual of tolerance, or the default if that is zero.
func New(r *step.Run, tolerance float64) (*Learner, error) {
	l := &Learner{Run: r, reference: reference{run: r}}
	l.learners = l.byBlock[:]
	if blocksAgree(r) {
		l.learners = l.byBlock[:1]
	}
	for i := range l.learners {
		l.learners[i] = borrowLearner(r, i, &l.reference, cmp.Or(tolerance, defaultTolerance))
	}
	l.byBlock[block.Mean] = l.learners[len(l.learners)-1]
	r.Gains = [2]block.Gains{l.byBlock[block.Deviation].k, l.byBlock[block.Mean].k}
	if r.Opts.Start != nil {
		return l, l.checkStart()
	}
	return l, nil
}

// blocksAgree reports whether both blocks would go through the same gains.
func blocksAgree(r *step.Run) bool {
	if r.Game.MeanField() {
		return false
	}
	blocks, k, each := r.Pair.Blocks, r.Gains[block.Deviation], r.Gains[block.Mean]
	return (r.Opts.Start == nil || mat.Equal(k[0], each[0]) && mat.Equal(k[1], each[1])) &&
		(!needsCovariance(r) || mat.Equal(blocks[0].Excitation(), blocks[1].Excitation()))
}

func needsCovariance(r *step.Run) bool { return r.Opts.Method == step.Gradient || r.Opts.Project }

func (l *Learner) Release() {
	for _, each := range l.learners {
		each.release()
	}
}

// checkStart evaluates the user's own start, or refuses it.
func (l *Learner) checkStart() error {
	for _, each := range l.learners {
		each.admissible = each.Evaluate(each.k)
		if !each.admissible {
			each.Careful = true
			each.admissible = each.Evaluate(each.k)
		}
		if !each.admissible {
			return fault.Input("start: %w; leave start out to have one found", each.block.NotAdmissible(each.k))
		}
	}
	return nil
}

func (l *Learner) Start() error {
	for _, each := range l.learners {
		if !each.start() {
			return cmp.Or(l.reasonToStop(), fault.NotConverged("training found no start in the %s block; give one", each.block.Name))
		}
	}
	return nil
}

func (l *Learner) Respond(p block.Player) error {
	for _, each := range l.learners {
		// The automatic start and each of the leader's steps end in a response, so
		// only the user's start lacks one.
		if !each.responded && !each.respond(p, l.Opts.InnerSteps) {
			return cmp.Or(l.reasonToStop(), fault.Input(
				"start gives the leader no finite worst case: player %d has no best response to it in the %s block; leave start out to have one found", p+1, each.block.Name))
		}
	}
	return nil
}

func (l *Learner) Advance(movers ...block.Player) error {
	for _, each := range l.learners {
		if !each.settled {
			each.advance(movers)
		}
	}
	if err := l.Ctx.Err(); err != nil || !l.failed() {
		return err
	}
	return step.ErrStop
}

func (l *Learner) failed() bool {
	return l.byBlock[block.Deviation].failure != "" || l.byBlock[block.Mean].failure != ""
}

func (l *Learner) Observe() (seen step.Observation, stop bool) {
	squares := 0.0
	for i, each := range l.byBlock {
		if !each.settled {
			l.costs[i] = each.cost(l.Pair.Blocks[i].W)
			seen.Step[i], squares = each.eta, squares+each.mapping*each.mapping
		}
		seen.Cost += l.costs[i]
	}
	if l.Pair.Affine() {
		mean := l.Pair.Settle(l.Gains[block.Mean])
		seen.Cost += mean.AffineCost()
	}
	seen.MappingNorm, seen.GradientNorm = math.Sqrt(squares), math.NaN()
	l.cost, stop = seen.Cost, true
	for _, each := range l.learners {
		seen.Residual = max(seen.Residual, each.assess())
		stop = stop && each.settled
	}
	if l.Opts.Budgeted {
		return seen, stop
	}
	return seen, stop || l.Iteration == maxIterations || (l.Iteration == solveAtIteration && errors.Is(l.reasonToStop(), fault.ErrNoSolution))
}

// A reference is the game's direct solution, found when it is first asked for.
type reference struct {
	run        *step.Run
	solution   *game.Solution
	unsolvable error
}

// reasonToStop returns the reason to give up: that ctx has ended, or that the game has
// no saddle point. Training asks only when it is in trouble, and takes no gains from the answer.
func (r *reference) reasonToStop() error {
	if err := r.run.Ctx.Err(); err != nil {
		return err
	}
	if r.solution == nil && r.unsolvable == nil {
		r.solution, r.unsolvable = game.Solve(r.run.Game)
	}
	return r.unsolvable
}

func (l *Learner) Finish() (step.Verdict, error) {
	result := step.Verdict{Cost: l.cost}
	for _, each := range l.learners {
		// A failure in one block stops the other short, so it is the better reason.
		if reason := each.shortfall(l.Iteration); reason != "" && (result.Reason == "" || each.failure != "") {
			result.Reason = reason
		}
	}
	if result.Reason == "" && l.Pair.Affine() {
		mean := l.Pair.Settle(l.Gains[block.Mean])
		if flaw := mean.OffsetFlaw(); flaw != nil {
			result.Reason = flaw.Error()
		}
	}
	if result.Reason == "" {
		result.Converged, result.Reason = true, "the gains are a certified saddle point"
		return result, nil
	}
	switch err := l.reasonToStop(); {
	case err != nil && (!l.Opts.Budgeted || !errors.Is(err, fault.ErrNoSolution)):
		return result, err
	case err != nil:
		result.Reason = err.Error()
	case l.Opts.Project:
		result.Reason = l.exclusion() + result.Reason
	}
	return result, nil
}

// exclusion says so if the projection rules the equilibrium out.
func (l *Learner) exclusion() string {
	for i, k := range []*mat.Dense{l.solution.Policy.K2, l.solution.Policy.L2} {
		if p := l.Projectors[i]; !p.Contains(fastmat.From(k)) {
			least, zeta := p.Margin(fastmat.From(k))
			return fmt.Sprintf("the projection excludes the equilibrium of the %s block, where Q - K2'R2 K2 has the eigenvalue %.3g, below zeta = %.3g, so only training without it can get there; ",
				l.Pair.Blocks[i].Name, least, zeta)
		}
	}
	return ""
}
