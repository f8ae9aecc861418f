package fastmat_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
)

// A cart on a rail, pushed ten times a second.
func ExampleDLQR() {
	a := mat.NewDense(2, 2, []float64{1, 0.1, 0, 1})
	b := mat.NewDense(2, 1, []float64{0.005, 0.1})
	q := mat.NewDense(2, 2, []float64{1, 0, 0, 1})
	r := mat.NewDense(1, 1, []float64{1})

	k, _, err := fastmat.DLQR(a, b, q, r, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", k.RawRowView(0))
	// Output: [0.917 1.636]
}

// A solver that is kept allocates nothing, so it can follow a changing plant in a control loop.
func ExampleRiccati() {
	solver := fastmat.NewRiccati(1, 1)
	x, k, a, one := fastmat.New(1, 1), fastmat.New(1, 1), fastmat.New(1, 1), fastmat.New(1, 1)
	one.Set(0, 0, 1)
	for _, pole := range []float64{0.5, 1, 2} {
		a.Set(0, 0, pole)
		if err := solver.Solve(x, k, a, one, one, one, nil); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.3f\n", k.At(0, 0))
	}
	// Output:
	// 0.266
	// 0.618
	// 1.618
}
