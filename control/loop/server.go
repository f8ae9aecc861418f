package loop

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/addr"
)

// A server turns frames into replies. It is told the time, and never reads a clock.
type server struct {
	shape
	transport transport
	law       atomic.Pointer[activeLaw] // the newest
	running   *activeLaw                // the one that has the estimates
	timeouts  timeouts                  // that one's
	dither    *dither                   // nil without excitation
	recorder  *recorder                 // nil without a recording
	counters  *counters
	faults    *faults

	// members has the one peer, or each vehicle in the order of their addresses. served has those of a step.
	members, served []*member
	vehicles        *vehicles // nil for one peer
	allowed         []netip.Prefix

	raw, lockstep bool
	longestReply  int // in bytes

	// A frame arrives in spare, and changes places with a member's only once it has proved good.
	spare    *inbound
	out      *wire.Buffer // the reply being made, and then the last one sent
	unread   []float64    // NaNs, for a step without a new frame
	statuses []control.Status
	gap      bool // the next step does not follow from the last one recorded
}

// A shape holds the lengths of an agent's rows, and the most agents.
type shape struct{ sensors, states, inputs, agents int }

// request is the most values in one: for each agent a reading, references and an id, and then xbar.
func (s shape) request() int { return s.agents*(s.sensors+s.states+s.inputs+1) + s.states }

// reply is the most values in one, with a byte for each status.
func (s shape) reply() int { return s.agents*s.inputs + s.agents/8 + 1 }

func idOf(ids []int64, row int) int64 {
	if ids == nil {
		return int64(row)
	}
	return ids[row]
}

func newServer(l *activeLaw, config *Config, scheme addr.Scheme) *server {
	s := &server{
		running: l, timeouts: l.timeouts, counters: new(counters), faults: newFaults(), allowed: config.Allowed,
		raw: scheme == addr.Raw, lockstep: config.Rate == 0, longestReply: wire.MaxDatagram,
	}
	if scheme == addr.Shared {
		s.longestReply = math.MaxInt
	}
	s.law.Store(l)
	s.sensors, s.states, s.inputs = l.fleet.Dims()
	s.agents = config.Agents
	frame := s.shape
	if config.Vehicles {
		frame.agents = 1
		s.vehicles, s.members = newVehicles(s.shape, frame, &s.timeouts), make([]*member, 0, s.agents)
	} else {
		s.members = []*member{newMember(frame, &s.timeouts)}
	}
	s.served, s.statuses = make([]*member, 0, cap(s.members)), make([]control.Status, s.agents)
	s.spare, s.out = newInbound(frame), wire.NewBuffer(frame.reply())
	if !s.lockstep {
		s.unread = slices.Repeat([]float64{math.NaN()}, frame.agents*s.sensors)
	}
	if config.Dither != nil {
		s.dither = newDither(config.Dither, config.Seed)
	}
	return s
}

// current returns the newest law, and hands it the estimates if it has not had them.
// It is not called in the middle of a step.
func (s *server) current() *activeLaw {
	l := s.law.Load()
	if l != s.running {
		_ = l.fleet.Adopt(s.running.fleet) // a successor has the same sizes
		s.running, s.timeouts = l, l.timeouts
	}
	return l
}

// admit judges the frame in spare, and holds it if it is good. A late frame, which may
// have queued for longer than the timeout, is stale from the start.
func (s *server) admit(length int, from peer, now time.Duration, late bool) bool {
	if !s.allows(&from) {
		s.counters.rejected[notAllowed].Add(1) // and it is not answered
		return false
	}
	s.current()
	e, m := s.spare, s.memberFor(&from)
	known := m.serves(from)
	if !known && s.vehicles == nil {
		s.expire(now) // once another has taken over, nothing more goes to this peer
	}
	why := s.judge(m, e, length, from, now)
	switch {
	case why != noReason:
		s.reject(m, e, why, from)
		return false
	case s.vehicles != nil:
		m = s.seat(m, e.reading.IDs[0], &from)
	case !known && m.open && !m.failsafe:
		s.fail(m)
	}
	if !late && (m.failsafe || !known || m.stale(now)) {
		s.gap, m.failsafe = true, false
		s.counters.activate(from)
	}
	s.gap = s.gap || e.header.Code&wire.MissedReply != 0
	m.accept(from, e.header.Sequence, now)
	m.expired = late
	m.held, s.spare, m.fresh, m.filtered = e, m.held, true, false
	return true
}

func (s *server) allows(from *peer) bool {
	if len(s.allowed) == 0 {
		return true
	}
	address := addressOf(&from.remote).Addr()
	return slices.ContainsFunc(s.allowed, func(p netip.Prefix) bool { return p.Contains(address) })
}

