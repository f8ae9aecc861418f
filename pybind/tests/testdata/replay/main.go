// Replay steps a Fleet of the policy that it is given, and prints each row's inputs and status.
// It reads the steps that control/export/testdata/replay.c does.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"

	"github.com/mflq/mflq/control"
)

var input = bufio.NewReader(os.Stdin)

// next reads one number, and ends the program when there is none.
func next[T any]() (value T) {
	if _, err := fmt.Fscan(input, &value); err != nil {
		os.Exit(0)
	}
	return value
}

// vector reads a length, and then that many numbers.
func vector[T any]() (v []T) {
	for range next[int]() {
		v = append(v, next[T]())
	}
	return v
}

func main() {
	policy, err := control.LoadPolicy(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fleet, err := control.NewFleet(policy, control.FleetOptions{Agents: next[int]()})
	if err != nil {
		log.Fatal(err)
	}
	_, _, inputs := fleet.Dims()
	for next[int]() == 0 {
		r := control.Reading{Y: vector[float64](), Mean: vector[float64](), XRef: vector[float64](), URef: vector[float64](), IDs: vector[int64]()}
		u := make([]float64, len(r.IDs)*inputs)
		if err := fleet.Step(u, r); err != nil {
			log.Fatal(err)
		}
		for i, status := range fleet.Status() {
			for _, v := range u[i*inputs:][:inputs] {
				fmt.Print(v, " ")
			}
			fmt.Println(status)
		}
	}
}
