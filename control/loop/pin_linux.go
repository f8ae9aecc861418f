package loop

import (
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Every 10 ms Go preempts a goroutine that has not yielded, and a locked thread
// then resumes only with the help of another, which has ordinary priority. On a
// busy machine that loses whole ticks. So a dedicated loop holds its P, as sync.Pool does,
// and waits in raw system calls. While it does, it must never park: no channel
// and no lock. The world cannot stop either, so no path may go longer than a few
// times pollInterval without yieldToCollector. The runtime promises to keep these two
// symbols (go.dev/issue/67401).

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

var addingProcessor sync.Mutex

// runPinned runs f beyond the reach of Go's scheduler, on a P that it adds for the purpose.
// The calling thread must be locked, and end with its goroutine.
func runPinned(f func()) {
	addProcessors(1)
	defer addProcessors(-1)
	// The scheduler's requests to yield would only interrupt the loop's waits.
	var preemption unix.Sigset_t
	preemption.Val[0] = 1 << (unix.SIGURG - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &preemption, nil) // fails only for a wrong first argument
	procPin()
	f()
	procUnpin()
}

func addProcessors(count int) {
	addingProcessor.Lock()
	defer addingProcessor.Unlock()
	runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)+count))
}

// yieldToCollector lets the collector have the loop's P and stack for a moment, if it is pinned.
// Nothing between the unpin and the pin checks the stack, so nothing there yields.
func (c *systemClock) yieldToCollector(length time.Duration) {
	if !c.pinned {
		return
	}
	moment := unix.NsecToTimespec(int64(length))
	procUnpin()
	_, _, _ = syscall.Syscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&moment)), 0, 0)
	procPin()
}
