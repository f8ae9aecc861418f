package loop

import (
	"slices"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/law"
)

// answer sends each member the inputs for its held frame, or the safe output once that is stale.
// Nothing else steps the law, so there is exactly one step for each output of the policy.
func (s *server) answer(now time.Duration) {
	l, fresh := s.current(), false
	s.served = s.served[:0]
	for _, m := range s.members {
		switch {
		case !m.open:
		case m.failsafe || m.stale(now):
			s.fail(m)
		default:
			s.served, fresh = append(s.served, m), fresh || m.fresh
		}
	}
	if len(s.served) == 0 {
		return
	}
	if s.lockstep && l.memory && !s.raw {
		s.catchUp(l, s.served[0])
	}
	if l.memory && !fresh {
		s.counters.lost.Add(1)
	}
	var reading control.Reading
	u := s.gather(l, &reading)
	_ = l.fleet.Step(u, reading) // each frame has passed Check
	statuses, allOK := l.fleet.Status(), l.fleet.AllOK()
	if plan := l.fleet.Plan(); plan != control.Unplanned {
		s.counters.plans[plan].Add(1)
	}
	if s.dither != nil {
		statuses, allOK = append(s.statuses[:0], statuses...), false
		s.dither.add(u, statuses, &l.policy.Setpoint, fresh)
	}
	answered, unsent := s.reply(l, u, statuses, allOK)
	if l.memory && answered && (unsent || s.dither != nil) {
		_ = l.fleet.Sent(u) // it has the step's length, and is finite
	}
	s.count(&reading, statuses, allOK, answered)
	if s.recorder != nil && fresh && answered && !unsent {
		s.record(l, &reading, u, statuses, now)
	} else {
		s.gap = true
	}
	for _, m := range s.served {
		m.fresh, m.filtered, m.answered = false, l.memory, m.sequence
	}
}

// catchUp tells the memory what the plant went through between two frames in lockstep.
func (s *server) catchUp(l *activeLaw, m *member) {
	if len(m.last) == 0 {
		return
	}
	switch lost := m.sequence - m.answered - 1; {
	case m.sequence <= m.answered:
		l.fleet.Reset() // the peer has restarted
	case lost > 0:
		s.counters.lost.Add(lost)
		l.hold(lost)
	case m.held.header.Code&wire.MissedReply != 0:
		_ = l.fleet.Sent(m.takeBack()) // a fleet that has been reset has nothing to amend
	}
}

// gather sets the step's reading, and returns the place for its inputs.
func (s *server) gather(l *activeLaw, reading *control.Reading) []float64 {
	if s.vehicles != nil {
		return s.gatherVehicles(l, reading)
	}
	m := s.served[0]
	*reading = m.held.reading
	reading.Y = s.unfiltered(l, m)
	return s.out.Values[:int(m.held.header.Rows)*s.inputs]
}

// unfiltered returns a member's reading, or NaNs if the memory has had it already, so that its agents coast.
func (s *server) unfiltered(l *activeLaw, m *member) []float64 {
	if l.memory && m.filtered {
		return s.unread[:len(m.held.reading.Y)]
	}
	return m.held.reading.Y
}

// reply sends each member its rows. It reports whether any got the policy's inputs, and whether
// some reply could not be sent. Under a law with memory, u then has what those agents keep.
func (s *server) reply(l *activeLaw, u []float64, statuses []control.Status, allOK bool) (answered, unsent bool) {
	rows := len(statuses) / len(s.served)
	for i, m := range s.served {
		inputs, own := law.Row(u, i, rows*s.inputs), law.Row(statuses, i, rows)
		status, told := wire.OK, own[:0]
		switch {
		case allOK || all(own, control.OK):
		case all(own, control.Failsafe):
			s.fail(m)
			continue
		case m.held.header.Code&wire.WantsStatuses != 0:
			status, told = wire.Clamped, own
		default:
			status = wire.Clamped
		}
		copy(s.out.Values, inputs)
		sent := s.send(status, uint32(rows), told, m.sequence, m.peer)
		answered, unsent = true, unsent || !sent
		if !l.memory {
			m.last = m.last[:0]
			continue
		}
		m.remember(inputs)
		if !sent {
			copy(inputs, m.takeBack())
		}
	}
	return answered, unsent
}

func all(statuses []control.Status, wanted control.Status) bool {
	return !slices.ContainsFunc(statuses, func(s control.Status) bool { return s != wanted })
}

// count adds a step to the counters, and names its bad rows.
func (s *server) count(reading *control.Reading, statuses []control.Status, allOK, answered bool) {
	c := s.counters
	if answered {
		c.ticks.Add(1)
	}
	if allOK {
		c.rows[control.OK].Add(uint64(len(statuses)))
		return
	}
	var rows [len(c.rows)]uint64
	for i, status := range statuses {
		rows[status]++
		switch {
		case status <= control.Clamped:
		case s.vehicles == nil && s.served[0].fresh: // a frame that is missing is no fault of its agents
			s.faults.add(idOf(reading.IDs, i), status, s.served[0].peer.remote)
		case s.vehicles != nil && status != control.Failsafe: // fail has named that vehicle
			s.faults.add(reading.IDs[i], status, s.served[i].peer.remote)
		}
	}
	for status, count := range rows {
		c.rows[status].Add(count)
	}
	c.clamped.Add(min(rows[control.Clamped], 1))
}

// record hands a step to the recorder. In lockstep one state follows from another
// when their numbers are consecutive. A sensor may outrun the ticks, so there the
// numbers need only keep their stride.
func (s *server) record(l *activeLaw, reading *control.Reading, u []float64, statuses []control.Status, now time.Duration) {
	follows := !s.gap
	statuses = append(s.statuses[:0], statuses...)
	for i, m := range s.served {
		stride := m.sequence - m.answered
		switch {
		case !m.fresh:
			// Without memory the law was given this vehicle's old reading again, which is none of this step.
			copy(law.Row(reading.Y, i, s.sensors), s.unread)
			if statuses[i] != control.Failsafe {
				statuses[i] = control.Coasting
			}
		case s.raw && s.vehicles != nil: // raw numbers count the datagrams of all
		case !s.lockstep && !s.gap:
			follows, m.stride = follows && stride == m.stride, stride
		default:
			follows = follows && stride == m.stride
		}
	}
	reading.XRef, reading.URef = law.Or(reading.XRef, l.xRef), law.Or(reading.URef, l.uRef)
	s.recorder.add(now, reading, u, statuses, follows)
	s.gap = false
}
