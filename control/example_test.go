package control_test

import (
	"fmt"
	"log"

	"github.com/mflq/mflq/control"
)

func Example() {
	policy, err := control.LoadPolicy("testdata/cart.json")
	if err != nil {
		log.Fatal(err)
	}
	controller, err := control.NewController(policy)
	if err != nil {
		log.Fatal(err)
	}
	x := []float64{ // position and speed of three carts
		1, 0,
		2, 0,
		-3, 0,
	}
	u := make([]float64, 3)
	if err := controller.StepAll(u, x); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f, clamped: %t\n", u, controller.Clamped())
	// Output: [2.6 1.7 4.0], clamped: true
}
