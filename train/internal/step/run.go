// Package step holds what the learners share: the update rules, the projection,
// and the schemes that say who moves when.
package step

import (
	"context"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// Options holds the fields of train.Options that every learner reads, once they are checked.
type Options struct {
	Method, Scheme         string
	Leader                 block.Player
	Project                bool
	Zeta, Step             float64
	Start                  *control.Policy
	Iterations, InnerSteps int
	Budgeted               bool // the caller takes whatever training reaches
}

// A Run is the state that a scheme and its learner share.
type Run struct {
	Ctx        context.Context
	Game       *game.Game
	Pair       *block.Pair
	Opts       Options
	Gains      [2]block.Gains // the iterate; without a start, the learner supplies the storage
	Iteration  int
	OnePlayer  bool
	Projectors [2]*Projector // by block; nil without projection
}

// NewRun returns a run that is [Run.Reset].
func NewRun(ctx context.Context, g *game.Game, opts Options) (*Run, error) {
	r := new(Run)
	return r, r.Reset(ctx, g, opts)
}

// Reset starts r afresh, and checks the projection and the start against g.
func (r *Run) Reset(ctx context.Context, g *game.Game, opts Options) error {
	_, _, m2 := g.Sizes()
	*r = Run{}
	r.Ctx, r.Game, r.Pair, r.Opts, r.OnePlayer = ctx, g, block.Of(g), opts, m2 == 0
	if r.OnePlayer {
		r.Opts.Leader = block.Player1
	}
	var err error
	for i := 0; opts.Project && i < len(r.Projectors); i++ {
		r.Projectors[i], err = newProjector(r.Pair.Blocks[i], opts.Zeta)
		if err != nil {
			return err
		}
	}
	if opts.Start != nil {
		r.Gains, err = r.Pair.Gains(opts.Start)
		if err != nil {
			return fault.Input("start: %w", err)
		}
	}
	return nil
}
