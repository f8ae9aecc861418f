//go:build !unix

package loop

import "os"

// Without job control or hang-ups, no signal asks for any of these.

var stopSignal os.Signal

func notifyJobControl(chan<- os.Signal) {}
func suspends(os.Signal) bool           { return false }
func hasTerminal() bool                 { return false }
