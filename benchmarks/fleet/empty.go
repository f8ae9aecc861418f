package main

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/control"
)

// emptyStep has the arguments and result of a Controller's Step.
//
//go:noinline
func emptyStep(*control.Controller, []float64, []float64, []float64) error { return nil }

func compareWithEmptyCall(rng *rand.Rand, n int) {
	m := measure.Inputs(n)
	c := must(control.NewController(&control.Policy{K1: normals(rng, m, n, 1), L1: normals(rng, m, n, 1)}))
	u, x, xbar := make([]float64, m), normals(rng, 1, n, 1).RawRowView(0), normals(rng, 1, n, 1).RawRowView(0)
	times := measure.Best(func(calls int) {
		for range calls {
			if err := c.Step(u, x, xbar); err != nil {
				log.Fatal(err)
			}
		}
	}, func(calls int) {
		for range calls {
			if err := emptyStep(c, u, x, xbar); err != nil {
				log.Fatal(err)
			}
		}
	})
	measure.Measurement{Work: "small control step", Size: fmt.Sprintf("%d x %d", n, m), Peer: "an empty Go call", Ours: times[0], Theirs: times[1], Target: 0.25}.Report()
}
