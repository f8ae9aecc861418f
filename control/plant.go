package control

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// ErrNoRestPoint matches the warning of an x_ref that the plant would leave, or of a drift that the policy does not halt.
var ErrNoRestPoint = errors.New("x_ref is no rest point of the plant without an input")

// A Plant is one step of an agent's dynamics, measured from the setpoint:
//
//	x′ = Ax + Āx̄ + B₁u₁ + B̄₁ū₁ + B₂u₂ + B̄₂ū₂ + drift
//
// A and B1 are required; any other field that is nil is zero.
type Plant struct {
	A     *mat.Dense `key:"A,required" shape:"states,states"`
	ABar  *mat.Dense `key:"A_bar" shape:"states,states"`
	B1    *mat.Dense `key:"B1,required" shape:"states,inputs"`
	B1Bar *mat.Dense `key:"B1_bar" shape:"states,inputs"`
	B2    *mat.Dense `key:"B2" shape:"states,inputs2"`
	B2Bar *mat.Dense `key:"B2_bar" shape:"states,inputs2"`
	Drift []float64  `key:"drift" shape:"states"`
}

// mean returns A + Ā and B₁ + B̄₁.
func (p *Plant) mean() (a, b *mat.Dense) { return sum(p.A, p.ABar), sum(p.B1, p.B1Bar) }

// CheckRest warns of a valid policy whose x_ref comes without the input that holds it, or whose offset1 and drift
// leave no rest point within the limits. A plant that was linearised about x_ref rests there by construction.
func (p *Policy) CheckRest() error { return cmp.Or(p.checkReference(), p.checkPush()) }

func (p *Policy) checkReference() error {
	if p.Plant == nil || p.XRef == nil || p.URef != nil {
		return nil
	}
	a, b := p.Plant.mean()
	states, inputs, _ := p.Dims()
	// The input must make up (I − A)·x_ref. Each row is measured against its terms.
	shortfall, reach := mat.NewVecDense(states, nil), mat.DenseCopyOf(b)
	for i, x := range p.XRef {
		size := math.Abs(x)
		for j, v := range a.RawRowView(i) {
			size += math.Abs(v * p.XRef[j])
		}
		if size == 0 {
			size = cmp.Or(floats.Norm(b.RawRowView(i), 1), 1)
		}
		shortfall.SetVec(i, (x-floats.Dot(a.RawRowView(i), p.XRef))/size)
		floats.Scale(1/size, reach.RawRowView(i))
	}
	if !(shortfall.Norm(2) > dense.ModelError) {
		return nil
	}
	const linearised = "if the plant was linearised about x_ref, say so with u_ref: 0"
	hold, left := dense.LeastSquares(reach, shortfall)
	if !(left <= dense.ModelError) {
		return fmt.Errorf("%w, and no u_ref holds it, so the state will settle elsewhere; %s", ErrNoRestPoint, linearised)
	}
	entries := make([]string, inputs)
	for i, u := range hold {
		entries[i] = fmt.Sprintf("%.8g", u)
	}
	beyond := ""
	if p.Clamp(hold) {
		beyond = ", but is outside the limits"
	}
	return fmt.Errorf("%w, so the state will settle elsewhere; u_ref: [%s] would hold it%s; %s", ErrNoRestPoint, strings.Join(entries, ", "), beyond, linearised)
}

func sum(m, bar *mat.Dense) *mat.Dense {
	if bar == nil {
		return m
	}
	return dense.Plus(m, 1, bar)
}
