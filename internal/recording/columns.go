// Package recording writes and reads recorded runs.
//
// A recording is CSV with a header, and one row for each agent at each step.
// Values are as the plant saw them, with no setpoint subtracted. Two steps form
// a transition only when their numbers are consecutive: the writer skips a
// number wherever it does not know that one state led to the next.
package recording

import "strconv"

// The columns that place a row.
const (
	Step  = "step"  // rises through the file
	Time  = "time"  // seconds since the run began
	Agent = "agent" // from 0, the row's place in its frame
)

// The stems of the numbered columns.
const (
	State     = "x"
	Input     = "u"    // player 1's, as applied
	Adversary = "w"    // player 2's, where it is known; the daemon never knows it
	Mean      = "xbar" // what the controller took for the population's mean
)

// Column names entry i of a vector: Column(State, 0) is "x1".
func Column(stem string, i int) string { return stem + strconv.Itoa(i+1) }
