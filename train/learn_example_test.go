package train_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

// A reactor is an unstable plant with one state and one input.
type reactor struct {
	x      float64
	random *rand.Rand
}

func (r *reactor) Reset(seed uint64) ([]float64, error) {
	r.random = rand.New(rand.NewPCG(seed, 0))
	r.x = r.random.NormFloat64()
	return []float64{r.x}, nil
}

func (r *reactor) Step(u []float64) (x []float64, done bool, err error) {
	r.x = 1.5*r.x + u[0] + 0.1*r.random.NormFloat64()
	return []float64{r.x}, false, nil
}

func ExampleLearn() {
	costs := game.Spec{Q: game.Diag(1), R1: game.Diag(1)}
	learned, err := train.Learn(context.Background(), &reactor{}, costs, train.LearnOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("A = %.1f, K1 = %.1f\n", learned.Game.Spec().A.At(0, 0), learned.Policy.K1.At(0, 0))
	// Output: A = 1.5, K1 = 1.1
}
