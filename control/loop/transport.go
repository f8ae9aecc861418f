package loop

import (
	"net"
	"net/netip"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/addr"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/shm"
)

// A peer is who sent a frame, and the way back to it.
type peer struct {
	remote endpoint // this alone tells peers apart

	// On a wildcard address, the one that the frame was sent to. A connected socket takes replies from no other.
	local netip.Addr
	link  uint32 // the interface, if local is link-local
}

func (p peer) String() string {
	address := addressOf(&p.remote)
	if !address.IsValid() {
		return "local"
	}
	return address.String()
}

// A transport carries frames, without allocating.
type transport interface {
	// receive waits about as long as wait for a frame, and may give up early.
	receive(dst *wire.Buffer, wait time.Duration) (length int, from peer, ok bool)
	// poll is one short round of busy-waiting for a frame.
	poll(dst *wire.Buffer) (length int, from peer, ok bool)
	// send never waits, and reports whether the frame left.
	send(frame []byte, to peer) bool
	Close() error
}

// listen opens the transport, and returns the address that it got.
func listen(address addr.Address, policy *control.Policy, s shape, config *Config) (transport, string, error) {
	switch {
	case config.Simulate:
		return newSimulation(policy, s, config), "simulation", nil
	case address.Scheme == addr.Shared:
		region, err := shm.Create(address.Place, s.sensors, s.inputs, max(s.agents, shm.RowsFor(s.sensors, s.inputs, s.request(), s.reply())))
		return &shared{Region: region, pinned: config.Dedicated}, address.String(), err
	}
	conn, err := net.ListenPacket("udp", address.Place)
	if err != nil {
		return nil, "", err
	}
	local := conn.LocalAddr().(*net.UDPAddr)
	if local.IP.IsLoopback() && local.Port == config.ReplyPort {
		conn.Close()
		return nil, "", fault.Input("the reply port %d is the daemon's own, so it would take its inputs for states; give the port that the peer receives on", local.Port)
	}
	if config.Vehicles && len(config.Allowed) == 0 && !local.IP.IsLoopback() {
		conn.Close()
		return nil, "", fault.Input("any sender that reaches %s could join the vehicles and move their mean; list the addresses to allow, or listen on loopback", address.Place)
	}
	address.Place = local.String()
	socket, err := newSocket(conn.(*net.UDPConn), config)
	if address.Scheme == addr.Raw {
		return &raw{transport: socket, sensors: s.sensors, body: new(wire.Buffer)}, address.String(), err
	}
	return socket, address.String(), err
}

// raw gives datagrams of bare doubles the header that they lack, and takes it off replies.
type raw struct {
	transport
	sensors  int
	sequence uint64
	body     *wire.Buffer // a view past the header of the buffer being filled
}

func (r *raw) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	r.body.Bytes = dst.Bytes[wire.HeaderSize:]
	length, from, ok := r.transport.receive(r.body, wait)
	if !ok {
		return 0, from, false
	}
	r.sequence++
	header := wire.Header{Width: uint16(r.sensors), Rows: uint32(length / (8 * r.sensors)), Sequence: r.sequence}
	if wire.IsFrame(r.body.Bytes[:length]) {
		header.Rows = 0 // a framed client's header must not pass for three states
	}
	dst.PutHeader(&header, 0)
	return wire.HeaderSize + length, from, true
}

func (r *raw) poll(dst *wire.Buffer) (int, peer, bool) { return r.receive(dst, 0) }

func (r *raw) send(frame []byte, to peer) bool { return r.transport.send(frame[wire.HeaderSize:], to) }

// shared serves a shared-memory file. Nothing signals a new frame, so it sleeps between looks.
type shared struct {
	*shm.Region
	pinned bool // the loop runs pinned
	sleeps int  // since the last frame
}

func (s *shared) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	// Sleeps lengthen as a silence goes on, so that an idle daemon costs little.
	const shortest, longest, shortSleeps = 50 * time.Microsecond, time.Millisecond, 20_000
	length, ok := s.read(dst.Bytes, 1)
	s.sleeps++
	switch {
	case ok:
		s.sleeps = 0
	case wait > 0 && s.sleeps < shortSleeps:
		sleepFor(min(wait, shortest), s.pinned)
	case wait > 0:
		sleepFor(min(wait, longest), s.pinned)
	}
	return length, peer{}, ok
}

func (s *shared) poll(dst *wire.Buffer) (int, peer, bool) {
	const tries = 4096
	length, ok := s.read(dst.Bytes, tries)
	if ok {
		s.sleeps = 0
	} else {
		shm.Yield()
	}
	return length, peer{}, ok
}

// Another process can truncate the file, and Go cannot recover the fault on a pinned goroutine.
// So read and send unpin for the access. Being nosplit, they cannot be preempted meanwhile.
// After a fault the loop stays unpinned, and ends as it does after any panic.

//go:nosplit
func (s *shared) read(dst []byte, tries int) (int, bool) {
	wasPinned := s.unpin()
	length, ok := s.Request.Read(dst, tries)
	s.repin(wasPinned)
	return length, ok
}

//go:nosplit
func (s *shared) send(frame []byte, _ peer) bool {
	wasPinned := s.unpin()
	s.Reply.Write(frame)
	s.repin(wasPinned)
	return true
}

//go:nosplit
func (s *shared) unpin() (wasPinned bool) {
	wasPinned, s.pinned = s.pinned, false
	if wasPinned {
		procUnpin()
	}
	return wasPinned
}

//go:nosplit
func (s *shared) repin(wasPinned bool) {
	s.pinned = wasPinned
	if wasPinned {
		procPin()
	}
}
