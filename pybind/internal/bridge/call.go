package bridge

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"
)

// Callable is a Python function, which lasts as long as the call that was given it.
type Callable unsafe.Pointer

// ErrRaised says that Python code has raised an exception, which stays set on
// the calling thread and is what the user will see.
var ErrRaised = errors.New("exception in Python")

// Interpreter is Python as Go sees it.
type Interpreter interface {
	// OwnsThread reports whether this is a goroutine by which Python entered Go.
	// The other methods are for those alone, and take the GIL to run Python code.
	OwnsThread() bool
	// WithoutGIL lets other threads run during work. The caller holds the GIL.
	WithoutGIL(work func())
	// CheckSignals runs pending signal handlers, such as that of Ctrl-C.
	CheckSignals() error
	// Call calls f with keywords. Unless use is nil, f must return Args, which
	// last only as long as use runs.
	Call(f Callable, keywords Record, use func(Args)) error
}

// Python is set by the extension when it is loaded.
var Python Interpreter

// pollInterval bounds the wait for Ctrl-C.
const pollInterval = 40 * time.Millisecond

var epoch = time.Now()

// Call is one long call from Python, and the context of its work. The context
// ends when a signal handler or callback raises.
type Call struct {
	context.Context
	cancel      context.CancelFunc
	progress    Callable
	done, total atomic.Int64
	due         atomic.Int64  // when to poll next, as a duration since epoch
	asked       atomic.Uint32 // calls of Err
	raised      error         // used on Python's thread alone
	requests    chan func()   // nil when the work runs inline
}

// Run runs long work and shows its progress. The caller has released the GIL.
//
// Inline work saves the tens of microseconds that waking a thread costs, but
// notices Ctrl-C only when its own goroutine calls Err. Other work gets a new
// goroutine, and on Ctrl-C is cancelled and left behind, so it must not use
// Python's memory.
func Run(inline bool, progress Callable, work func(*Call) (any, error)) (value any, err error) {
	c := &Call{progress: progress}
	c.postpone()
	c.Context, c.cancel = context.WithCancel(context.Background())
	defer c.cancel()
	if inline {
		value, err = work(c)
	} else {
		value, err = c.await(work)
	}
	if c.raised != nil {
		return nil, c.raised
	}
	return value, err
}

// Finish is [Run] for work that cannot be cancelled, and shows no progress.
func Finish(brief bool, work func() (any, error)) (any, error) {
	if brief {
		return work()
	}
	return Run(false, nil, func(*Call) (any, error) { return work() })
}

// Aside is [Finish] for a caller that holds the GIL, which it releases unless
// the work is brief. An error ends the call, as in [Must].
func Aside(brief bool, work func() (any, error)) any {
	if brief {
		return Must(work())
	}
	var value any
	var err error
	Python.WithoutGIL(func() { value, err = Finish(false, work) })
	return Must(value, err)
}

// Brief reports whether dense algebra of these sizes ends within milliseconds.
func Brief(sizes ...int) bool { return slices.Max(sizes) <= 48 }

func (c *Call) await(work func(*Call) (any, error)) (any, error) {
	var value any
	var err error
	finished := make(chan struct{})
	c.requests = make(chan func())
	go func() {
		defer close(finished)
		defer Recover(&err)
		value, err = work(c)
	}()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for c.raised == nil {
		select {
		case <-finished:
			return value, err
		case request := <-c.requests:
			request()
		case <-ticker.C:
			c.poll()
		}
	}
	return nil, c.raised
}

// Err also gives Python its turn, when inline work calls it from Python's thread.
func (c *Call) Err() error {
	const callsPerReading = 8 // a small game's training would spend a tenth of its time on the clock
	if c.requests == nil && c.asked.Add(1)%callsPerReading == 0 && time.Since(epoch) > time.Duration(c.due.Load()) && Python.OwnsThread() && c.raised == nil {
		c.poll()
	}
	return c.Context.Err()
}

// InParts does count problems of a size in consecutive parts, each long enough
// to keep all cores busy, and reports progress between them.
func (c *Call) InParts(count, size int, work func(from, to int) error) error {
	// A multiple of the widest vector keeps the same problems side by side in the lanes.
	part := 8 * max(runtime.GOMAXPROCS(0), 25_000_000/(200+size*size*size))
	for from := 0; from < count; from += part {
		c.Report(int64(from), int64(count))
		if err := cmp.Or(work(from, min(from+part, count)), c.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Report records progress, from any goroutine. A total of zero is unknown.
func (c *Call) Report(done, total int64) {
	c.done.Store(done)
	c.total.Store(total)
}

// Callback calls f on the thread that Python called from, where the user's
// code expects to run, and passes what it returns to use. Inline work must
// call it from its own goroutine; other work may from any.
func (c *Call) Callback(f Callable, keywords Record, use func(Args)) error {
	if c.requests == nil {
		if c.raised != nil {
			return c.raised
		}
		return c.note(Python.Call(f, keywords, use))
	}
	reply := make(chan error, 1)
	request := func() {
		var err error
		defer func() { reply <- err }()
		defer Recover(&err)
		err = c.note(Python.Call(f, keywords, use))
	}
	select {
	case c.requests <- request:
		return <-reply
	case <-c.Done():
		return c.Err()
	}
}

func (c *Call) poll() {
	if c.note(Python.CheckSignals()) == nil && c.progress != nil {
		_ = c.note(Python.Call(c.progress, Record{"done": c.done.Load(), "total": c.total.Load()}, nil))
	}
	c.postpone()
}

func (c *Call) postpone() { c.due.Store(int64(time.Since(epoch) + pollInterval)) }

// note ends the call if Python has raised.
func (c *Call) note(err error) error {
	if err != nil {
		c.raised = err
		c.cancel()
	}
	return err
}
