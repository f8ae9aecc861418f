package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/shm"
)

// A barePeer sends whatever bytes the test likes.
type barePeer struct {
	net.Conn
	t *testing.T
}

func (p *process) barePeer() barePeer {
	conn, err := net.Dial("udp", strings.TrimPrefix(p.address, "raw:"))
	require(p.t, err, conn.SetDeadline(time.Now().Add(patience)))
	p.t.Cleanup(func() { conn.Close() })
	return barePeer{conn, p.t}
}

func frameOf(sequence uint64, x ...float64) []byte {
	return wire.NewBuffer(len(x)).PutRequest(wire.Request{X: x}, len(x), sequence)
}

func (p barePeer) send(data []byte) barePeer {
	_, err := p.Write(data)
	require(p.t, err)
	return p
}

func (p barePeer) next() string {
	var h wire.Header
	b := wire.NewBuffer(16)
	length, err := p.Read(b.Bytes)
	u, malformed := b.ParseReply(length, &h)
	require(p.t, err, malformed)
	return fmt.Sprint(h.Sequence, wire.Status(h.Code), u)
}

func (p barePeer) expect(want string) {
	p.t.Helper()
	if got := p.next(); got != want {
		p.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestBadFramesOverUDP(t *testing.T) {
	daemon := startDaemon(t, halving)
	if !strings.HasPrefix(daemon.address, "127.0.0.1:") {
		t.Errorf("listening on %s", daemon.address)
	}
	peer := daemon.barePeer()
	peer.send(frameOf(5, 4)).expect("5 ok [-1]")
	peer.send(frameOf(5, 4)).expect("5 rejected []")
	peer.send(frameOf(4, 4)).expect("4 rejected []")
	peer.send(frameOf(6, math.NaN())).expect("6 rejected []")
	peer.send(frameOf(7, 1, 2)).expect("7 rejected []")
	peer.send(frameOf(8, 4)[:31]).expect("8 rejected []")
	daemon.barePeer().send(frameOf(9, 4)).expect("9 rejected []")
	peer.send([]byte("noise")).send(frameOf(10, -4)).expect("10 clamped [1]")
	stats := daemon.stop()
	peer.expect("10 failsafe [1]")
	const want = "map[not_a_frame:1 not_allowed:0 not_finite:1 other_peer:1 out_of_order:2 repeated_id:0 unstable_mean:0 wrong_size:2]"
	if fmt.Sprint(stats.Rejected) != want || stats.Ticks != 2 || stats.Response.Count != 2 {
		t.Errorf("%+v", stats)
	}
}

func TestSilenceThenRestartThenTakeover(t *testing.T) {
	daemon := startDaemon(t, halving, "--timeout", "50ms", "--safe-output", "-3")
	peer := daemon.barePeer()
	peer.send(frameOf(50, 4)).expect("50 ok [-1]")
	peer.expect("50 failsafe [-3]")
	peer.send(frameOf(1, 4)).expect("1 rejected []")
	peer.send(frameOf(2, 4)).expect("2 ok [-1]")
	peer.expect("2 failsafe [-3]")
	expectStep(t, daemon.dial(1), 6, -2)
	daemon.await("failsafe: the state is stale")
}

func TestTicksRepeatThenFailSafe(t *testing.T) {
	daemon := startDaemon(t, halving, "--rate", "200", "--spin", "100us", "--timeout", "300ms")
	peer := daemon.barePeer()
	peer.send(frameOf(1, 4)).expect("1 ok [-1]")
	for peer.next() == "1 ok [-1]" {
	}
	peer.expect("1 failsafe [1]")
	if stats := daemon.stop(); stats.Ticks < 2 || stats.Failsafes != 1 || stats.Lateness.Count <= stats.Ticks {
		t.Errorf("%+v", stats)
	}
}

func TestRawDoublesToAnotherPort(t *testing.T) {
	receiver, err := net.ListenPacket("udp", "127.0.0.1:0")
	require(t, err, receiver.SetDeadline(time.Now().Add(patience)))
	defer receiver.Close()
	_, port, _ := net.SplitHostPort(receiver.LocalAddr().String())
	peer := startDaemon(t, halving, "--listen", "raw:0", "--reply-port", port).barePeer()
	doubles := func(values ...float64) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, values)
		return data
	}
	for _, step := range [][2][]byte{
		{doubles(2, 6), doubles(-0.5, -1.5)},
		{doubles(math.Inf(1)), doubles(1)},
		{doubles(2, 6)[:12], doubles(1, 1)},
		{frameOf(1, 2), doubles(1, 1)},
		{doubles(4), doubles(-1)},
	} {
		peer.send(step[0])
		got := make([]byte, 64)
		if length, _, err := receiver.ReadFrom(got); err != nil || string(got[:length]) != string(step[1]) {
			t.Fatalf("sent %x: got %x, %v", step[0], got[:length], err)
		}
	}
}

