package loop

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/law"
)

// A server turns frames into replies. It is told the time, and never reads a clock.
type server struct {
	transport transport
	law       atomic.Pointer[activeLaw]
	session   session
	dither    *dither   // nil without excitation
	recorder  *recorder // nil without a recording
	counters  *counters

	states, inputs, agents int
	raw, lockstep          bool

	// A frame arrives in spare, and changes places with held only once it has proved good.
	held, spare *inbound
	out         *wire.Buffer // the reply being made, and then the last one sent
	fresh       bool         // held has not been answered
	failsafe    bool

	// What was last answered, to tell a transition from a gap.
	gap              bool
	answered, stride uint64
}

// An inbound is a frame that has been received.
type inbound struct {
	in      *wire.Buffer
	header  wire.Header
	request wire.Request // once judged good, its Mean is always set
	rows    *law.Averager
}

func newServer(l *activeLaw, config *Config, raw bool) *server {
	s := &server{session: session{timeout: config.Timeout}, counters: new(counters), agents: config.Agents, raw: raw, lockstep: config.Rate == 0, stride: 1}
	s.law.Store(l)
	s.states, s.inputs = l.states, l.inputs
	newInbound := func() *inbound {
		// With one value to spare, a frame that the buffer cut short cannot pass for a whole one.
		return &inbound{in: wire.NewBuffer((s.agents+2)*s.states + 1), rows: law.NewAverager(s.states)}
	}
	s.held, s.spare, s.out = newInbound(), newInbound(), wire.NewBuffer(s.agents*s.inputs)
	if config.Dither != nil {
		s.dither = newDither(config.Dither, config.Seed)
	}
	return s
}

// admit judges the frame in spare, and holds it if it is good. A late frame, which may
// have queued for longer than the timeout, is stale from the start.
func (s *server) admit(length int, from peer, now time.Duration, late bool) bool {
	if !s.session.serves(from) {
		s.expire(now) // once another has taken over, nothing more goes to this peer
	}
	e := s.spare
	why := s.judge(e, length, from, now)
	if why != noReason {
		s.reject(e, why, from)
		return false
	}
	if !late && (s.failsafe || !s.session.serves(from) || s.session.stale(now)) {
		s.gap, s.failsafe = true, false
		s.counters.activate(from)
	}
	s.session.accept(from, e.header.Sequence, now)
	s.session.expired = late
	s.held, s.spare, s.fresh = e, s.held, true
	return true
}

// judge parses a frame, and returns the reason to reject it. It never steps the law.
func (s *server) judge(e *inbound, length int, from peer, now time.Duration) reason {
	err := e.in.ParseRequest(length, &e.header, &e.request)
	switch {
	case err != nil && (!wire.IsFrame(e.in.Bytes[:length]) || !s.raw && e.header.Rows == 0 && wire.Status(e.header.Code) == wire.Rejected):
		return notFrame // answering another daemon's rejection would have the two reject each other for ever
	case !s.session.admits(from, now):
		return otherPeer
	case err != nil || int(e.header.Width) != s.states || int(e.header.Rows) > s.agents:
		return wrongSize
	case !s.session.inOrder(from, e.header.Sequence, now):
		return outOfOrder
	}
	mean := e.rows.Mean(e.request.X)
	if !s.law.Load().admits(&e.request, mean) {
		return notFinite
	}
	if e.request.Mean == nil {
		e.request.Mean = mean
	}
	return noReason
}

func (s *server) reject(e *inbound, why reason, from peer) {
	switch {
	case why == notFrame:
	case !s.raw:
		s.send(wire.Rejected, 0, e.header.Sequence, s.law.Load(), from)
	case s.lockstep && why != otherPeer:
		// Bare doubles have no status, and their sender is waiting for an input.
		rows := e.header.Rows
		if why == wrongSize {
			rows = max(s.held.header.Rows, 1)
		}
		s.sendSafe(rows, 0, from)
	}
	s.counters.rejected[why].Add(1)
}

// answer sends the inputs for the held state, or the safe output once that is stale.
// Nothing else steps the law, so there is exactly one step for each reply of the policy.
func (s *server) answer(now time.Duration) {
	if !s.session.open {
		return
	}
	if s.failsafe || s.session.stale(now) {
		s.fail()
		return
	}
	e, l := s.held, s.law.Load()
	u := s.out.Values[:int(e.header.Rows)*s.inputs]
	if err := l.step(u, &e.request); err != nil {
		s.fail()
		return
	}
	clamped := l.controller.Clamped()
	if s.dither != nil {
		clamped = s.dither.add(u, &l.policy.Setpoint, s.fresh) || clamped
	}
	status := wire.OK
	if clamped {
		status = wire.Clamped
	}
	sent := s.send(status, e.header.Rows, e.header.Sequence, l, s.session.peer)
	s.counters.ticks.Add(1)
	if clamped {
		s.counters.clamped.Add(1)
	}
	if !s.fresh || !sent {
		s.gap = true
	} else if s.recorder != nil {
		s.record(e, u, now)
	}
	s.fresh = false
}

// record hands a step to the recorder. In lockstep one state follows from another
// when their numbers are consecutive. A sensor may outrun the ticks, so there the
// numbers need only keep their stride.
func (s *server) record(e *inbound, u []float64, now time.Duration) {
	stride := e.header.Sequence - s.answered
	s.recorder.add(now, &e.request, u, !s.gap && stride == s.stride)
	if !s.lockstep && !s.gap {
		s.stride = stride
	}
	s.answered, s.gap = e.header.Sequence, false
}

// fail sends the peer the safe output, which stands until its next good frame.
func (s *server) fail() {
	s.sendSafe(s.held.header.Rows, s.session.sequence, s.session.peer)
	if !s.failsafe {
		s.failsafe, s.gap = true, true
		s.counters.phase.Store(uint32(failsafe))
		s.counters.failsafes.Add(1)
	}
}

// expire sends the safe output if the state is stale, and the peer has not had it yet.
func (s *server) expire(now time.Duration) {
	if s.session.open && !s.failsafe && s.session.stale(now) {
		s.fail()
	}
}

// suspend gives the state up, and leaves the peer with the safe output until its next good frame.
func (s *server) suspend(now time.Duration) {
	s.session.expired = true
	s.expire(now)
}

// stop leaves the peer with the safe output.
func (s *server) stop() {
	if s.session.open {
		s.sendSafe(s.held.header.Rows, s.session.sequence, s.session.peer)
	}
}

func (s *server) sendSafe(rows uint32, sequence uint64, to peer) {
	l := s.law.Load()
	for u := range slices.Chunk(s.out.Values[:int(rows)*s.inputs], s.inputs) {
		copy(u, l.safe)
	}
	s.send(wire.Failsafe, rows, sequence, l, to)
}

// send is the one way out: s.out holds the inputs exactly as the peer gets them.
func (s *server) send(status wire.Status, rows uint32, sequence uint64, l *activeLaw, to peer) bool {
	header := wire.Header{Code: uint8(status), Width: uint16(s.inputs), Rows: rows, Swaps: l.swaps, Sequence: sequence}
	sent := s.transport.send(s.out.PutHeader(&header, int(rows)*s.inputs), to)
	if !sent {
		s.counters.unsent.Add(1)
	}
	return sent
}
