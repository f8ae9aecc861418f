package train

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
)

const (
	// maxIterations ends training that has no budget.
	maxIterations = 200_000
	// doubtAfter is the iteration at which slow training checks that it has a goal.
	doubtAfter = 64
)

// A modelOracle takes exact gradients from the game's matrices. The blocks are
// independent, so each has a learner, unless they would take the same steps.
type modelOracle struct {
	*run
	learners []*learner
	byBlock  [2]*learner
}

func newModelOracle(r *run) *modelOracle {
	o := &modelOracle{run: r}
	o.learners = o.byBlock[:]
	if r.blocksAgree() {
		o.learners = o.byBlock[:1]
	}
	for i := range o.learners {
		o.learners[i] = borrowLearner(r, i)
	}
	o.byBlock[block.Mean] = o.learners[len(o.learners)-1]
	r.gains = [2]block.Gains{o.byBlock[block.Deviation].k, o.byBlock[block.Mean].k}
	return o
}

// blocksAgree reports whether both blocks would go through the same gains.
func (r *run) blocksAgree() bool {
	if r.game.MeanField() {
		return false
	}
	blocks, k, l := block.Of(r.game).Blocks, r.gains[block.Deviation], r.gains[block.Mean]
	return (r.opts.Start == nil || mat.Equal(k[0], l[0]) && mat.Equal(k[1], l[1])) &&
		(!r.needsCovariance() || mat.Equal(blocks[0].Excitation(), blocks[1].Excitation()))
}

func (r *run) needsCovariance() bool { return r.opts.Method == Gradient || r.opts.Project }

func (o *modelOracle) release() {
	for _, l := range o.learners {
		l.release()
	}
}

// begin readies the user's own start, or refuses it.
func (o *modelOracle) begin() error {
	for _, l := range o.learners {
		if l.admissible = l.Evaluate(l.k); !l.admissible {
			l.Careful = true
			l.admissible = l.Evaluate(l.k)
		}
		if !l.admissible {
			return fault.Input("start: %w; leave start out to have one found", l.block.NotAdmissible(l.k))
		}
	}
	return nil
}

func (o *modelOracle) start() error {
	for _, l := range o.learners {
		if !l.start() {
			return cmp.Or(o.refusal(), fault.NotConverged("training found no start in the %s block; give one", l.block.Name))
		}
	}
	return nil
}

func (o *modelOracle) respond(p block.Player) error {
	for _, l := range o.learners {
		// The automatic start and each of the leader's steps end in a response, so
		// only the user's start lacks one.
		if !l.responded && !l.respond(p, o.opts.InnerSteps) {
			return cmp.Or(o.refusal(), fault.Input(
				"start gives the leader no finite worst case: player %d has no best response to it in the %s block; leave start out to have one found", p+1, l.block.Name))
		}
	}
	return nil
}

func (o *modelOracle) advance(movers ...block.Player) error {
	for _, l := range o.learners {
		if !l.settled {
			l.advance(movers)
		}
	}
	if err := o.ctx.Err(); err != nil || !o.failed() {
		return err
	}
	return errStop
}

func (o *modelOracle) failed() bool {
	return o.byBlock[block.Deviation].failure != "" || o.byBlock[block.Mean].failure != ""
}

func (o *modelOracle) observe(record *Record) (stop bool) {
	squares := 0.0
	for i, l := range o.byBlock {
		record.Cost += l.cost(block.Of(o.game).Blocks[i].W)
		if !l.settled {
			record.Step[i], squares = l.eta, squares+l.mapping*l.mapping
		}
	}
	record.MappingNorm, record.GradientNorm = math.Sqrt(squares), math.NaN()
	stop = true
	for _, l := range o.learners {
		record.Residual = max(record.Residual, l.assess())
		stop = stop && l.settled
	}
	if o.opts.budgeted() {
		return stop
	}
	return stop || record.Iteration == maxIterations || (record.Iteration == doubtAfter && errors.Is(o.refusal(), ErrNoSolution))
}

// refusal returns the reason to give up: that ctx has ended, or that the game has
// no saddle point. Training asks only when it is in trouble, and takes no gains from the answer.
func (r *run) refusal() error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.exact == nil && r.unsolvable == nil {
		r.exact, r.unsolvable = game.Solve(r.game)
	}
	return r.unsolvable
}

func (o *modelOracle) finish(result *Result) error {
	last := o.history.last()
	result.Cost = last.Cost
	for _, l := range o.learners {
		// A failure in one block stops the other short, so it is the better reason.
		if reason := l.shortfall(last.Iteration); reason != "" && (result.Reason == "" || l.failure != "") {
			result.Reason = reason
		}
	}
	if result.Reason == "" {
		result.Converged, result.Reason = true, "the gains are a certified saddle point"
		return nil
	}
	switch err := o.refusal(); {
	case err != nil && (!o.opts.budgeted() || !errors.Is(err, ErrNoSolution)):
		return err
	case err != nil:
		result.Reason = err.Error()
	case o.opts.Project:
		result.Reason = o.exclusion() + result.Reason
	}
	return nil
}

// shortfall says why the learner's gains are not a saddle point, or is empty if they are.
func (l *learner) shortfall(iterations int) string {
	var flaw error
	if l.admissible {
		if flaw = l.Flaw(); flaw == nil {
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

// exclusion says so if the projection rules the equilibrium out.
func (o *modelOracle) exclusion() string {
	for i, k := range []*mat.Dense{o.exact.Policy.K2, o.exact.Policy.L2} {
		if p := o.projectors[i]; !p.contains(fastmat.From(k)) {
			return fmt.Sprintf("the projection excludes the equilibrium of the %s block, where Q - K2'R2 K2 has the eigenvalue %.3g, below zeta = %.3g, so only training without it can get there; ",
				block.Of(o.game).Blocks[i].Name, eigenvalues(p.left)[0]+p.zeta, p.zeta)
		}
	}
	return ""
}
