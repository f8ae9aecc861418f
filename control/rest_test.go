package control

import (
	"errors"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func pushedPolicy(t *testing.T, more string) *Policy {
	t.Helper()
	p, err := ParsePolicy("p", []byte("format: mflq-policy/1\nK1: [1, 2]\nL1: [0, 0.5]\nK2: [1, 1]\nL2: [2, 3]\noffset1: 0.25\noffset2: -4\nx_ref: [10, 20]\nu_ref: 7\n"+more))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOffsetsAddToTheLawWhateverThePlant(t *testing.T) {
	for plant, rests := range map[string]bool{
		"": true,
		"plant: {A: [[0.5, 1], [0, 1]], B1: [0, 1], drift: [1, 2]}":          true,
		"plant: {A: [[0.5, 1e9], [0, 1]], B1: [0, 1], drift: [1e9, 2]}":      true,
		"plant: {A: [[1, 1], [0, 1]], B1: [0, 1], drift: [-0.5, 0]}":         true, // the pushes on the first state cancel
		"plant: {A: [[1, 1], [0, 1]], B1: [0, 1], drift: [1, 2]}":            false,
		"plant: {A: [[0.9999999999, 1], [0, 1]], B1: [0, 1], drift: [1, 2]}": false,
	} {
		p := pushedPolicy(t, plant)
		first, _ := NewController(p)
		second, _ := NewAdversary(p)
		u, x, xbar := make([]float64, 2), []float64{12, 24}, []float64{11, 22}
		err := errors.Join(first.Step(u[:1], x, xbar), second.Step(u[1:], x, xbar))
		if want := []float64{7 + 0.25 - 5 - 1, -4 + 3 + 8}; err != nil || !floats.EqualApprox(u, want, 1e-13) {
			t.Errorf("with %q the inputs are %v, want %v: %v", plant, u, want, err)
		}
		xRest, uRest, found := p.RestPoint()
		if found != rests || errors.Is(p.CheckRest(), ErrNoRestPoint) == rests {
			t.Errorf("with %q the plant rests: %v, with the warning %v", plant, found, p.CheckRest())
		}
		if !rests || p.Plant == nil {
			continue
		}
		floats.Sub(xRest, p.XRef)
		next := mat.NewVecDense(2, nil)
		next.MulVec(p.Plant.A, mat.NewVecDense(2, xRest))
		next.AddScaledVec(next, uRest[0]-7, p.Plant.B1.ColView(0))
		floats.Add(next.RawVector().Data, p.Plant.Drift)
		if !floats.EqualApprox(next.RawVector().Data, xRest, 1e-12) {
			t.Errorf("with %q the state moves from %v to %v", plant, xRest, next.RawVector().Data)
		}
	}
}

func TestAPushThatCannotBeHeldIsNamed(t *testing.T) {
	if err := pushedPolicy(t, "u_min: 6\nplant: {A: [[0.5, 1], [0, 1]], B1: [0, 1], drift: [1, 2]}").CheckRest(); err == nil || !strings.Contains(err.Error(), "at rest is [5]") {
		t.Errorf("a rest input outside the limits gives %v", err)
	}
	if _, err := NewFleet(pushedPolicy(t, "delay: 1\nplant: {A: [[1, 1], [0, 1]], B1: [0, 1], drift: [1, 2]}"), FleetOptions{}); err == nil || !strings.Contains(err.Error(), "delay needs a rest point") {
		t.Errorf("a predictor without a rest point gives %v", err)
	}
	if _, err := ParsePolicy("p", []byte("format: mflq-policy/1\nK1: 1\nL1: 1\noffset2: 1")); err == nil || !strings.Contains(err.Error(), "offset2 is given, but K2 is not") {
		t.Errorf("an offset without its player gives %v", err)
	}
}
