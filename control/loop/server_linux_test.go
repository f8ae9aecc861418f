package loop

import (
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/addr"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/internal/shm"
)

func TestSilenceGivesTheSafeOutputOnceInLockstep(t *testing.T) {
	r := newRig(t, Config{})
	r.expect(500 * ms)
	r.state(500*ms, 'a', 1, 2, 6)
	r.expect(time.Second, "500ms a#1 ok [-0.5 -1.5]", "610ms a#1 failsafe [1 1]")
	r.state(time.Second, 'a', 2, 100)
	r.expect(1010*ms, "1s a#2 clamped [-4]")
}

func TestBadFramesNeitherControlNorKeepTheStateFresh(t *testing.T) {
	r := newRig(t, Config{SafeOutput: []float64{-1}})
	r.state(0, 'a', 5, 2)
	r.state(20*ms, 'a', 5, 4)
	r.state(40*ms, 'a', 4, 4)
	r.state(60*ms, 'a', 900, math.Inf(1))
	r.inbox = append(r.inbox,
		arrival{80 * ms, 'a', wire.NewBuffer(2).PutRequest(wire.Request{X: []float64{1, 2}}, 2, 901)},
		arrival{90 * ms, 'a', []byte("neither a frame nor owed any answer")},
		arrival{90 * ms, 'a', wire.NewBuffer(0).PutHeader(&wire.Header{Code: uint8(wire.Rejected), Width: 1}, 0)})
	r.state(120*ms, 'a', 6, 4)
	r.expect(130*ms, "0s a#5 ok [0]", "20ms a#5 rejected []", "40ms a#4 rejected []", "60ms a#900 rejected []",
		"80ms a#901 rejected []", "110ms a#5 failsafe [-1]", "120ms a#6 ok [-1]")
}

func TestNewPeerWaitsUntilTheLastGoodFrameIsStale(t *testing.T) {
	r := newRig(t, Config{})
	r.state(0, 'a', 7, 2)
	r.state(50*ms, 'b', 8, 4)
	r.state(90*ms, 'a', 8, math.NaN())
	r.state(150*ms, 'b', 9, 4)
	r.state(210*ms, 'a', 9, 2)
	r.expect(220*ms, "0s a#7 ok [0]", "50ms b#8 rejected []", "90ms a#8 rejected []", "110ms a#7 failsafe [1]",
		"150ms b#9 ok [-1]", "210ms a#9 rejected []")
}

func TestTakeoverLeavesTheOldPeerWithTheSafeOutput(t *testing.T) {
	r := newRig(t, Config{})
	r.state(0, 'a', 7, 2, 6)
	r.state(101*ms, 'b', 1, 4)
	r.expect(110*ms, "0s a#7 ok [-0.5 -1.5]", "101ms a#7 failsafe [1 1]", "101ms b#1 ok [-1]")

	r = newRig(t, Config{Rate: 100, Timeout: 15 * ms})
	r.state(0, 'a', 7, 2)
	r.state(16*ms, 'b', 1, 4)
	r.expect(20*ms, "10ms a#7 ok [0]", "16ms a#7 failsafe [1]", "20ms b#1 ok [-1]")
}

func TestRestartNeedsSilenceAndRisingNumbers(t *testing.T) {
	r := newRig(t, Config{})
	for _, frame := range []struct{ at, sequence int }{{0, 50}, {10, 1}, {20, 2}, {200, 50}, {210, 50}, {220, 1}, {230, 2}} {
		r.state(time.Duration(frame.at)*ms, 'a', uint64(frame.sequence), 2)
	}
	r.expect(240*ms, "0s a#50 ok [0]", "10ms a#1 rejected []", "20ms a#2 rejected []", "110ms a#50 failsafe [1]",
		"200ms a#50 rejected []", "210ms a#50 rejected []", "220ms a#1 rejected []", "230ms a#2 ok [0]")
}

