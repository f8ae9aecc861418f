package measure

import (
	"log"
	"strconv"
)

// Judged has the numbers of states that people use most, on which the targets are set.
var Judged = []int{2, 3, 4, 5, 6, 8, 12, 16, 24, 32}

// Draws is how many random problems of a size are timed, where the work depends on the problem.
const Draws = 8

// Sizes reads numbers of states from a suite's arguments. With none, it returns the Judged ones.
func Sizes(args []string) (sizes []int) {
	for _, arg := range args {
		n, err := strconv.Atoi(arg)
		if err != nil {
			log.Fatal(err)
		}
		sizes = append(sizes, n)
	}
	if sizes == nil {
		return Judged
	}
	return sizes
}

// Inputs returns the number of inputs that goes with a size. The Eigen peers' m agrees with it.
func Inputs(states int) int {
	switch {
	case states < 4:
		return 1
	case states < 8:
		return 2
	case states < 16:
		return 4
	}
	return max(8, states/4)
}
