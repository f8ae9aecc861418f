//go:build !linux

package loop

import (
	"os"
	"runtime"
	"time"

	"github.com/mflq/mflq/internal/fault"
)

// supports refuses what needs Linux's timers and scheduler. A simulation may tick, as no machine depends on it.
func supports(c *Config) error {
	if c.Rate != 0 && !c.Simulate || c.Spin != 0 || c.Priority != 0 || len(c.CPUs) > 0 || c.LockMemory || c.KeepAwake {
		return fault.Input("on %s the daemon runs lockstep UDP only: a rate, shared memory and the real-time options need Linux", runtime.GOOS)
	}
	return nil
}

type systemClock struct{ start time.Time }

func newSystemClock(bool) *systemClock { return &systemClock{time.Now()} }

func (c *systemClock) now() time.Duration                { return time.Since(c.start) }
func (c *systemClock) sleepUntil(deadline time.Duration) { time.Sleep(deadline - c.now()) }
func (c *systemClock) spinUntil(deadline time.Duration)  { c.sleepUntil(deadline) }

func (c *systemClock) yieldToCollector(time.Duration) {}

func runPinned(f func()) { f() }

func sleepFor(length time.Duration, _ bool) { time.Sleep(length) }

func prepareThread(*Config) ([]Grant, func()) { return nil, func() {} }

// stopProcess returns once the process is continued.
func stopProcess() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Signal(stopSignal) // a process may always signal itself
	}
}

// monotonicMicroseconds has no reader where there is no systemd.
func monotonicMicroseconds() int64 { return 0 }

func procPin() int { return 0 }

func procUnpin() {}