func TestReferenceHoldsForOneFrame(t *testing.T) {
	r := newRig(t, Config{})
	for i, reference := range [][]float64{{3}, nil, {math.NaN()}, nil} {
		request := wire.Request{X: []float64{8}, Mean: []float64{4}, Reference: reference}
		r.inbox = append(r.inbox, arrival{0, 'a', wire.NewBuffer(3).PutRequest(request, 1, uint64(i))})
	}
	r.expect(ms, "0s a#0 ok [-0.5]", "0s a#1 ok [-2]", "0s a#2 rejected []", "0s a#3 ok [-2]")
}

func TestTicksUseTheNewestStateUntilItIsStale(t *testing.T) {
	r := newRig(t, Config{Rate: 100, Timeout: 25 * ms, Spin: ms})
	r.state(12*ms, 'a', 1, 2)
	r.state(19900*time.Microsecond, 'a', 2, 4)
	r.state(25*ms, 'a', 3, math.NaN())
	r.expect(30*ms, "20ms a#2 ok [-1]", "25ms a#3 rejected []", "30ms a#2 ok [-1]")
	if err := r.Reload(parse(t, "K1: 0\nL1: 1\nu_ref: 0.5\nu_min: -4\nu_max: 1")); err != nil {
		t.Fatal(err)
	}
	r.state(65*ms, 'a', 4, 0)
	r.expect(70*ms, "40ms a#2 ok [-3.5]", "50ms a#2 failsafe [0.5]", "60ms a#2 failsafe [0.5]", "70ms a#4 ok [0.5]")
}

func TestSwapThatOverflowsFailsSafeUntilTheNextState(t *testing.T) {
	r := newRig(t, Config{Rate: 100})
	r.state(0, 'a', 1, 1e90)
	r.expect(10*ms, "10ms a#1 clamped [-4]")
	if err := r.Reload(parse(t, "K1: 0\nL1: 1e250\nu_ref: 0.5\nu_min: -4\nu_max: 1")); err != nil {
		t.Fatal(err)
	}
	r.state(25*ms, 'a', 2, 0)
	r.expect(30*ms, "20ms a#1 failsafe [0.5]", "30ms a#2 ok [0.5]")
}

func TestOverrunSkipsTicksAndKeepsTheGrid(t *testing.T) {
	r := newRig(t, Config{Rate: 100})
	r.state(0, 'a', 1, 2)
	r.stall = 25 * ms
	r.expect(50*ms, "10ms a#1 ok [0]", "40ms a#1 ok [0]", "50ms a#1 ok [0]")
	if stats := r.Stats(); stats.Skipped != 2 || stats.Ticks != 3 || stats.Response.Max != 25000 {
		t.Errorf("%+v", stats)
	}
}

func TestWholeTickAllocatesNothing(t *testing.T) {
	for _, listen := range []string{":0", "0.0.0.0:0", "raw::0", "shm:" + filepath.Join(t.TempDir(), "region"), ""} {
		for mode := range 6 {
			rate, vehicles := float64(min(mode%3, 1)*2000), mode%3 == 2
			if vehicles && !strings.HasSuffix(listen, ":0") {
				continue
			}
			config := Config{Listen: listen, Simulate: listen == "", Rate: rate, Dither: []float64{0.1}, Record: filepath.Join(t.TempDir(), "log"), Timeout: time.Minute}
			if vehicles {
				config.Vehicles, config.Allowed = true, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
			}
			policy := scalarPolicy(t, [...]string{"plant: {A: 1, B1: 1}", remembering}[mode/3])
			l, err := New(policy, config)
			if err != nil {
				t.Fatal(err)
			}
			send, laws := sender(t, l), [...]*activeLaw{l.server.running, gametest.Must(l.server.running.successor(*policy, &l.config))}
			const rounds = 20
			allocations := testing.AllocsPerRun(rounds, func() {
				laws[0], laws[1] = laws[1], laws[0]
				l.server.law.Store(laws[0])
				l.skip(1)
				for _, x := range [...]float64{math.NaN(), 2} {
					send(x)
					if rate == 0 {
						l.answerNext(0)
					} else if deadline := l.clock.now() + config.period(); l.await(deadline) {
						l.tick(deadline, config.period())
					}
				}
				l.server.stop()
			})
			if ticks := l.Stats().Ticks; allocations != 0 || ticks < rounds {
				t.Errorf("%q in mode %d: %v allocations in each of %d ticks", listen, mode, allocations, ticks)
			}
			l.server.transport.Close()
		}
	}
}