func TestABadRowCostsOnlyItsAgentAndIsNamed(t *testing.T) {
	for _, listen := range []string{":0", sharedAddress(t)} {
		daemon := startDaemon(t, halving, "--listen", listen, "--agents", "3")
		request := wire.Request{X: []float64{2, math.NaN(), 9}, IDs: []int64{7, 1 << 60, 9}, Reference: []float64{0, 0, 3}, URef: []float64{1, 0, 0}, Inputs: 1}
		reply, err := daemon.dial(1).Step(request)
		if got := fmt.Sprintf("%v %v %v", reply.U, reply.Status, reply.Statuses); err != nil || got != "[-0.5 1 -2.5] clamped [ok failsafe ok]" {
			t.Errorf("%s: got %s, %v", listen, got, err)
		}
		daemon.await("bad row")
		if faults := daemon.stop().Faults; len(faults) != 1 || faults[0].Agent != 1<<60 || faults[0].Status != "failsafe" {
			t.Errorf("%+v", faults)
		}
	}
}

func TestAFullDatagramIsAnsweredWithoutStatuses(t *testing.T) {
	x := make([]float64, 8185)
	x[0] = math.NaN()
	reply, err := startDaemon(t, halving).dial(1).Step(wire.Request{X: x})
	if err != nil || len(reply.U) != len(x) || reply.Status != wire.Clamped || reply.Statuses != nil {
		t.Error(len(reply.U), reply.Status, err)
	}
}

func TestOnlyAllowedVehiclesAreServed(t *testing.T) {
	daemon := startDaemon(t, halving, "--vehicles", "--rate", "100", "--allow", "127.0.0.1,127.0.1.0/24")
	from := func(source string) barePeer {
		conn, err := (&net.Dialer{LocalAddr: &net.UDPAddr{IP: net.ParseIP(source)}}).Dial("udp", daemon.address)
		require(t, err, conn.SetDeadline(time.Now().Add(patience)))
		t.Cleanup(func() { conn.Close() })
		return barePeer{conn, t}
	}
	from("127.0.0.2").send(frameOf(1, 100))
	from("127.0.1.5").send(frameOf(1, 2)).expect("1 ok [0]")
	expectStep(t, daemon.dial(1), 6, -1.5)
	if stats := daemon.stop(); stats.Rejected["not_allowed"] != 1 {
		t.Errorf("%+v", stats)
	}
}

func TestCClient(t *testing.T) {
	client := compileC(t, "testdata/client.c")
	for _, listen := range []string{":0", sharedAddress(t)} {
		_, place, _ := strings.Cut(startDaemon(t, halving, "--listen", listen).address, ":")
		if got, err := exec.Command(client, place).Output(); err != nil || string(got) != "0 -0.5 -1.5, 0 0, -3, 1 1, 1 -0.5 1 -2.5 040, 0 0 0" {
			t.Errorf("%s: got %q, %v", listen, got, err)
		}
	}
}

// eachLink runs test on both clocks of both transports. At this rate, 4,000 agents fill a silent client's socket.
func eachLink(t *testing.T, test func(*testing.T, *process)) {
	for _, rate := range []string{"0", "200"} {
		for name, listen := range map[string]string{"udp": ":0", "shm": sharedAddress(t)} {
			t.Run(name+" at "+rate, func(t *testing.T) {
				t.Parallel()
				test(t, startDaemon(t, halving, "--listen", listen, "--rate", rate, "--timeout", "400ms"))
			})
		}
	}
}