// judge parses a frame, and returns the reason to reject it. It never steps the law.
func (s *server) judge(m *member, e *inbound, length int, from peer, now time.Duration) reason {
	err := e.in.ParseRequest(length, &e.header, &e.request)
	switch {
	case err != nil && (!wire.IsFrame(e.in.Bytes[:length]) || !s.raw && e.header.Rows == 0 && wire.Status(e.header.Code) == wire.Rejected):
		return notFrame // answering another daemon's rejection would have the two reject each other for ever
	case !m.admits(from, now):
		return otherPeer
	case err != nil || !s.fits(e):
		return wrongSize
	case !m.inOrder(from, e.header.Sequence, now):
		return outOfOrder
	}
	r := &e.request
	e.reading = control.Reading{Y: r.X, IDs: r.IDs, XRef: r.Reference, URef: r.URef, Mean: r.Mean}
	if s.vehicles != nil && !s.identify(m, e, now) {
		return otherPeer
	}
	//nolint:errorlint // these come unwrapped, and errors.Is would allocate
	switch s.running.fleet.Check(e.reading) {
	case nil:
		return noReason
	case control.ErrRepeatedID:
		return repeatedID
	case control.ErrUnstableMean:
		return unstableMean
	}
	return notFinite
}

// fits reports whether a frame has the policy's widths, and no more than its peer may send.
func (s *server) fits(e *inbound) bool {
	r := &e.request
	return int(e.header.Width) == s.sensors && uint64(e.header.Rows) <= uint64(s.agents) &&
		(r.Mean == nil && r.Reference == nil || cmp.Or(r.States, s.sensors) == s.states) &&
		(r.URef == nil || r.Inputs == s.inputs) &&
		(s.vehicles == nil || e.header.Rows == 1 && r.Mean == nil)
}

func (s *server) reject(m *member, e *inbound, why reason, from peer) {
	switch {
	case why == notFrame:
	case !s.raw:
		s.send(wire.Rejected, 0, nil, e.header.Sequence, from)
	case s.lockstep && why != otherPeer:
		// Bare doubles have no status, and their sender is waiting for an input.
		rows := e.header.Rows
		if why == wrongSize {
			rows = max(m.held.header.Rows, 1)
		}
		s.sendSafe(rows, 0, from)
		s.running.fleet.Reset()
	}
	s.counters.rejected[why].Add(1)
}

// fail sends a member the safe output, which stands until its next good frame. It
// then starts from that measurement: a vehicle because it has left the steps meanwhile.
func (s *server) fail(m *member) {
	s.sendSafe(m.held.header.Rows, m.sequence, m.peer)
	if m.failsafe {
		return
	}
	m.failsafe, m.last, s.gap = true, m.last[:0], true
	s.counters.failsafes.Add(1)
	if s.vehicles != nil {
		s.faults.add(m.id, control.Failsafe, m.peer.remote)
	}
	if !slices.ContainsFunc(s.members, func(m *member) bool { return !m.failsafe }) {
		s.running.fleet.Reset()
		s.counters.phase.Store(uint32(failsafe))
	}
}

// expire sends the safe output to the members whose states are stale, and that have not had it yet.
func (s *server) expire(now time.Duration) {
	s.current()
	for _, m := range s.members {
		if m.open && !m.failsafe && m.stale(now) {
			s.fail(m)
		}
	}
}

// suspend gives the states up, and leaves each member with the safe output until its next good frame.
func (s *server) suspend() {
	for _, m := range s.members {
		m.expired = true
	}
	s.expire(0)
}

// stop leaves each member with the safe output.
func (s *server) stop() {
	s.current()
	for _, m := range s.members {
		if m.open {
			s.sendSafe(m.held.header.Rows, m.sequence, m.peer)
		}
	}
}

func (s *server) sendSafe(rows uint32, sequence uint64, to peer) {
	safe := s.running.fleet.SafeOutput()
	for u := range slices.Chunk(s.out.Values[:int(rows)*s.inputs], s.inputs) {
		copy(u, safe)
	}
	s.send(wire.Failsafe, rows, nil, sequence, to)
}

// send is the one way out: s.out holds the inputs exactly as the peer gets them.
func (s *server) send(status wire.Status, rows uint32, statuses []control.Status, sequence uint64, to peer) bool {
	if wire.HeaderSize+8*int(rows)*s.inputs+len(statuses) > s.longestReply {
		statuses = nil
	}
	header := wire.Header{Code: uint8(status), Width: uint16(s.inputs), Rows: rows, Swaps: s.running.swaps, Sequence: sequence}
	sent := s.transport.send(s.out.PutReply(&header, statuses), to)
	if !sent {
		s.counters.unsent.Add(1)
	}
	return sent
}
