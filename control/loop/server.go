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
	held, spare *exchange
	fresh       bool // held has not been answered
	failsafe    bool

	// What was last answered, to tell a transition from a gap.
	broken           bool
	answered, stride uint64
}

// An exchange is a request and the reply computed from it.
type exchange struct {
	in, out *wire.Buffer
	header  wire.Header
	request wire.Request
	law     *activeLaw
	u       []float64
	status  wire.Status
}

func newServer(l *activeLaw, config *Config, raw bool) *server {
	s := &server{session: session{timeout: config.Timeout}, counters: new(counters), agents: config.Agents, raw: raw, lockstep: config.Rate == 0, stride: 1}
	s.law.Store(l)
	s.states, s.inputs = l.states, l.inputs
	newExchange := func() *exchange {
		// The one value to spare makes a frame that was too long for the buffer look too long.
		return &exchange{in: wire.NewBuffer((s.agents+2)*s.states + 1), out: wire.NewBuffer(s.agents * s.inputs)}
	}
	s.held, s.spare = newExchange(), newExchange()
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
	if why := s.judge(e, length, from, now); why != noReason {
		s.reject(e, why, from)
		return false
	}
	if !late && (s.failsafe || !s.session.serves(from) || s.session.stale(now)) {
		s.broken, s.failsafe = true, false
		s.counters.engage(from)
	}
	s.session.accept(from, e.header.Sequence, now)
	s.session.expired = late
	s.held, s.spare, s.fresh = e, s.held, true
	return true
}

func (s *server) judge(e *exchange, length int, from peer, now time.Duration) reason {
	err := e.in.ParseRequest(length, &e.header, &e.request)
	switch {
	case err != nil && (!wire.IsFrame(e.in.Bytes[:length]) || !s.raw && e.header.Rows == 0 && wire.Status(e.header.Code) == wire.Rejected):
		return notFrame // answering another daemon's rejection would start an endless rally
	case !s.session.admits(from, now):
		return otherPeer
	case err != nil || int(e.header.Width) != s.states || int(e.header.Rows) > s.agents:
		return wrongSize
	case !s.session.inOrder(from, e.header.Sequence, now):
		return outOfOrder
	case !s.compute(e):
		return notFinite
	}
	return noReason
}

func (s *server) compute(e *exchange) bool {
	e.law, e.u, e.status = s.law.Load(), e.out.Values[:int(e.header.Rows)*s.inputs], wire.OK
	outcome := e.law.apply(e.u, &e.request)
	if outcome == law.Clamped {
		e.status = wire.Clamped
	}
	return outcome != law.NotFinite
}

func (s *server) reject(e *exchange, why reason, from peer) {
	switch {
	case why == notFrame:
	case !s.raw:
		s.send(e.out, wire.Rejected, 0, e.header.Sequence, s.law.Load(), from)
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
func (s *server) answer(now time.Duration) {
	if !s.session.open {
		return
	}
	e := s.held
	if s.failsafe || s.session.stale(now) || e.law != s.law.Load() && !s.compute(e) {
		s.fail()
		return
	}
	if s.fresh && s.dither != nil && s.dither.add(e.u, &e.law.policy.Setpoint) {
		e.status = wire.Clamped
	}
	sent := s.send(e.out, e.status, e.header.Rows, e.header.Sequence, e.law, s.session.peer)
	s.counters.ticks.Add(1)
	if e.status == wire.Clamped {
		s.counters.clamped.Add(1)
	}
	if !s.fresh || !sent {
		s.broken = true
	} else if s.recorder != nil {
		s.record(e, now)
	}
	s.fresh = false
}

// record hands a step to the recorder. In lockstep one state follows from another
// when their numbers are consecutive. A sensor may outrun the ticks, so there the
// numbers need only keep their stride.
func (s *server) record(e *exchange, now time.Duration) {
	stride := e.header.Sequence - s.answered
	s.recorder.add(now, &e.request, e.u, !s.broken && stride == s.stride)
	if !s.lockstep && !s.broken {
		s.stride = stride
	}
	s.answered, s.broken = e.header.Sequence, false
}

// fail sends the peer the safe output, which stands until its next good frame.
func (s *server) fail() {
	s.sendSafe(s.held.header.Rows, s.session.sequence, s.session.peer)
	if !s.failsafe {
		s.failsafe, s.broken = true, true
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
	l, out := s.law.Load(), s.spare.out
	for u := range slices.Chunk(out.Values[:int(rows)*s.inputs], s.inputs) {
		copy(u, l.safe)
	}
	s.send(out, wire.Failsafe, rows, sequence, l, to)
}

func (s *server) send(out *wire.Buffer, status wire.Status, rows uint32, sequence uint64, l *activeLaw, to peer) bool {
	header := wire.Header{Code: uint8(status), Width: uint16(s.inputs), Rows: rows, Swaps: l.swaps, Sequence: sequence}
	sent := s.transport.send(out.PutHeader(&header, int(rows)*s.inputs), to)
	if !sent {
		s.counters.unsent.Add(1)
	}
	return sent
}
