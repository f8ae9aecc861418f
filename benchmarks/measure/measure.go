// Package measure times pieces of work side by side, and reports them to the driver.
package measure

import (
	"encoding/json"
	"log"
	"math"
	"os"
	"time"
)

// A Measurement is one line of a suite's output. Times are in nanoseconds.
type Measurement struct {
	Work   string  `json:"work"`
	Size   string  `json:"size"`
	Peer   string  `json:"peer"`
	Ours   float64 `json:"ours"`
	Theirs float64 `json:"theirs"`
	// Target is the least Theirs/Ours wanted at this size, and MeanTarget the
	// least geometric mean over the work's sizes. Zero means none.
	Target     float64 `json:"target,omitempty"`
	MeanTarget float64 `json:"mean_target,omitempty"`
}

// Report prints m for the driver.
func (m Measurement) Report() {
	if err := json.NewEncoder(os.Stdout).Encode(m); err != nil {
		log.Fatal(err)
	}
}

// Work does its job the given number of times.
type Work func(calls int)

// Best returns each work's least time for one call. The works take turns in
// batches of half a millisecond or more, so a busy moment falls on all alike.
func Best(works ...Work) []float64 {
	const batch, rounds, patience = 500 * time.Microsecond, 25, time.Second
	calls, best := make([]int, len(works)), make([]float64, len(works))
	for i, work := range works {
		for calls[i] = 1; timed(work, calls[i]) < batch; {
			calls[i] *= 2
		}
		best[i] = math.Inf(1)
	}
	for round, start := 0, time.Now(); round < 3 || round < rounds && time.Since(start) < patience; round++ {
		for i, work := range works {
			best[i] = min(best[i], float64(timed(work, calls[i]))/float64(calls[i]))
		}
	}
	return best
}

func timed(work Work, calls int) time.Duration {
	start := time.Now()
	work(calls)
	return time.Since(start)
}
