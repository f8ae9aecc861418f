package train_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// tank is a plant of one state, x' = 1.1x + u, in both blocks.
type tank struct{}

func (tank) Rollouts(_ context.Context, batch *sim.Batch) (*sim.Outcome, error) {
	out := &sim.Outcome{}
	for i, seed := range batch.Seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		run := func(gain float64) (cost, moment float64) {
			x, discount := random.NormFloat64(), 1.0
			for range batch.Horizon {
				u := -gain * x
				cost, moment = cost+discount*(x*x+u*u), moment+discount*x*x
				x, discount = 1.1*x+u, discount*batch.Gamma
			}
			return cost, moment
		}
		costY, sy := run(batch.K1[i])
		costZ, sz := run(batch.L1[i])
		out.Cost, out.Sy, out.Sz = append(out.Cost, costY+costZ), append(out.Sy, sy), append(out.Sz, sz)
	}
	return out, nil
}

func ExampleTrain_simulator() {
	// The game gives the sizes, weights and discount. Its dynamics are not read.
	g, err := game.Parse("tank", []byte("{A: 0, B: 0, Q: 1, R: 1, gamma: 0.9}"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := train.Train(context.Background(), g, train.Options{Simulator: tank{}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("K1 = %.2f, converged: %v\n", result.Policy.K1.At(0, 0), result.Converged)
	// Output: K1 = 0.67, converged: true
}

func ExampleIdentify() {
	guess, err := game.Parse("tank", []byte("{A: 1, B: 1, Q: 1, R: 1}"))
	if err != nil {
		log.Fatal(err)
	}
	run := &sim.Trajectory{Steps: 8, Agents: 1, X: []float64{0}, U1: []float64{1, -2, 0, 3, 1, -1, 2, 0}}
	for t, u := range run.U1 {
		run.X = append(run.X, 0.8*run.X[t]+0.5*u)
	}
	fitted, err := train.Identify(guess, run)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("A = %.2f, B1 = %.2f\n", fitted.Spec().A.At(0, 0), fitted.Spec().B1.At(0, 0))
	// Output: A = 0.80, B1 = 0.50
}
