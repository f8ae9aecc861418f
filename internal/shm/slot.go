package shm

import "sync/atomic"

// A Slot holds the newest frame going one way through shared memory. It is a
// sequence lock: the writer never waits, and a reader never takes a frame that
// is half written, even when the writer has died.
type Slot struct {
	// The low half of the stamp counts, and is odd during a write; the high half is the frame's length.
	stamp *atomic.Uint64
	frame []byte
	last  uint64 // the stamp that this side last wrote or read
	fence atomic.Uint32
}

// Write replaces the slot's frame. Like Read it is nosplit, so that it never yields to Go's scheduler.
//
//go:nosplit
func (s *Slot) Write(frame []byte) {
	writing := uint32(s.last) | 1
	s.stamp.Swap(uint64(writing))
	// On ARMv8.0 a swap is a load-acquire and a store-release, and plain writes may pass
	// that store. They cannot pass this load-acquire, which in turn cannot pass the store.
	s.stamp.Load()
	copy(s.frame, frame)
	s.last = uint64(len(frame))<<32 | uint64(writing+1)
	s.stamp.Store(s.last)
}

// Read looks up to tries times for a whole frame that it has not seen, and copies it to dst.
//
//go:nosplit
func (s *Slot) Read(dst []byte, tries int) (length int, ok bool) {
	for range tries {
		stamp := s.stamp.Load()
		if stamp == s.last || stamp&1 != 0 {
			continue
		}
		length = copy(dst, s.frame[:min(stamp>>32, uint64(len(s.frame)))])
		s.fence.Add(1) // the copy must end before the stamp is read again
		if s.stamp.Load() != stamp {
			break
		}
		s.last = stamp
		return length, true
	}
	return 0, false
}