// sender returns a way to send l one state without waiting for the reply.
func sender(t *testing.T, l *Loop) func(x float64) {
	address, err := addr.Parse(l.Address())
	var write func([]byte)
	switch {
	case err != nil:
		return func(float64) {}
	case address.Scheme == addr.Shared:
		region, err := shm.Open(address.Place)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { region.Close() })
		write = region.Request.Write
	default:
		_, port, _ := net.SplitHostPort(address.Place)
		conn, err := net.Dial("udp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		write = func(frame []byte) {
			if address.Scheme == addr.Raw {
				frame = frame[wire.HeaderSize:]
			}
			_, _ = conn.Write(frame)
		}
	}
	buffer, state, sequence := wire.NewBuffer(1), []float64{0}, uint64(0)
	return func(x float64) {
		state[0], sequence = x, sequence+1
		write(buffer.PutRequest(wire.Request{X: state}, 1, sequence))
	}
}

func TestStatesThatQueuedDuringALongStallAreStale(t *testing.T) {
	r := newRig(t, Config{Rate: 100})
	r.state(0, 'a', 1, 2)
	for i := range uint64(2 * readsPerTick) {
		r.state(15*ms, 'a', 2+i, 4)
	}
	r.deadline, r.time = 20*ms, time.Second
	r.state(1005*ms, 'a', 500, 2)
	r.expect(1010*ms, "1s a#129 failsafe [1]", "1.01s a#500 ok [0]")
}

func TestStatesThatQueuedInLockstepAreStale(t *testing.T) {
	r := newRig(t, Config{})
	r.state(0, 'a', 1, 2)
	for i := range uint64(2 * readsPerTick) {
		r.state(15*ms, 'a', 2+i, 4)
	}
	r.state(2005*ms, 'a', 500, 2)
	r.stall = 2 * time.Second
	r.expect(2010*ms, "0s a#1 ok [0]", "2s a#129 failsafe [1]", "2.005s a#500 ok [0]")
	if stats := r.Stats(); stats.Ticks != 2 || stats.Failsafes != 1 {
		t.Errorf("%+v", stats)
	}
}

func TestStallThatBarelyMissesATickStillMakesStatesStale(t *testing.T) {
	r := newRig(t, Config{Rate: 1, Timeout: time.Second})
	r.state(10*ms, 'a', 1, 2)
	r.time = 1500 * ms
	r.expect(time.Second, "1.5s a#1 failsafe [1]")
}

func TestTimeoutShorterThanTheLoopsWaitIsNoStall(t *testing.T) {
	r := newRig(t, Config{Timeout: ms})
	r.state(19*ms, 'a', 1, 2)
	r.expect(19*ms, "19ms a#1 ok [0]")
}

func TestRepliesCannotGoToTheDaemonItself(t *testing.T) {
	free, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	_, err = New(scalarPolicy(t, ""), Config{Listen: "raw:" + free.LocalAddr().String(), ReplyPort: free.LocalAddr().(*net.UDPAddr).Port})
	if err == nil || !strings.Contains(err.Error(), "the daemon's own") {
		t.Error(err)
	}
}

func TestOnlyAReplyStepsTheLaw(t *testing.T) {
	r := newRig(t, Config{Rate: 100})
	r.state(ms, 'a', 1, 100)
	r.await(10 * ms)
	fleet := r.server.law.Load().fleet
	if !r.server.members[0].fresh || !fleet.AllOK() {
		t.Error("the state was not held, or was stepped before its tick")
	}
	r.expect(10*ms, "10ms a#1 clamped [-4]")
	if fleet.AllOK() {
		t.Error("the reply did not come from the fleet")
	}
}

