package main

import (
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// Machines have slower poles than random plants do, and the more so the faster they are sampled.

// A model is a machine in continuous time, linearised at rest, in SI units.
type model struct {
	name           string
	states, inputs int
	// entries has those of [A B] that are not zero.
	entries []entry
}

type entry struct {
	row, col int
	value    float64
}

const gravity = 9.81

var models = []model{
	// The angle, speed and current of a motor that a voltage drives.
	{"servo", 3, 1, []entry{{0, 1, 1}, {1, 1, -0.5}, {1, 2, 50}, {2, 1, -10}, {2, 2, -200}, {2, 3, 200}}},
	// A cart of 1 kg under 0.2 kg on a pole of 0.5 m: place, tilt and their rates.
	{"cart-pole", 4, 1, []entry{{0, 2, 1}, {1, 3, 1}, {2, 1, -0.2 * gravity}, {3, 1, 2.4 * gravity}, {2, 4, 1}, {3, 4, -2}}},
	// Two rotors on a bar of 0.5 kg: place, height, tilt and their rates.
	{"planar quadrotor", 6, 2, []entry{{0, 3, 1}, {1, 4, 1}, {2, 5, 1}, {3, 2, -gravity}, {4, 6, 2}, {4, 7, 2}, {5, 6, 40}, {5, 7, -40}}},
	// Position, attitude and their rates, under thrust and three torques.
	{"quadrotor", 12, 4, []entry{
		{0, 6, 1}, {1, 7, 1}, {2, 8, 1}, {3, 9, 1}, {4, 10, 1}, {5, 11, 1}, {6, 4, gravity}, {7, 3, -gravity},
		{8, 12, 1}, {9, 13, 100}, {10, 14, 100}, {11, 15, 50},
	}},
}

// sampled returns the model's Riccati equation under a zero-order hold, with unit weights.
func (d model) sampled(hertz int) equation {
	n, m := d.states, d.inputs
	joined := mat.NewDense(n+m, n+m, nil)
	for _, e := range d.entries {
		joined.Set(e.row, e.col, e.value/float64(hertz))
	}
	var held mat.Dense
	held.Exp(joined)
	return equation{
		size: fmt.Sprintf("%s at %d Hz", d.name, hertz),
		a:    mat.DenseCopyOf(held.Slice(0, n, 0, n)), b: mat.DenseCopyOf(held.Slice(0, n, n, n+m)), q: dense.Identity(n), r: dense.Identity(m),
	}
}
