package loop

import "sync/atomic"

// A ring passes values from one goroutine to another, and makes neither wait.
type ring[T any] struct {
	values        []T
	written, read atomic.Uint64
}

// newRing touches every page, so that the loop takes no page fault later.
func newRing[T any](size int) *ring[T] {
	r := &ring[T]{values: make([]T, size)}
	clear(r.values)
	return r
}

// put adds all the parts, or none if they do not fit.
func (r *ring[T]) put(parts ...[]T) bool {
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

func (r *ring[T]) empty() bool { return r.read.Load() == r.written.Load() }

// take fills dst with values that have been put.
func (r *ring[T]) take(dst []T) {
	at := r.read.Load() % uint64(len(r.values))
	copy(dst[copy(dst, r.values[at:]):], r.values)
	r.read.Add(uint64(len(dst)))
}
