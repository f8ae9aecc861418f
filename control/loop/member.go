package loop

import (
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
)

// A member is a peer with its newest frame: the whole population, or one vehicle.
type member struct {
	session
	id       int64 // a vehicle's
	held     *inbound
	fresh    bool // held has not been answered
	filtered bool // a law with memory has had held's reading
	failsafe bool

	// The number last answered, and its rise from the one before, to tell a transition from a gap.
	answered, stride uint64

	// Under a law with memory: the last reply's inputs and ids, and the inputs that those agents had before.
	last, before []float64
	ids          []int64
}

// An inbound is a frame that has been received.
type inbound struct {
	in      *wire.Buffer
	header  wire.Header
	request wire.Request
	reading control.Reading // the request, once judged good
	id      [1]int64        // behind a vehicle's IDs
}

func newMember(frame shape, t *timeouts) *member {
	inputs := frame.agents * frame.inputs
	return &member{
		session: session{timeouts: t}, held: newInbound(frame), stride: 1,
		last: make([]float64, 0, inputs), before: make([]float64, 0, inputs), ids: make([]int64, 0, frame.agents),
	}
}

func newInbound(frame shape) *inbound {
	// With one value to spare, a frame that the buffer cut short cannot pass for a whole one.
	return &inbound{in: wire.NewBuffer(frame.request() + 1)}
}

// remember notes the inputs of a reply to held.
func (m *member) remember(u []float64) {
	m.before, m.last = m.last, append(m.before[:0], u...)
	if ids := m.held.reading.IDs; !slices.Equal(ids, m.ids) {
		m.before, m.ids = m.before[:0], append(m.ids[:0], ids...)
	}
}

// takeBack is for a reply that never arrived. It returns the inputs that the agents kept
// instead, or where those are not known, the reply's own.
func (m *member) takeBack() []float64 {
	if len(m.before) == len(m.last) {
		copy(m.last, m.before)
	}
	return m.last
}
