package train

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
)

const (
	maxStages = 400
	// doubtStage is the stage at which a slow climb checks that it has a goal.
	doubtStage = 12
)

// start finds admissible gains. With two players, the follower's is its best
// response, so the leader's has a finite worst case.
func (l *learner) start() bool {
	wasCareful := l.Careful
	if l.climb() && l.meetFollower() {
		return true
	}
	if wasCareful || l.refusal() != nil {
		return false
	}
	// There is a saddle point, so round-off was to blame.
	l.Careful = true
	l.k[block.Player1].Zero()
	return l.start()
}

// meetFollower gives the follower its best response to the gains that climb found.
func (l *learner) meetFollower() bool {
	switch {
	case l.lone:
		return true
	case l.leader == block.Player1:
		return l.harden()
	}
	return l.keepResponding(block.Player1, 0)
}

// climb finds a first gain for player 1. Zero serves at a low enough discount.
// From there, each step of policy iteration makes room to raise the discount,
// until it is back at the block's own.
func (l *learner) climb() bool {
	if l.passes() {
		return true
	}
	for attempt := range 4 {
		ridge := l.ridge(attempt)
		reached, hopeless := l.climbWith(ridge)
		if reached && ridge == nil {
			return true
		}
		if l.Relax(l.block.Gamma, nil); reached && l.passes() {
			return true
		}
		if hopeless {
			break
		}
	}
	return false
}

// ridge returns what an attempt at the climb adds to Q's diagonal. Where Q gives
// an unstable mode little or no cost, policy iteration leaves it on the edge and
// the climb stalls. Later attempts suit a cost that is minute beside R, or
// beside another state's.
func (l *learner) ridge(attempt int) []float64 {
	if attempt == 0 && !l.block.Degenerate() {
		return nil
	}
	ridge := l.block.UnitCosts()
	if attempt == 2 {
		return slices.Repeat([]float64{slices.Max(ridge)}, len(ridge))
	}
	floats.Scale([]float64{0: 1e-2, 1: 1e8, 3: 1e24}[attempt], ridge)
	return ridge
}

func (l *learner) climbWith(ridge []float64) (reached, hopeless bool) {
	target := l.block.Gamma
	passesAt := func(discount float64) bool {
		l.Relax(discount, ridge)
		return l.passes()
	}
	l.k[block.Player1].Zero()
	discount := target / 2
	for !passesAt(discount) {
		if discount /= 2; discount < 1e-200 || l.ctx.Err() != nil {
			return false, l.refusal() != nil
		}
	}
	for stage := range maxStages {
		if stage == doubtStage && l.refusal() != nil {
			return false, true
		}
		if _, definite := l.H(block.Player1); !definite {
			return false, l.refusal() != nil
		}
		l.Improve(l.k[block.Player1], block.Player1)
		// The ridge fades, since the game that it alters may have no saddle point.
		floats.Scale(0.7, ridge)
		next := target
		for !passesAt(next) {
			if next = (next + discount) / 2; next <= discount*(1+1e-14) || l.ctx.Err() != nil {
				return false, l.refusal() != nil
			}
		}
		if discount = next; discount == target {
			return true, false
		}
	}
	return false, false
}

// passes reports whether player 1's gain is admissible with player 2 silent.
func (l *learner) passes() bool {
	l.k[block.Player2].Zero()
	l.admissible = l.Evaluate(l.k)
	return l.admissible
}

// harden takes player 1's gain to one with a finite worst case, and player 2's
// to that worst case. It answers ever stronger gains of player 2, as if player 2
// led: those answers tend to the equilibrium, which has one.
func (l *learner) harden() bool {
	own, led := l.run, *l.run
	led.leader, led.opts = block.Player2, Options{Method: QuasiNewton, Scheme: Nested, Tolerance: own.opts.Tolerance}
	l.run, l.stepper.method = &led, QuasiNewton
	defer func() {
		l.run, l.stepper.method = own, own.opts.Method
		l.eta, l.mapping, l.failure = 0, 0, ""
	}()
	for stage := 0; stage < maxResponseSteps && l.failure == ""; stage++ {
		l.previous.Copy(l.k)
		l.k[block.Player2].Zero()
		if l.respond(block.Player2, 0) {
			return true
		}
		l.k.Copy(l.previous)
		if !l.respond(block.Player1, 0) || (stage == doubtStage && l.refusal() != nil) {
			break
		}
		if stage > 0 {
			l.advance(players[block.Player2:])
		}
	}
	return false
}

// stabilise gives p a gain that is admissible against its opponent's, if there is one.
func (l *learner) stabilise(p block.Player) bool {
	b := l.block.Facing(p, l.k)
	alone := *l.run
	alone.lone = true
	helper := learner{workspace: workspace{Evaluator: block.NewEvaluator(b), k: b.NewGains()}, run: &alone, block: b}
	if !helper.climb() {
		return false
	}
	l.k[p].Scale(-p.Sign(), helper.k[block.Player1])
	return true
}
