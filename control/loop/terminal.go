package loop

import "time"

const (
	// terminalLag is how long a terminal may outlast its SIGHUP: some emulators signal first, and then close.
	terminalLag = 100 * time.Millisecond
	// hangupLag is how long SIGHUPs may follow the closing: the shell sends one, and the kernel another as the shell exits.
	hangupLag = 500 * time.Millisecond
)

// A terminal tells the SIGHUP of a hang-up from a request to reload. The signals are alike,
// as a shell passes a hang-up on with kill, so it goes by when the controlling terminal was lost.
type terminal struct {
	attached bool
	lost     time.Time
}

func findTerminal() *terminal { return &terminal{attached: hasTerminal()} }

// due delivers when it is time to check. A disowned job loses its terminal without a signal.
func (t *terminal) due() <-chan time.Time {
	if !t.attached {
		return nil
	}
	return time.After(terminalLag)
}

func (t *terminal) check() {
	if t.attached && !hasTerminal() {
		t.attached, t.lost = false, time.Now()
	}
}

// hungUp reports whether the SIGHUP just received came with the loss of the terminal.
func (t *terminal) hungUp() bool {
	if t.attached {
		time.Sleep(terminalLag)
		t.check()
	}
	return time.Since(t.lost) < hangupLag
}