func TestCClientStatusFollowsAFailsafe(t *testing.T) {
	client := compileC(t, "testdata/client.c")
	eachLink(t, func(t *testing.T, daemon *process) {
		_, place, _ := strings.Cut(daemon.address, ":")
		if got, err := exec.Command(client, place, "status").Output(); err != nil || string(got) != "-2, 0, 2, 0" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestGoClientStatusFollowsAFailsafe(t *testing.T) {
	eachLink(t, func(t *testing.T, daemon *process) {
		client := daemon.dial(1)
		expect := func(want wire.Status) {
			t.Helper()
			if got := client.Status(); got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		expect(wire.Unknown)
		_, err := client.Step(wire.Request{X: make([]float64, 4000)})
		require(t, err)
		daemon.await("failsafe: the state is stale")
		expect(wire.Failsafe)
		reply := expectStep(t, client, 4, -1)
		expect(wire.OK)
		daemon.stop()
		expect(wire.Failsafe)
		if reply.U[0] != -1 {
			t.Errorf("the last reply has become %v", reply.U)
		}
	})
}

func TestWildcardRepliesLeaveFromTheAddressAsked(t *testing.T) {
	daemon := startDaemon(t, halving, "--listen", "0.0.0.0:0")
	_, port, err := net.SplitHostPort(daemon.address)
	require(t, err)
	// The route to 127.0.0.2 prefers 127.0.0.1 as its source, which a connected socket would not take.
	daemon.address = "127.0.0.2:" + port
	peer := daemon.barePeer()
	peer.send(frameOf(1, 4)).expect("1 ok [-1]")
	daemon.address = "127.0.0.3:" + port
	daemon.barePeer().send(frameOf(9, 4)).expect("9 rejected []")
	if probe, err := net.ListenPacket("udp", "[::1]:0"); err == nil {
		probe.Close()
		daemon.address = "[::1]:" + port
		daemon.barePeer().send(frameOf(9, 4)).expect("9 rejected []")
	}
	daemon.stop()
	peer.expect("1 failsafe [1]")
}

func TestClientKilledInMidWrite(t *testing.T) {
	client := compileC(t, "testdata/client.c")
	daemon := startDaemon(t, halving, "--listen", sharedAddress(t), "--timeout", "100ms", "--agents", "20000")
	path := strings.TrimPrefix(daemon.address, "shm:")
	if err := exec.Command(client, path, "die").Run(); err == nil || err.Error() != "signal: killed" {
		t.Fatal(err)
	}
	if region, err := os.ReadFile(path); err != nil || region[128]%2 != 1 {
		t.Fatal("the client was not writing", err)
	}
	daemon.await("failsafe: the state is stale")
	expectStep(t, daemon.dial(1), 4, -1)
	if stats := daemon.stop(); stats.Ticks != 2 {
		t.Errorf("%+v", stats)
	}
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Error("the file remains", err)
	}
}

// A writer that never waits laps the daemon's reads. Each frame's agents are alike, so a torn one would show.
func TestSharedFramesAreNeverTorn(t *testing.T) {
	const agents = 2000
	daemon := startDaemon(t, halving, "--listen", sharedAddress(t))
	region, err := shm.Open(strings.TrimPrefix(daemon.address, "shm:"))
	require(t, err)
	defer region.Close()
	out, in, x := wire.NewBuffer(agents), wire.NewBuffer(agents), make([]float64, agents)
	for sequence, replies, end := uint64(1), 0, time.Now().Add(patience); replies < 200 && (replies == 0 || sequence < 100_000); sequence++ {
		for i := range x {
			x[i] = float64(2 * sequence)
		}
		region.Request.Write(out.PutRequest(wire.Request{X: x}, 1, sequence))
		if length, ok := region.Reply.Read(in.Bytes, 1); ok {
			var h wire.Header
			u, err := in.ParseReply(length, &h)
			if want := 1 - float64(h.Sequence); err != nil || len(u) != agents || u[0] != want || u[agents-1] != want {
				t.Fatalf("a torn reply: %+v, %v", h, err)
			}
			replies++
		} else if time.Now().After(end) {
			t.Fatal("no reply")
		}
	}
}

func TestDaemonRestartsAfterBeingKilled(t *testing.T) {
	address := sharedAddress(t)
	first := startDaemon(t, halving, "--listen", address)
	orphan := first.dial(1)
	_, _ = first.Process.Kill(), first.Wait()
	orphan.Timeout = 10 * time.Millisecond
	if _, err := orphan.Step(wire.Request{X: []float64{1}}); !errors.Is(err, wire.ErrTimeout) {
		t.Error(err)
	}
	expectStep(t, startDaemon(t, halving, "--listen", address).dial(1), 4, -1)
}
