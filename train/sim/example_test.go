package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func ExampleSimulate() {
	g, err := game.Parse("herd", []byte("{A: 0.9, A_bar: 0.2, B: 1, Q: 1, R: 1, gamma: 0.9, noise_cov: 0.1}"))
	if err != nil {
		log.Fatal(err)
	}
	solution, err := game.Solve(g)
	if err != nil {
		log.Fatal(err)
	}
	run, err := sim.Simulate(context.Background(), g, solution.Policy, sim.Scenario{Options: sim.Options{Agents: 50}, Steps: 100})
	if err != nil {
		log.Fatal(err)
	}
	exact, _ := game.PopulationCost(g, solution.Policy, 50)
	fmt.Printf("simulated %.2f ± %.2f, exact %.2f\n", run.Cost, run.StdErr, exact)
	// Output: simulated 4.55 ± 0.04, exact 4.52
}
