package loop

import (
	"slices"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/law"
)

// vehicles is what a server needs when each peer is one agent.
type vehicles struct {
	stranger *member   // stands for a sender that is no member yet
	vacant   []*member // made ahead, so that joining allocates nothing
	lastID   int64     // a vehicle that sends no id gets the next below this

	y, xRef, uRef, u []float64
	ids              []int64
}

func newVehicles(all, frame shape, t *timeouts) *vehicles {
	rows := func(width int) []float64 { return make([]float64, all.agents*width) }
	v := &vehicles{
		stranger: newMember(frame, t), ids: make([]int64, all.agents),
		y: rows(all.sensors), xRef: rows(all.states), uRef: rows(all.inputs), u: rows(all.inputs),
	}
	for range all.agents {
		v.vacant = append(v.vacant, newMember(frame, t))
	}
	return v
}

// place returns where a sender is among the members, or would be.
func (s *server) place(from *peer) (int, bool) {
	return slices.BinarySearchFunc(s.members, from.remote, func(m *member, e endpoint) int { return compareEndpoints(&m.peer.remote, &e) })
}

// memberFor returns the member whose session judges a sender's frames.
func (s *server) memberFor(from *peer) *member {
	if s.vehicles == nil {
		return s.members[0]
	}
	i, found := s.place(from)
	if !found {
		return s.vehicles.stranger
	}
	return s.members[i]
}

// identify gives a vehicle's frame its id, and reports whether there is a place for that vehicle.
func (s *server) identify(m *member, e *inbound, now time.Duration) bool {
	switch {
	case e.reading.IDs != nil:
		e.id[0] = e.reading.IDs[0]
	case m.open:
		e.id[0] = m.id
	default:
		e.id[0] = s.vehicles.lastID - 1
		for s.holder(e.id[0]) >= 0 {
			e.id[0]--
		}
	}
	e.reading.IDs = e.id[:]
	rival, needed := s.rival(m, e.id[0])
	return !needed || s.members[rival].silent(now)
}

func (s *server) holder(id int64) int {
	return slices.IndexFunc(s.members, func(m *member) bool { return m.id == id })
}

// rival returns the member that must leave for m to have an id: the one that
// has it, or if there is no room, the one that has been silent longest.
func (s *server) rival(m *member, id int64) (place int, needed bool) {
	if m.open && m.id == id {
		return 0, false
	}
	if holder := s.holder(id); holder >= 0 {
		return holder, true
	}
	for i, other := range s.members {
		if other.accepted < s.members[place].accepted {
			place = i
		}
	}
	return place, !m.open && len(s.vehicles.vacant) == 0
}

// seat returns the member for a vehicle whose frame has been judged good.
func (s *server) seat(m *member, id int64, from *peer) *member {
	v := s.vehicles
	if place, needed := s.rival(m, id); needed {
		rival := s.members[place]
		if !rival.failsafe {
			s.fail(rival)
		}
		s.members, v.vacant = slices.Delete(s.members, place, place+1), append(v.vacant, rival)
	}
	if !m.open {
		m, v.vacant = v.vacant[len(v.vacant)-1], v.vacant[:len(v.vacant)-1]
		m.failsafe = false
		place, _ := s.place(from)
		s.members = slices.Insert(s.members, place, m)
	}
	if s.spare.request.IDs == nil {
		v.lastID = min(v.lastID, id)
	}
	m.id = id
	return m
}

// gatherVehicles is gather for a row from each served member.
func (s *server) gatherVehicles(l *activeLaw, reading *control.Reading) []float64 {
	v, count := s.vehicles, len(s.served)
	reading.Y, reading.IDs = v.y[:count*s.sensors], v.ids[:count]
	for i, m := range s.served {
		own := &m.held.reading
		v.ids[i] = m.id
		copy(law.Row(v.y, i, s.sensors), s.unfiltered(l, m))
		copy(law.Row(v.xRef, i, s.states), law.Or(own.XRef, l.xRef))
		copy(law.Row(v.uRef, i, s.inputs), law.Or(own.URef, l.uRef))
		if own.XRef != nil {
			reading.XRef = v.xRef[:count*s.states]
		}
		if own.URef != nil {
			reading.URef = v.uRef[:count*s.inputs]
		}
	}
	return v.u[:count*s.inputs]
}
