// Package parallel shares numbered pieces of work between goroutines.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Spread runs worker on as many goroutines as can be kept busy, the caller's
// among them, and on at most workers; zero means all cores. Between them, their
// calls of next yield each number below count, a share at a time.
func Spread(workers, count, share int, worker func(next func() (int, bool))) {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	var taken atomic.Int64
	run := func() {
		at, end := 0, 0
		worker(func() (int, bool) {
			if at++; at >= end {
				end = int(taken.Add(int64(share)))
				at = end - share
			}
			return at, at < count
		})
	}
	var others sync.WaitGroup
	for range min(workers, count/share) - 1 {
		others.Go(run)
	}
	run()
	others.Wait()
}
