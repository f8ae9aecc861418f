package control_test

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
)

func TestAControllerTakesEachStepsLaw(t *testing.T) {
	p := &control.Policy{Horizon: 2, K1: mat.NewDense(2, 1, []float64{1, 2}), L1: mat.NewDense(2, 1, []float64{3, 4}), Offset1: []float64{5, 6}}
	p.XRef, p.URef = []float64{1}, []float64{10}
	c, err := control.NewController(p)
	if err != nil {
		t.Fatal(err)
	}
	u, x, xbar := make([]float64, 2), []float64{3, 1}, []float64{2}
	allocations := testing.AllocsPerRun(3, func() {
		for step, want := range [...][2]float64{{11, 13}, {10, 14}} {
			if err := c.StepAllAt(step, u, x, nil); err != nil || !slices.Equal(u, want[:]) {
				t.Errorf("step %d gives %v and %v, want %v", step, u, err, want)
			}
			if err := c.StepAt(step, u[1:], x[:1], xbar); err != nil || u[1] != want[0] {
				t.Errorf("step %d gives one agent %v and %v, want %v", step, u[1], err, want[0])
			}
		}
	})
	if allocations > 0 {
		t.Errorf("the steps allocate %v times", allocations)
	}
	for _, err := range []error{c.Step(u[:1], x[:1], xbar), c.StepAll(u, x), c.StepAround(u, x, xbar)} {
		if err == nil || !strings.Contains(err.Error(), "give t") {
			t.Errorf("a step without its number gives %v", err)
		}
	}
}
