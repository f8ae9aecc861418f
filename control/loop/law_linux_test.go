package loop

import (
	"strings"
	"testing"
)

func TestReloadRefusesSurprises(t *testing.T) {
	const keys = "K1: 1\nL1: 1\ndt: 0.5\nx_ref: 1\nu_ref: 1\nu_min: -2\nu_max: 2\nplant: {A: 1.5, B1: 1}"
	for _, c := range []struct{ old, new, want string }{
		{"K1: 1", "K1: 1.25", ""},
		{"u_max: 2", "u_max: 3", ""},
		{"plant: {A: 1.5, B1: 1}", "", ""},
		{keys, "K1: [1, 1]\nL1: [1, 1]", "2 states and 1 inputs"},
		{"dt: 0.5", "dt: 0.25", "changes dt"},
		{"dt: 0.5", "", "changes dt"},
		{"dt: 0.5", "dt: 0.5\nC: 1", "changes the sensors"},
		{"x_ref: 1", "", "drops x_ref"},
		{"u_ref: 1", "", "drops u_ref"},
		{"u_min: -2", "", "drops u_min"},
		{"u_max: 2", "u_max: [null]", "drops u_max"},
		{"u_min: -2", "u_min: 0.5", "safe output [0] is outside"},
		{"u_max: 2", "u_max: -1", "u_ref is above u_max"},
		{"L1: 1", "L1: 0", "unstable"},
		{keys, "K1: 0\nL1: 1\ndt: 0.5\nx_ref: 1\nu_ref: 1\nu_min: -2\nu_max: 2", "unstable"},
	} {
		l, err := New(parse(t, keys), Config{Simulate: true, SafeOutput: []float64{0}})
		if err != nil {
			t.Fatal(err)
		}
		err = l.Reload(parse(t, strings.Replace(keys, c.old, c.new, 1)))
		if swapped := l.Stats().Swaps == 1; swapped != (c.want == "") || !swapped && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.new, err, c.want)
		}
	}
}

func TestReloadKeepsTheOrderOfNames(t *testing.T) {
	l, err := New(parse(t, "K1: [1, 2]\nplant: {A: [[0.5, 0], [0, 0.5]], B1: [0.1, 0.1]}\nstates: [a, b]"), Config{Simulate: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := l.Reload(parse(t, "K1: [2, 1]\nstates: [b, a]")); err == nil || !strings.Contains(err.Error(), "names") {
		t.Errorf("got %v", err)
	}
}
