package loop

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func supports(*Config) error { return nil }

// systemClock reads Go's monotonic clock, which needs no system call, and sleeps on the kernel's.
type systemClock struct {
	start  time.Time
	offset time.Duration // CLOCK_MONOTONIC at start
	pinned bool          // the loop runs pinned
}

func newSystemClock(pinned bool) *systemClock {
	c := &systemClock{start: time.Now(), offset: math.MaxInt64, pinned: pinned}
	// Both count the same ticks; the least of a few differences is the truest.
	for range 8 {
		var kernel unix.Timespec
		now := c.now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &kernel) // fails only for an unknown clock
		c.offset = min(c.offset, time.Duration(kernel.Nano())-now)
	}
	return c
}

func (c *systemClock) now() time.Duration { return time.Since(c.start) }

func (c *systemClock) sleepUntil(deadline time.Duration) {
	for c.now() < deadline {
		sleep(unix.TIMER_ABSTIME, c.offset+deadline, c.pinned)
	}
}

func (c *systemClock) spinUntil(deadline time.Duration) {
	for c.now() < deadline {
	}
}

// sleepFor is a sleep that may be shorter than Go's millisecond.
func sleepFor(length time.Duration, pinned bool) { sleep(0, length, pinned) }

// sleep may wake early. Like every wait of the loop, it tells Go's scheduler unless it is pinned.
func sleep(flags int, t time.Duration, pinned bool) {
	spec := unix.NsecToTimespec(int64(t))
	if pinned {
		_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_MONOTONIC, uintptr(flags), uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
	} else {
		_ = unix.ClockNanosleep(unix.CLOCK_MONOTONIC, flags, &spec, nil)
	}
}

// prepareThread asks for what config wants of the calling thread, and reports what it got.
func prepareThread(config *Config) (grants []Grant, release func()) {
	// The default slack would let each wake-up come 50 µs late.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	ask := func(what string, err error, remedy string) {
		grant := Grant{What: what, Granted: err == nil}
		if err != nil {
			grant.Why = fmt.Sprintf("%v; %s", err, remedy)
		}
		grants = append(grants, grant)
	}
	if config.LockMemory {
		ask("locked memory", unix.Mlockall(unix.MCL_CURRENT|unix.MCL_FUTURE), "it needs CAP_IPC_LOCK or LimitMEMLOCK=infinity")
	}
	release = func() {}
	if config.KeepAwake {
		// The kernel honours a wake-up latency of zero for as long as this file is open.
		file, err := os.OpenFile("/dev/cpu_dma_latency", os.O_WRONLY, 0)
		if err == nil {
			_, err = file.Write(make([]byte, 4))
			release = func() { file.Close() }
		}
		ask("processors kept awake", err, "it needs write access to that file")
	}
	if len(config.CPUs) > 0 {
		ask(fmt.Sprint("processors ", config.CPUs), setAffinity(config.CPUs), "name only processors that the process may use")
	}
	if config.Priority != 0 {
		attributes := unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: uint32(config.Priority)}
		ask(fmt.Sprint("FIFO priority ", config.Priority), unix.SchedSetAttr(0, &attributes, 0), "it needs CAP_SYS_NICE or LimitRTPRIO")
	}
	return grants, release
}

// setAffinity confines the calling thread. The kernel is content with any one of the processors, so the set is read back.
func setAffinity(cpus []int) error {
	var asked, got unix.CPUSet
	for _, cpu := range cpus {
		asked.Set(cpu)
	}
	if err := errors.Join(unix.SchedSetaffinity(0, &asked), unix.SchedGetaffinity(0, &got)); err != nil {
		return err
	}
	if missing := slices.DeleteFunc(slices.Clone(cpus), got.IsSet); len(missing) > 0 {
		return fmt.Errorf("the loop has all but %v", missing)
	}
	return nil
}

// stopProcess returns once the process is continued. The signal goes to the calling thread, so that it runs no further.
func stopProcess() { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), stopSignal.(unix.Signal)) }

// monotonicMicroseconds is the stamp that systemd wants on a reload.
func monotonicMicroseconds() int64 { return newSystemClock(false).offset.Microseconds() }
