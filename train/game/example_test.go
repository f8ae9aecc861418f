package game_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/train/game"
)

// Carts are pushed by a force and by a gust. Keeping together matters more than reaching the origin.
func ExampleSolve() {
	g, err := game.New(game.Spec{
		Continuous: true, Dt: 0.1,
		A:  mat.NewDense(2, 2, []float64{0, 1, 0, 0}),
		B1: mat.NewDense(2, 1, []float64{0, 1}), R1: game.Diag(1),
		B2: mat.NewDense(2, 1, []float64{0, 1}), R2: game.Diag(10),
		Q: game.Diag(4, 1), QBar: game.Diag(-3, 0),
	})
	if err != nil {
		log.Fatal(err)
	}
	solution, err := game.Solve(g)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("K1 = %.2f\nL1 = %.2f\n", solution.Policy.K1.RawRowView(0), solution.Policy.L1.RawRowView(0))
	fmt.Println("saddle point:", solution.Certificate().Saddle)
	// Output:
	// K1 = [1.89 2.26]
	// L1 = [0.97 1.76]
	// saddle point: true
}

func ExampleBreakdownLevel() {
	g, err := game.Parse("example", []byte("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 1}"))
	if err != nil {
		log.Fatal(err)
	}
	level, err := game.BreakdownLevel(g)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("R2 must be above %.2f\n", level)
	// Output: R2 must be above 1.81
}
