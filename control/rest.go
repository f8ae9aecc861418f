package control

import (
	"errors"
	"fmt"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

const endlessPush = "drift or offset1 pushes the mean along a pole at 1, so it never comes to rest"

// RestPoint returns the state and input at which a valid policy holds its plant's mean, with player 2
// silent and no limit reached: x_ref and u_ref, moved by offset1 and the drift. The law is then
//
//	u₁ = uRest − K₁(x − x̄) − L₁(x̄ − xRest)
//
// and these are the references that a [Controller] or [Fleet] uses unless it is given others.
// Without a plant, or if rests is false, they are x_ref and u_ref + offset1, for which that law holds too.
// A policy with a horizon has no rest point, and gives its setpoint.
func (p *Policy) RestPoint() (xRest, uRest []float64, rests bool) {
	states, inputs, _ := p.Dims()
	x, u := filled(p.XRef, states, 0), filled(p.URef, inputs, 0)
	if !p.pushed() {
		return x, u, p.Horizon == 0
	}
	move := slices.Concat(make([]float64, states), filled(p.Offset1, inputs, 0))
	rests = p.Plant == nil || p.findRest(move)
	floats.Add(x, move[:states])
	floats.Add(u, move[states:])
	return x, u, rests
}

// pushed reports whether anything moves the rest point from the setpoint.
func (p *Policy) pushed() bool {
	return p.Horizon == 0 && (p.Offset1 != nil || p.Plant != nil && p.Plant.Drift != nil)
}

// findRest turns move from (0, offset1) into the rest point's distance from the setpoint, if there is one:
//
//	(I − A)x − Bu = drift      L₁x + (I + the gain on the last input)u = offset1
func (p *Policy) findRest(move []float64) bool {
	states, inputs, _ := p.Dims()
	a, b := p.Plant.mean()
	law := dense.Beside(inputs, states+inputs, states, p.MeanGain(), p.LastInput.L1)
	system, push := dense.Identity(len(move)), mat.NewDense(len(move), 1, slices.Clone(move))
	dense.AddAt(system, 0, 0, -1, dense.Beside(states, states+inputs, states, a, b))
	dense.AddAt(system, states, 0, 1, law)
	copy(push.RawMatrix().Data, p.Plant.Drift)

	// Unlike singular values, eigenvalues tell a pole at 1 whatever the units.
	rest := new(mat.Dense)
	if slices.ContainsFunc(dense.Eigenvalues(system), func(gap complex128) bool { return cmplx.Abs(gap) <= dense.ModelError }) {
		rest, _ = dense.Solutions(system, push, dense.ModelError)
	} else {
		_ = rest.Solve(system, push) // mixed units draw a warning of the condition, and the miss is checked
	}
	miss := dense.Plus(dense.Product(system, rest), -1, push)
	if !(miss.Norm(2) <= dense.ModelError*push.Norm(2)) {
		return false
	}
	// Whatever the state's error, the input follows from it by the law itself.
	floats.Sub(move[states:], dense.Product(law, rest).RawMatrix().Data)
	copy(move[:states], rest.RawMatrix().Data)
	return true
}

// atRest returns a policy with the same law for player 1, whose setpoint is its rest point.
func (p *Policy) atRest() *Policy {
	if !p.pushed() {
		return p
	}
	moved := *p
	moved.XRef, moved.URef, _ = p.RestPoint()
	moved.Offset1 = nil
	return &moved
}

// checkPrediction refuses a law that would predict or plan about a rest point that it lacks.
func (p *Policy) checkPrediction() error {
	if _, _, rests := p.RestPoint(); rests || !p.HasMemory() && p.Lookahead == 0 {
		return nil
	}
	key := "lookahead"
	if p.HasMemory() {
		key = p.memoryKey()
	}
	return fault.Key(key, "needs a rest point to predict from, but %s; give that mode weight in Q", endlessPush)
}

// A restWarning matches [ErrNoRestPoint] in words of its own.
type restWarning struct{ error }

func (restWarning) Is(target error) bool { return target == ErrNoRestPoint }

// checkPush warns if offset1 and the drift leave no rest point within the limits.
func (p *Policy) checkPush() error {
	if !p.pushed() {
		return nil
	}
	_, u, rests := p.RestPoint()
	switch {
	case !rests:
		return restWarning{errors.New(endlessPush)}
	case p.Clamp(slices.Clone(u)):
		return restWarning{fmt.Errorf("with drift and offset1 the input at rest is %.6g, which is outside the limits, so the state will settle elsewhere, if at all", u)}
	}
	return nil
}
