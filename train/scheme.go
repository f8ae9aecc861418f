package train

import (
	"cmp"
	"errors"

	"github.com/mflq/mflq/internal/block"
)

// An oracle moves a run's gains, in both blocks, as a scheme directs.
type oracle interface {
	// start makes the gains admissible. It is not called if the user gave them.
	start() error
	// respond brings p to its best response, as nearly as the oracle can tell.
	respond(p block.Player) error
	// advance measures once, and takes one step for each of the movers.
	advance(movers ...block.Player) error
	// observe describes the iterate and the step that led to it, and reports
	// whether training is over.
	observe(record *Record) (stop bool)
	// finish leaves the final gains in the run, and judges them.
	finish(result *Result) error
}

// errStop, from an oracle's respond or advance, ends training without an error.
// The iterate is recorded as it stands.
var errStop = errors.New("stop")

// players backs the lists of movers, which would otherwise be allocated at every step.
var players = []block.Player{block.Player1, block.Player2}

// iterate runs the scheme until the oracle or the cap on iterations stops it.
func (r *run) iterate(o oracle) (err error) {
	if r.opts.Start == nil {
		err = o.start()
	}
	if err == nil && r.nested() {
		err = o.respond(r.leader.Other())
	}
	for iteration := 0; err == nil || errors.Is(err, errStop); iteration++ {
		record := r.history.add(iteration)
		stop := o.observe(record) || err != nil || (iteration > 0 && iteration == r.opts.Iterations)
		r.history.keepGains(r, stop)
		if r.opts.Progress != nil {
			r.opts.Progress(*record)
		}
		if stop {
			return nil
		}
		if err = r.ctx.Err(); err == nil {
			err = r.turn(o)
		}
	}
	return err
}

// nested reports whether there is a follower that best-responds.
func (r *run) nested() bool { return r.opts.Scheme == Nested && !r.lone }

// turn makes one iteration.
func (r *run) turn(o oracle) error {
	leader, follower := r.leader, r.leader.Other()
	switch {
	case r.lone:
	case r.opts.Scheme == Simultaneous:
		return o.advance(players...)
	case r.opts.Scheme == Alternating:
		for range cmp.Or(r.opts.InnerSteps, defaultInnerSteps) {
			if err := cmp.Or(o.advance(players[follower:][:1]...), r.ctx.Err()); err != nil {
				return err
			}
		}
	}
	if err := o.advance(players[leader:][:1]...); err != nil || !r.nested() {
		return err
	}
	return o.respond(follower)
}
