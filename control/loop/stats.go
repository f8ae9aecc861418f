package loop

import (
	"runtime"
	"sync/atomic"

	"github.com/mflq/mflq/control"
)

// A phase is where the loop stands with its peer.
type phase uint32

const (
	waiting phase = iota
	active
	failsafe
)

var phaseNames = [...]string{waiting: "waiting", active: "active", failsafe: "failsafe"}

// A reason is why a frame was rejected.
type reason int

const (
	noReason reason = iota - 1
	notFrame
	wrongSize
	notFinite
	outOfOrder
	otherPeer
	repeatedID
	notAllowed
	unstableMean
)

var reasons = [...]struct{ name, meaning string }{
	notFrame:     {"not_a_frame", "it has no MFLQ header; bare doubles need a raw: address"},
	wrongSize:    {"wrong_size", "its version, flags, widths, rows or length does not fit the policy; a vehicle sends one row, and no xbar"},
	notFinite:    {"not_finite", "no row is finite or can coast, or xbar or a reference for all rows is not finite"},
	outOfOrder:   {"out_of_order", "its sequence number does not rise"},
	otherPeer:    {"other_peer", "another peer is being served, or has this vehicle's id, or there is no room for one more vehicle"},
	repeatedID:   {"repeated_id", "two of its rows have the same id"},
	notAllowed:   {"not_allowed", "its sender is not among the allowed addresses"},
	unstableMean: {"unstable_mean", "it has an xbar, under which this policy's bias and barred dynamics would diverge"},
}

// counters are written by the loop, and read by anyone.
type counters struct {
	ticks, clamped, skipped, lost, failsafes, unsent, activations atomic.Uint64
	rejected                                                      [len(reasons)]atomic.Uint64
	rows                                                          [control.Failsafe + 1]atomic.Uint64  // by status
	plans                                                         [control.Abandoned + 1]atomic.Uint64 // ticks that looked ahead, by how that went
	phase                                                         atomic.Uint32
	lateness, response                                            histogram

	peerInUse atomic.Bool // not a mutex, whose unlocking can call into the scheduler
	peer      peer
}

// activate notes that a peer is being served. Rather than wait for a reader, it leaves the name out of date.
func (c *counters) activate(p peer) {
	inUse := c.peerInUse.Swap(true)
	if !inUse {
		c.peer = p
		c.peerInUse.Store(false)
	}
	c.phase.Store(uint32(active))
	c.activations.Add(1)
}

func (c *counters) peerName() string {
	for c.peerInUse.Swap(true) {
		runtime.Gosched()
	}
	p := c.peer
	c.peerInUse.Store(false)
	return p.String()
}

// Stats is what a loop has done so far.
type Stats struct {
	Phase        string            `json:"phase"`            // waiting, active or failsafe
	Ticks        uint64            `json:"ticks"`            // outputs of the policy
	Clamped      uint64            `json:"clamped"`          // those in which a limit was reached
	Skipped      uint64            `json:"skipped"`          // deadlines lost to overruns
	Lost         uint64            `json:"lost"`             // steps of a policy with memory that had no frame
	Failsafes    uint64            `json:"failsafes"`        // times that the state went stale
	Unsent       uint64            `json:"unsent"`           // replies that the system would not take
	Rejected     map[string]uint64 `json:"rejected"`         // frames, by reason
	Rows         map[string]uint64 `json:"rows"`             // the agents' steps, by status
	Plans        map[string]uint64 `json:"plans,omitempty"`  // under a look-ahead, the ticks in which a limit would bind, by [control.Plan]
	Faults       []Fault           `json:"faults,omitempty"` // of the 100 agents and statuses seen last
	ClampedShare float64           `json:"clamped_share"`    // of the agents' steps
	Swaps        uint32            `json:"swaps"`
	Recorded     uint64            `json:"recorded"` // steps written
	Dropped      uint64            `json:"dropped"`  // steps that the recording lost
	Lateness     Latency           `json:"lateness"` // from a deadline to its tick's start
	Response     Latency           `json:"response"` // from a tick's start, or in lockstep from reading a frame, to the reply
	Grants       []Grant           `json:"grants,omitempty"`
	Distance     *Distance         `json:"distance,omitempty"` // for a simulated plant
}

// A Grant is the system's answer to a request for a real-time option.
type Grant struct {
	What    string `json:"what"`
	Granted bool   `json:"granted"`
	Why     string `json:"why,omitempty"`
}

// Distance is the root mean square of the simulated states' offsets from the setpoint.
type Distance struct {
	Start  float64 `json:"start"`
	Latest float64 `json:"latest"`
}

// Stats reads the counters, without disturbing the loop.
func (l *Loop) Stats() Stats {
	s, c := l.server, l.server.counters
	stats := Stats{
		Phase: phaseNames[c.phase.Load()], Ticks: c.ticks.Load(), Clamped: c.clamped.Load(), Skipped: c.skipped.Load(),
		Failsafes: c.failsafes.Load(), Unsent: c.unsent.Load(), Rejected: map[string]uint64{}, Swaps: s.law.Load().swaps,
		Lost: c.lost.Load(), Rows: map[string]uint64{}, Faults: s.faults.latest(),
		Lateness: c.lateness.summary(), Response: c.response.summary(),
	}
	for why, reason := range reasons {
		stats.Rejected[reason.name] = c.rejected[why].Load()
	}
	var rows uint64
	for status := range c.rows {
		count := c.rows[status].Load()
		stats.Rows[control.Status(status).String()], rows = count, rows+count
	}
	stats.ClampedShare = float64(stats.Rows[control.Clamped.String()]) / float64(max(rows, 1))
	if s.law.Load().policy.Lookahead != 0 {
		stats.Plans = map[string]uint64{}
		for plan := control.Converged; plan <= control.Abandoned; plan++ {
			stats.Plans[plan.String()] = c.plans[plan].Load()
		}
	}
	if s.recorder != nil {
		stats.Recorded, stats.Dropped = s.recorder.recorded.Load(), s.recorder.dropped.Load()
	}
	if grants := l.grants.Load(); grants != nil {
		stats.Grants = *grants
	}
	if plant, ok := s.transport.(*simulation); ok {
		stats.Distance = &Distance{plant.start, plant.latest()}
	}
	return stats
}
