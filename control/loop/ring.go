package loop

import "sync/atomic"

// A ring passes values from one goroutine to another, and makes neither wait.
type ring struct {
	values        []float64
	written, read atomic.Uint64
}

// newRing touches every page, so that the loop takes no page fault later.
func newRing(size int) *ring {
	r := &ring{values: make([]float64, size)}
	for i := range r.values {
		r.values[i] = 1
	}
	return r
}

// put adds all the parts, or none if they do not fit.
func (r *ring) put(parts ...[]float64) bool {
	at, size := r.written.Load(), uint64(len(r.values))
	end := at
	for _, part := range parts {
		end += uint64(len(part))
	}
	if end-r.read.Load() > size {
		return false
	}
	for _, part := range parts {
		copy(r.values, part[copy(r.values[at%size:], part):])
		at += uint64(len(part))
	}
	r.written.Store(end)
	return true
}

func (r *ring) empty() bool { return r.read.Load() == r.written.Load() }

// take fills dst with values that have been put.
func (r *ring) take(dst []float64) {
	at := r.read.Load() % uint64(len(r.values))
	copy(dst[copy(dst, r.values[at:]):], r.values)
	r.read.Add(uint64(len(dst)))
}
