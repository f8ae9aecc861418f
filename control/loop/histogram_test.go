package loop

import (
	"testing"
	"time"
)

func TestHistogramQuantilesAreCloseAndNeverLow(t *testing.T) {
	var h histogram
	for i := range time.Duration(1000) {
		h.add((i + 1) * time.Microsecond)
	}
	l := h.summary()
	near := func(got, want float64) bool { return got >= want && got <= 1.032*want }
	if l.Count != 1000 || l.Mean != 500.5 || l.Max != 1000 || !near(1, l.Min) || !near(l.P50, 500) || !near(l.P99, 990) {
		t.Errorf("%+v", l)
	}
	below := uint64(0)
	for _, bucket := range l.Buckets {
		below += bucket.Count
		if below != min(uint64(bucket.Below), 1000) {
			t.Errorf("%d durations below %v µs", below, bucket.Below)
		}
	}
}
