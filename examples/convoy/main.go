// Command convoy links package control into a simulation loop of its own. Five
// carts close up and follow a moving setpoint, while the policy's adversary
// pushes back and a drag that the policy does not know of slows them.
//
//	go run ./examples/convoy
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/mflq/mflq/control"
)

// "ctrlrun solve game.yaml -o policy.json" made this.
//
//go:embed policy.json
var policyFile []byte

const carts, drag = 5, 0.02

func main() {
	policy, err := control.ParsePolicy("policy.json", policyFile)
	if err != nil {
		log.Fatal(err)
	}
	driver, driverErr := control.NewController(policy)
	wind, windErr := control.NewAdversary(policy)
	if err := errors.Join(driverErr, windErr); err != nil {
		log.Fatal(err)
	}

	// One row a cart: its distance from its slot in the convoy, and its speed.
	x := []float64{-6, 0, 3, 0, 0, 0, -2, 0, 4, 0}
	thrust, gust, setpoint := make([]float64, carts), make([]float64, carts), []float64{0, 2}
	for step := range 301 {
		now := float64(step) * policy.Dt
		setpoint[0] = setpoint[1] * now
		err := errors.Join(
			driver.SetReference(setpoint, nil), driver.StepAll(thrust, x),
			wind.SetReference(setpoint, nil), wind.StepAll(gust, x))
		if err != nil {
			log.Fatal(err)
		}
		worst := 0.0
		for cart := range carts {
			place, speed := &x[2*cart], &x[2*cart+1]
			worst = max(worst, math.Abs(*place-setpoint[0]))
			*speed += policy.Dt * (thrust[cart] + gust[cart] - drag**speed*math.Abs(*speed))
			*place += policy.Dt * *speed
		}
		if step%60 == 0 {
			fmt.Printf("%2.0f s: furthest cart %.2f m from its place, at a limit: %t\n", now, worst, driver.Clamped())
		}
	}
}
