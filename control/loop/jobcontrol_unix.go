//go:build unix

package loop

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

var stopSignal os.Signal = unix.SIGSTOP

// notifyJobControl relays the requests to stop and continue the process.
func notifyJobControl(signals chan<- os.Signal) {
	signal.Notify(signals, unix.SIGTSTP, unix.SIGCONT)
	// These would stop a background job that uses its terminal, with no safe output.
	signal.Ignore(unix.SIGTTIN, unix.SIGTTOU)
}

func suspends(received os.Signal) bool { return received == unix.SIGTSTP }

// hasTerminal reports whether the process has a controlling terminal.
func hasTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		_ = unix.Close(fd) // nothing was written
	}
	return err == nil || err == unix.EBUSY // a terminal in exclusive mode
}
