package step

import (
	"cmp"
	"errors"

	"github.com/mflq/mflq/internal/block"
)

// The schemes, which package train documents.
const (
	Nested       = "nested"
	Alternating  = "alternating"
	Simultaneous = "simultaneous"
)

// AlternatingSteps is the follower's default steps to each of the leader's:
// enough that the leader meets nearly a best response.
const AlternatingSteps = 10

// A Learner moves a run's gains, in both blocks, as a scheme directs. It has its
// own start, step sizes, rule for stopping and verdict.
type Learner interface {
	// Start makes the gains admissible. It is not called if the user gave them.
	Start() error
	// Respond brings p to its best response, as nearly as the learner can tell.
	Respond(p block.Player) error
	// Advance measures once, and takes one step for each of the movers.
	Advance(movers ...block.Player) error
	// Observe describes the iterate, and reports whether training is over.
	Observe() (seen Observation, stop bool)
	// Finish leaves the final gains in the run, and judges them.
	Finish() (Verdict, error)
	// Release ends the learner's use, and that of the run's gains.
	Release()
}

// An Observation describes an iterate and the step that led to it, as train.Record does.
type Observation struct {
	Samples                                   int64
	Cost, GradientNorm, MappingNorm, Residual float64
	Step                                      [2]float64
}

// A Verdict is a learner's judgement of its final gains.
type Verdict struct {
	Converged bool
	Reason    string
	Cost      float64
	// These two are for samples only.
	ErrorBound float64
	Samples    int64 // with those that the verdict took
	// Undecided asks for [Run.Resume], and then another verdict.
	Undecided bool
}

// ErrStop, from a learner's Respond or Advance, ends training without an error.
// The iterate is recorded as it stands.
var ErrStop = errors.New("stop")

// Iterate runs the scheme, and records each iterate, until the learner or the cap on iterations stops it.
func (r *Run) Iterate(l Learner, record func(seen Observation, final bool)) (err error) {
	if r.Opts.Start == nil {
		err = l.Start()
	}
	if err == nil && r.HasFollower() {
		err = l.Respond(r.Opts.Leader.Other())
	}
	return r.iterateFrom(0, err, l, record)
}

// Resume goes on from where Iterate stopped.
func (r *Run) Resume(l Learner, record func(seen Observation, final bool)) error {
	return r.iterateFrom(r.Iteration+1, r.turn(l), l, record)
}

// iterateFrom is given the error of the moves that led to the first iterate.
func (r *Run) iterateFrom(first int, err error, l Learner, record func(seen Observation, final bool)) error {
	for iteration := first; err == nil || errors.Is(err, ErrStop); iteration++ {
		r.Iteration = iteration
		seen, stop := l.Observe()
		stop = stop || err != nil || (iteration > 0 && iteration == r.Opts.Iterations)
		record(seen, stop)
		if stop {
			return nil
		}
		err = r.Ctx.Err()
		if err == nil {
			err = r.turn(l)
		}
	}
	return err
}

// HasFollower reports whether there is a follower that best-responds.
func (r *Run) HasFollower() bool { return r.Opts.Scheme == Nested && !r.OnePlayer }

// turn makes one iteration.
func (r *Run) turn(l Learner) error {
	leader, follower := r.Opts.Leader, r.Opts.Leader.Other()
	switch {
	case r.OnePlayer:
	case r.Opts.Scheme == Simultaneous:
		return l.Advance(block.Players...)
	case r.Opts.Scheme == Alternating:
		for range cmp.Or(r.Opts.InnerSteps, AlternatingSteps) {
			if err := cmp.Or(l.Advance(Alone(follower)...), r.Ctx.Err()); err != nil {
				return err
			}
		}
	}
	if err := l.Advance(Alone(leader)...); err != nil || !r.HasFollower() {
		return err
	}
	return l.Respond(follower)
}

// Alone lists p as the only mover, without allocating.
func Alone(p block.Player) []block.Player { return block.Players[p:][:1] }
