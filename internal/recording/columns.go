// Package recording writes and reads recorded runs.
//
// A recording is CSV with a header, and one row for each agent at each step.
// Values are as the plant saw them, with no setpoint subtracted. Two steps form
// a transition only when their numbers are consecutive: the writer skips a
// number wherever it does not know that one state led to the next. Logs from
// elsewhere may have other names (header.go), and times or nothing in place of steps (clock.go).
package recording

import (
	"regexp"
	"slices"
	"strconv"
)

// The columns that place a row.
const (
	Step  = "step"  // rises through the file
	Time  = "time"  // seconds since the run began
	Agent = "agent" // its id, or else its place in the frame, from 0
)

// Status is the column that says how the daemon served a row.
const Status = "status"

var unread = []string{"coasting", "failsafe"}

// Unread reports whether a status says that the row's reading did not count.
func Unread(status string) bool { return slices.Contains(unread, status) }

// The stems of the numbered columns.
const (
	State     = "x"
	Sensor    = "y" // in place of the state, under a C
	XRef      = "x_ref"
	URef      = "u_ref"
	Input     = "u"    // player 1's, as applied
	Adversary = "w"    // player 2's, where it is known; the daemon never knows it
	Mean      = "xbar" // what the controller took for the population's mean
)

// formula matches the start of a name that a spreadsheet would work out. A header has an apostrophe before it.
var formula = regexp.MustCompile(`^'*[-=+@]`)

// Column names entry i of a vector: Column(State, 0) is "x1".
func Column(stem string, i int) string { return stem + strconv.Itoa(i+1) }
