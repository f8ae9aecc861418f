// Package parallel shares numbered pieces of work between goroutines.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Spread runs worker on as many goroutines as can be kept busy, the caller's
// among them, and on at most workers; zero means all cores. Between them, their
// calls of next yield each number below count, a share at a time.
//
// If a worker panics, no more shares are given out, and the panic reaches the
// caller once the other workers have ended.
func Spread(workers, count, share int, worker func(next func() (int, bool))) {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	var team team
	run := func() {
		at, end := 0, 0
		worker(func() (int, bool) {
			at++
			if at >= end {
				end = int(team.taken.Add(int64(share)))
				at = end - share
			}
			return at, at < count
		})
	}
	for range min(workers, count/share) - 1 {
		team.others.Go(func() {
			defer team.catch(count)
			run()
		})
	}
	defer team.wait()
	defer team.catch(count)
	run()
}

// team is what the goroutines of one Spread share.
type team struct {
	taken   atomic.Int64
	others  sync.WaitGroup
	failure atomic.Pointer[workerPanic]
}

func (t *team) catch(count int) {
	if cause := recover(); cause != nil {
		t.taken.Store(int64(count))
		t.failure.CompareAndSwap(nil, &workerPanic{cause, debug.Stack()})
	}
}

func (t *team) wait() {
	t.others.Wait()
	if failure := t.failure.Load(); failure != nil {
		panic(failure)
	}
}

// workerPanic is a panic with the stack of the goroutine on which it began.
type workerPanic struct {
	cause any
	stack []byte
}

func (p *workerPanic) Error() string { return fmt.Sprintf("%v\n\n%s", p.cause, p.stack) }

func (p *workerPanic) Unwrap() error {
	err, _ := p.cause.(error)
	return err
}
