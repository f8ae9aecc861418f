package loop

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
)

const ms = time.Millisecond

// scalarPolicy is u = clamp(1 − x/2) for a lone agent, with any further keys.
func scalarPolicy(t testing.TB, more string) *control.Policy {
	return parse(t, "K1: 0.25\nL1: 0.5\nu_ref: 1\nu_min: -4\nu_max: 1\n"+more)
}

func parse(t testing.TB, keys string) *control.Policy {
	p, err := control.ParsePolicy("test", []byte("format: mflq-policy/1\n"+keys))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// A rig is a loop whose clock and transport the test plays.
type rig struct {
	*Loop
	t        *testing.T
	time     time.Duration
	deadline time.Duration
	stall    time.Duration // how long the next send takes
	inbox    []arrival
	sent     []string
	inputs   []float64 // of the last reply
}

type arrival struct {
	at    time.Duration
	from  byte
	frame []byte
}

func newRig(t *testing.T, config Config) *rig { return newRigOf(t, scalarPolicy(t, ""), config) }

func newRigOf(t *testing.T, policy *control.Policy, config Config) *rig {
	config.Listen, config.Logger = ":0", slog.New(slog.DiscardHandler)
	l, err := New(policy, config)
	if err != nil {
		t.Fatal(err)
	}
	l.server.transport.Close()
	r := &rig{Loop: l, t: t, deadline: config.period()}
	l.clock, l.server.transport = r, r
	return r
}

func (r *rig) now() time.Duration             { return r.time }
func (r *rig) sleepUntil(at time.Duration)    { r.time = max(r.time, at) }
func (r *rig) spinUntil(at time.Duration)     { r.sleepUntil(at) }
func (r *rig) yieldToCollector(time.Duration) {}
func (r *rig) Close() error                   { return nil }

func (r *rig) poll(dst *wire.Buffer) (int, peer, bool) { return r.receive(dst, 0) }

func (r *rig) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	if len(r.inbox) == 0 || r.inbox[0].at > r.time+wait {
		r.time += wait
		return 0, peer{}, false
	}
	next := r.inbox[0]
	r.inbox, r.time = r.inbox[1:], max(r.time, next.at)
	return copy(dst.Bytes, next.frame), peer{remote: endpoint{next.from}}, true
}

func (r *rig) send(frame []byte, to peer) bool {
	var h wire.Header
	b := wire.NewBuffer(len(frame))
	u, err := b.ParseReply(copy(b.Bytes, frame), &h)
	if err != nil {
		r.t.Error(err)
	}
	reply := fmt.Sprintf("%v %c#%d %v %v", r.time, to.remote[0], h.Sequence, wire.Status(h.Code), u)
	if statuses := b.Statuses(len(frame), &h); statuses != nil {
		reply += fmt.Sprintf(" %v", statuses)
	}
	r.sent, r.inputs = append(r.sent, reply), u
	r.time, r.stall = r.time+r.stall, 0
	return true
}

// state queues a frame of one-state agents.
func (r *rig) state(at time.Duration, from byte, sequence uint64, x ...float64) {
	r.inbox = append(r.inbox, arrival{at, from, wire.NewBuffer(len(x)).PutRequest(wire.Request{X: x}, 1, sequence)})
}

// request queues a frame of agents with one sensor, with further flags.
func (r *rig) request(at time.Duration, from byte, sequence uint64, flags uint8, request wire.Request) {
	frame := wire.NewBuffer(100).PutRequest(request, 1, sequence)
	frame[5] |= flags
	r.inbox = append(r.inbox, arrival{at, from, frame})
}

func (r *rig) runUntil(end time.Duration) {
	for r.config.Rate == 0 && r.time < end {
		r.answerNext(0)
	}
	for r.config.Rate != 0 && r.deadline <= end && r.await(r.deadline) {
		r.deadline = r.tick(r.deadline, r.config.period())
	}
}

// expect runs to the given time, and checks everything sent meanwhile.
func (r *rig) expect(end time.Duration, want ...string) {
	r.t.Helper()
	r.runUntil(end)
	if got, want := strings.Join(r.sent, "\n"), strings.Join(want, "\n"); got != want {
		r.t.Fatalf("sent:\n%s\nwant:\n%s", got, want)
	}
	r.sent = nil
}
