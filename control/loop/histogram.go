package loop

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// precision gives 32 buckets to each doubling, so a quantile is at most 3% high.
const precision = 5

// A histogram counts durations. One goroutine adds, and any may read.
type histogram struct {
	counts   [(64 - precision) << precision]atomic.Uint64
	sum, max atomic.Int64
}

func (h *histogram) add(d time.Duration) {
	ns := uint64(max(d, 0))
	shift := max(bits.Len64(ns)-precision-1, 0)
	h.counts[shift<<precision+int(ns>>shift)].Add(1)
	h.sum.Add(int64(ns))
	if int64(ns) > h.max.Load() {
		h.max.Store(int64(ns))
	}
}

// bucketEnd returns the least duration above bucket i, in µs.
func bucketEnd(i int) float64 {
	shift := max(i>>precision-1, 0)
	return math.Ldexp(float64(i-shift<<precision+1), shift) / 1e3
}

// Latency summarises durations, in µs.
type Latency struct {
	Count   uint64   `json:"count"`
	Min     float64  `json:"min_us"`
	Mean    float64  `json:"mean_us"`
	P50     float64  `json:"p50_us"`
	P99     float64  `json:"p99_us"`
	Max     float64  `json:"max_us"`
	Buckets []Bucket `json:"histogram"` // doubling in width, from the first in use to the last
}

// A Bucket counts the durations below its bound that no earlier bucket counts.
type Bucket struct {
	Below float64 `json:"below_us"`
	Count uint64  `json:"count"`
}

func (h *histogram) summary() (l Latency) {
	var counts [len(h.counts)]uint64
	for i := range counts {
		counts[i] = h.counts[i].Load()
		l.Count += counts[i]
	}
	if l.Count == 0 {
		return l
	}
	l.Mean, l.Max = float64(h.sum.Load())/1e3/float64(l.Count), float64(h.max.Load())/1e3
	var seen uint64
	for i := 0; seen < l.Count; i++ {
		if seen == 0 && counts[i] == 0 {
			continue
		}
		if seen == 0 && i > 0 {
			l.Min = bucketEnd(i - 1)
		}
		if seen == 0 || i%(1<<precision) == 0 {
			l.Buckets = append(l.Buckets, Bucket{Below: bucketEnd(i | (1<<precision - 1))})
		}
		l.Buckets[len(l.Buckets)-1].Count += counts[i]
		if 2*seen < l.Count {
			l.P50 = min(bucketEnd(i), l.Max)
		}
		if 100*seen < 99*l.Count {
			l.P99 = min(bucketEnd(i), l.Max)
		}
		seen += counts[i]
	}
	return l
}
