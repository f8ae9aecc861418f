package loop

import "time"

// timeouts say what a peer's silence leads to. They differ only under a coast that never ends.
type timeouts struct {
	stale    time.Duration // the safe output
	takeover time.Duration // another peer may have its place, and its own numbers may start again
}

// A session decides whose frames count, and in what order. Times are readings of the loop's clock.
type session struct {
	timeouts *timeouts

	open     bool // some frame has been accepted
	peer     peer
	accepted time.Duration // when the peer's last good frame was read
	sequence uint64        // that frame's number
	expired  bool          // that frame is stale, whenever it was read

	restarting bool   // after going stale, the peer has sent a lower number,
	restart    uint64 // namely this one
}

// stale reports whether the last good frame is too old to act on.
func (s *session) stale(now time.Duration) bool {
	return s.expired || now-s.accepted > s.timeouts.stale
}

// silent reports whether the peer has lost the claim to its place.
func (s *session) silent(now time.Duration) bool {
	return s.expired || now-s.accepted > s.timeouts.takeover
}

// serves reports whether from is the peer.
func (s *session) serves(from peer) bool { return s.open && from.remote == s.peer.remote }

// admits reports whether from is the peer or may take over. Bad frames do not keep a peer its place.
func (s *session) admits(from peer, now time.Duration) bool {
	return !s.open || s.serves(from) || s.silent(now)
}

// inOrder reports whether a frame's number may follow the last. Numbers may go
// back only after a silence, and it takes two rising ones to show a restart: one
// alone could be a straggler, or a sender stuck on its last frame.
func (s *session) inOrder(from peer, sequence uint64, now time.Duration) bool {
	switch {
	case !s.serves(from) || sequence > s.sequence:
		return true
	case !s.silent(now):
		return false
	case s.restarting && sequence > s.restart:
		return true
	}
	s.restarting, s.restart = true, sequence
	return false
}

// accept makes a good frame the last one.
func (s *session) accept(from peer, sequence uint64, now time.Duration) {
	s.open, s.peer, s.sequence, s.accepted = true, from, sequence, now
	s.expired, s.restarting = false, false
}
