package loop

import "time"

// A session decides whose frames count, and in what order. Times are readings of the loop's clock.
type session struct {
	timeout time.Duration

	open     bool // some frame has been accepted
	peer     peer
	heard    time.Duration // the peer's last frame, good or bad
	accepted time.Duration // its last good one
	sequence uint64        // that frame's number

	restarting bool   // after going stale, the peer has sent a lower number,
	restart    uint64 // namely this one
}

// stale reports whether the last good frame is too old to act on.
func (s *session) stale(now time.Duration) bool { return now-s.accepted > s.timeout }

// hear notes a frame, and reports whether its sender is the peer or may take over.
func (s *session) hear(from peer, now time.Duration) bool {
	if s.open && from == s.peer {
		s.heard = now
		return true
	}
	return !s.open || now-s.heard > s.timeout
}

// inOrder reports whether a frame's number may follow the last. Numbers may go
// back only after a silence, and it takes two rising ones to show a restart: one
// alone could be a straggler, or a sender stuck on its last frame.
func (s *session) inOrder(from peer, sequence uint64, now time.Duration) bool {
	switch {
	case !s.open || from != s.peer || sequence > s.sequence:
		return true
	case !s.stale(now):
		return false
	case s.restarting && sequence > s.restart:
		return true
	}
	s.restarting, s.restart = true, sequence
	return false
}

// accept makes a good frame the last one.
func (s *session) accept(from peer, sequence uint64, now time.Duration) {
	s.open, s.peer, s.sequence, s.heard, s.accepted, s.restarting = true, from, sequence, now, now, false
}
