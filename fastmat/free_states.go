package fastmat

import (
	"math"

	"github.com/mflq/mflq/internal/dense"
)

// solveWithFreeStates is a quick way through findFree, without eigenvalues, for the common case that each free mode
// is one state. It follows a solvePlain that failed. If it returns any modes, x and k solve the equation without them.
func (r *Riccati) solveWithFreeStates(x, k *Matrix, e equation) (found dense.Marginal) {
	states := e.idleStates()
	if states == nil || !r.leavesAlone(states, e) {
		return found
	}
	n := e.a.rows
	for _, state := range states {
		direction := make([]float64, n)
		direction[state] = 1
		found.Directions, found.Poles = append(found.Directions, direction), append(found.Poles, 1)
	}
	// The cost over that horizon is close to the answer.
	reduced, rest := e.without(found.Directions), From(dense.Projector(found.Directions))
	r.xf.Mul(r.doubling.h, rest)
	x.Mul(rest, r.xf)
	solved := r.refinerFor(e).newton(x, k, reduced)
	if !solved {
		return dense.Marginal{}
	}
	// This power keeps the slow poles alone, and is most of the way to a proof of stability.
	r.powers.power.Copy(r.closed)
	for span := 1; span < quickSpan; span *= 2 {
		r.powers.square()
	}
	further := r.refiner.lyapunov
	stable := further.stable(r.powers.power)
	if !stable || further.span*quickSpan > 1<<maxDoublings || !r.restIsSeen(reduced, states) {
		return dense.Marginal{}
	}
	return found
}

// idleStates returns the states that stay as they are, move no other and carry no cost, to within an error in the data.
func (e equation) idleStates() (states []int) {
	const faint = dense.ModelError * dense.ModelError
	largest := e.q.MaxAbs()
	for state := range e.a.rows {
		leak, cost := 0.0, 0.0
		for i := range e.a.rows {
			move := e.a.At(i, state)
			if i == state {
				move--
			}
			leak, cost = leak+move*move, max(cost, math.Abs(e.q.At(i, state)))
		}
		for j := 0; e.s != nil && j < e.s.cols; j++ {
			cost = max(cost, math.Abs(e.s.At(state, j)))
		}
		if leak <= faint && cost <= faint*largest {
			states = append(states, state)
		}
	}
	return states
}

// leavesAlone reports whether the optimal control over the whole span of plain doubling hardly
// moves some states. Their poles then stay within ModelError of 1, in any units.
func (r *Riccati) leavesAlone(states []int, e equation) bool {
	const hardly = 0.25
	d := r.doubling
	if r.whole != nil || r.doubles != nil {
		// A kernel does not keep the loop's last power.
		d.span = 0
		_ = r.reduce(e) && d.run(roundOff, plainDoublings)
	}
	d.t1.Mul(d.a, d.wa)
	for _, i := range states {
		change := math.Abs(d.t1.At(i, i) - 1)
		for _, j := range states {
			if j != i {
				change += math.Abs(d.t1.At(i, j))
			}
		}
		if !(change <= hardly) {
			return false
		}
	}
	return d.span >= 1<<plainDoublings
}

// restIsSeen reports whether an equation that has just been solved without some states has no further free mode.
// That would be a slow pole of the closed loop, which r.powers has raised to quickSpan.
func (r *Riccati) restIsSeen(reduced equation, states []int) bool {
	p := r.powers
	size := Dot(p.power, p.power)
	if size <= rootRoundOff {
		return true
	}
	// If they are all one positive number, the mode could only be at 1, where A − I would be all but singular.
	p.next.Mul(r.closed, p.power)
	pole := Dot(p.next, p.power) / size
	p.next.AddScaled(p.next, -pole, p.power)
	if pole > 0 && Dot(p.next, p.next) <= dense.ModelError*dense.ModelError*size {
		p.next.Copy(reduced.a)
		p.next.AddDiagonal(-1)
		regular := r.doubling.invert(p.next)
		if regular && Dot(p.next, p.next)*dense.ModelError*dense.ModelError < 1 {
			return true
		}
	}
	weighed := From(reduced.q)
	for _, state := range states {
		weighed.Set(state, state, reduced.q.MaxAbs())
	}
	return r.SeesEveryMode(reduced.a, weighed)
}
