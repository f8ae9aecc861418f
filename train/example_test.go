package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

// The plant is unstable, and training still needs no start and no step size.
func ExampleTrain() {
	g, err := game.Parse("example", []byte("{A: 1.2, A_bar: -0.4, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5}"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := train.Train(context.Background(), g, train.Options{Method: train.Natural, Scheme: train.Alternating})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("K1 = %.4f and L1 = %.4f: %s\n", result.Policy.K1.At(0, 0), result.Policy.L1.At(0, 0), result.Reason)
	// Output: K1 = 0.9461 and L1 = 0.5329: the gains are a certified saddle point
}