func TestRepeatedReplyKeepsItsDither(t *testing.T) {
	r := newRig(t, Config{Rate: 100, Dither: []float64{0.1}})
	r.state(0, 'a', 1, 4)
	r.state(25*ms, 'a', 2, 4)
	r.runUntil(30 * ms)
	input := func(i int) string { return strings.Fields(r.sent[i])[3] }
	if input(0) != input(1) || input(1) == input(2) {
		t.Error(r.sent)
	}
}

func TestStatesThatWouldOverflowCostOnlyTheirAgents(t *testing.T) {
	r := newRig(t, Config{})
	if err := r.Reload(parse(t, "K1: 1e10\nL1: 1e10\nu_ref: 1\nu_min: -4\nu_max: 1")); err != nil {
		t.Fatal(err)
	}
	r.state(0, 'a', 1, 1e-10, 1e300, -1e300)
	r.state(0, 'a', 2, 1e300, -1e300)
	r.expect(ms, "0s a#1 clamped [0 1 1]", "0s a#2 rejected []")
}

// A dedicated loop cannot recover from a panic, so no datagram may cause one.
func TestNoFramePanicsOrGivesAnInputOutsideTheLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []float64{0, 1, -3, 1e300, math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.NaN()}
	draw := func(count int) (v []float64) {
		for range count {
			v = append(v, values[random.IntN(1+random.IntN(len(values)))])
		}
		return v
	}
	for mode := range 12 {
		config := Config{Rate: float64(min(mode%3, 1) * 200), Vehicles: mode%3 == 2, Agents: 12, Dither: []float64{1}, Record: filepath.Join(t.TempDir(), "log")}
		r := newRigOf(t, scalarPolicy(t, [...]string{"", remembering}[mode/6]), config)
		bare := mode%6 >= 3
		if bare {
			r.server.raw, r.server.transport = true, &raw{transport: bareRig{r}, sensors: 1, body: new(wire.Buffer)}
		}
		for i := range 3000 {
			rows := random.IntN(20)
			if config.Vehicles {
				rows = min(rows, 1)
			}
			count := func() int { return [...]int{0, 1, rows}[random.IntN(3)] }
			request := wire.Request{X: draw(rows), Mean: draw(random.IntN(2)), Reference: draw(count()), URef: draw(count()), Inputs: 1}
			for range count() {
				request.IDs = append(request.IDs, random.Int64N(int64(1+rows*rows*4)))
			}
			frame := wire.NewBuffer(80).PutRequest(request, 1, uint64(i))
			switch random.IntN(4) {
			case 0:
				frame[random.IntN(wire.HeaderSize)] = byte(random.Uint32())
			case 1:
				frame = frame[:random.IntN(len(frame))]
			}
			if bare && len(frame) >= wire.HeaderSize && i%10 != 0 {
				frame = frame[wire.HeaderSize:]
			}
			r.inbox = append(r.inbox, arrival{time.Duration(i) * 7 * ms, byte('a' + random.IntN(20)/19*random.IntN(20)), frame})
		}
		r.runUntil(22 * time.Second)
		for _, reply := range r.sent {
			for field := range strings.FieldsSeq(strings.Trim(reply[strings.Index(reply, "["):strings.Index(reply, "]")], "[")) {
				if u, _ := strconv.ParseFloat(field, 64); !(u >= -4 && u <= 1) {
					t.Fatal(reply)
				}
			}
		}
		if rows := len(r.recording()); rows < 50 {
			t.Errorf("mode %d recorded only %d rows", mode, rows)
		}
	}
}

// A bareRig gives a raw reply its header back, for the rig to read.
type bareRig struct{ *rig }

func (r bareRig) send(body []byte, to peer) bool {
	if len(body) == 0 {
		r.t.Error("a socket cannot send an empty reply")
	}
	b := wire.NewBuffer(len(body) / 8)
	copy(b.Bytes[wire.HeaderSize:], body)
	return r.rig.send(b.PutHeader(&wire.Header{Width: 1, Rows: uint32(len(b.Values))}, len(b.Values)), to)
}
