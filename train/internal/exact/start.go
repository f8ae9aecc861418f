package exact

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/internal/step"
)

// Discount annealing (Perdomo, Umenberger and Simchowitz, 2021).
const (
	maxStages      = 400    // far more than a stabilisable plant takes
	solveAtStage   = 12     // most starts are over by then, so it checks that a saddle point exists
	lowestDiscount = 1e-200 // zero gains are admissible there unless the plant overflows
	leastRise      = 1e-14  // of the discount, relative; less is round-off
	ridgeFade      = 0.7    // at each stage, since the game that the ridge alters may have no saddle point
)

// ridges lists the attempts. Where Q gives an unstable mode little or no cost, policy
// iteration leaves it on the edge and annealing stalls, so a multiple of the unit costs is added.
var ridges = []struct {
	scale   float64
	uniform bool // every state gets the largest unit cost
}{
	{1e-2, false}, // for singular weights; other blocks first try none
	{1e8, false},  // for a cost that is minute beside R
	{1, true},     // or beside another state's
	{1e24, false}, // for one that is smaller still
}

// start finds admissible gains. With two players, the follower's is its best
// response, so the leader's has a finite worst case.
func (l *blockLearner) start() bool {
	wasCareful := l.Careful
	if l.anneal() && l.startFollower() {
		return true
	}
	switch {
	case l.estimates && l.Ctx.Err() == nil:
		l.estimates, l.Careful = false, wasCareful // they may have been to blame
	case wasCareful || l.reasonToStop() != nil:
		return false
	default:
		l.Careful = true // there is a saddle point, so round-off was
	}
	l.k[block.Player1].Zero()
	return l.start()
}

// startFollower gives the follower its best response to the gains that annealing found.
func (l *blockLearner) startFollower() bool {
	switch {
	case l.OnePlayer:
		return true
	case l.Opts.Leader == block.Player1:
		return l.boundWorstCase()
	}
	return l.keepResponding(block.Player1, 0)
}

// anneal finds a first gain for player 1. Zero serves at a low enough discount.
// From there, each step of policy iteration makes room to raise the discount,
// until it is back at the block's own.
func (l *blockLearner) anneal() bool {
	// Where estimates serve, the start is only the way to a response, and a first stage costs less than this test.
	if !l.estimates && (l.Careful || l.OpenLoopStable()) && l.admissibleAlone() {
		return true
	}
	for attempt := range ridges {
		ridge := l.ridge(attempt)
		reached, unsolvable := l.annealWith(ridge)
		if reached && ridge == nil {
			return true
		}
		l.Relax(l.block.Gamma, nil)
		if reached && l.admissibleAlone() {
			return true
		}
		if unsolvable {
			break
		}
	}
	return false
}

// ridge returns what an attempt at annealing adds to Q's diagonal.
func (l *blockLearner) ridge(attempt int) []float64 {
	if attempt == 0 && !l.block.Degenerate() {
		return nil
	}
	ridge := l.block.UnitCosts()
	if ridges[attempt].uniform {
		ridge = slices.Repeat([]float64{slices.Max(ridge)}, len(ridge))
	}
	floats.Scale(ridges[attempt].scale, ridge)
	return ridge
}

func (l *blockLearner) annealWith(ridge []float64) (reached, unsolvable bool) {
	target := l.block.Gamma
	admissibleAt := func(discount float64) bool {
		l.Relax(discount, ridge)
		return l.admissibleAlone()
	}
	l.k[block.Player1].Zero()
	discount := target / 2
	for !admissibleAt(discount) {
		discount /= 2
		if discount < lowestDiscount || l.Ctx.Err() != nil {
			return false, l.reasonToStop() != nil
		}
	}
	for stage := range maxStages {
		if stage == solveAtStage && l.reasonToStop() != nil {
			return false, true
		}
		if _, definite := l.H(block.Player1); !definite {
			return false, l.reasonToStop() != nil
		}
		l.Improve(l.k[block.Player1], block.Player1)
		floats.Scale(ridgeFade, ridge)
		next := target
		for !admissibleAt(next) {
			next = (next + discount) / 2
			if next <= discount*(1+leastRise) || l.Ctx.Err() != nil {
				return false, l.reasonToStop() != nil
			}
		}
		discount = next
		if discount == target {
			return true, false
		}
	}
	return false, false
}

// admissibleAlone reports whether player 1's gain is admissible with player 2 silent.
func (l *blockLearner) admissibleAlone() bool {
	l.k[block.Player2].Zero()
	l.Hold(block.Player2, l.k[block.Player2])
	l.admissible = l.Estimate(block.Player1, l.k[block.Player1], l.toleranceAfter(math.Inf(1)))
	return l.admissible
}

// boundWorstCase takes player 1's gain to one with a finite worst case, and player 2's
// to that worst case. It answers ever stronger gains of player 2, as if player 2
// led: those answers tend to the equilibrium, which has one.
func (l *blockLearner) boundWorstCase() bool {
	own, led := l.Run, *l.Run
	led.Opts = step.Options{Method: step.QuasiNewton, Scheme: step.Nested, Leader: block.Player2}
	l.Run, l.stepper.Method = &led, step.QuasiNewton
	defer func() {
		l.Run, l.stepper.Method = own, own.Opts.Method
		l.eta, l.mapping, l.failure = 0, 0, ""
	}()
	for stage := 0; stage < maxResponseSteps && l.failure == ""; stage++ {
		l.previous.Copy(l.k)
		l.k[block.Player2].Zero()
		if l.respond(block.Player2, 0) {
			return true
		}
		l.k.Copy(l.previous)
		if !l.respond(block.Player1, 0) || (stage == solveAtStage && l.reasonToStop() != nil) {
			break
		}
		if stage > 0 {
			l.advance(step.Alone(block.Player2))
		}
	}
	return false
}

// stabilise gives p a gain that is admissible against its opponent's, if there is one.
func (l *blockLearner) stabilise(p block.Player) bool {
	b := l.block.Facing(p, l.k)
	alone := *l.Run
	alone.OnePlayer = true
	helper := blockLearner{workspace: workspace{Evaluator: block.NewEvaluator(b), k: b.NewGains()}, Run: &alone, reference: l.reference, block: b}
	if !helper.anneal() {
		return false
	}
	l.k[p].Scale(-p.Sign(), helper.k[block.Player1])
	return true
}
