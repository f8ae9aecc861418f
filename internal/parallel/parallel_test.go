package parallel

import (
	"errors"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAPanicOfAnyWorkerReachesTheCaller(t *testing.T) {
	const workers = 4
	for failing := range int64(workers) {
		var started, ended atomic.Int64
		err := func() (err error) {
			defer func() { err, _ = recover().(error) }()
			Spread(workers, math.MaxInt/2, 1, func(next func() (int, bool)) {
				defer ended.Add(1)
				if started.Add(1) == failing+1 {
					panic(io.ErrNoProgress)
				}
				for more := true; more; {
					_, more = next()
				}
			})
			return nil
		}()
		if !errors.Is(err, io.ErrNoProgress) || !strings.Contains(err.Error(), "parallel_test.go") || ended.Load() != workers {
			t.Errorf("worker %d: got %v after %d had ended", failing, err, ended.Load())
		}
	}
}
