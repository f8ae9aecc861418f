package control

import (
	"errors"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestStabilityOfEachBlock(t *testing.T) {
	scalar := func(v float64) *mat.Dense { return mat.NewDense(1, 1, []float64{v}) }
	for _, c := range []struct {
		k, l float64
		want string
	}{
		{1, 1, ""},
		{0.25, 1, "deviations from their mean have a pole of magnitude 1.25"},
		{1, 0.5, "mean has a pole of magnitude 1"},
		{1, 1e308, "magnitude +Inf"},
	} {
		p := scalarPolicy(c.k, c.l)
		p.K2 = scalar(100) // player 2 is silent in this test of stability
		p.Plant = &Plant{A: scalar(1.5), ABar: scalar(0.5), B1: scalar(1), B1Bar: scalar(1), B2: scalar(1)}
		err := p.CheckStable()
		if c.want == "" && err != nil || c.want != "" && (!errors.Is(err, ErrUnstable) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
