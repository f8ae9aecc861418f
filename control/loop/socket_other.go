//go:build !linux

package loop

import (
	"net"
	"net/netip"
	"time"

	"github.com/mflq/mflq/control/wire"
)

type endpoint = netip.AddrPort

// addressOf gives an IPv4 peer of an IPv6 socket its own address, and drops a zone, which no prefix would match.
func addressOf(p *endpoint) netip.AddrPort {
	return netip.AddrPortFrom(p.Addr().Unmap().WithZone(""), p.Port())
}

func compareEndpoints(a, b *endpoint) int { return a.Compare(*b) }

// A socket is UDP through Go's own network poller, which serves lockstep well enough.
type socket struct {
	*net.UDPConn
	replyPort uint16
}

func newSocket(conn *net.UDPConn, config *Config) (*socket, error) {
	return &socket{conn, uint16(config.ReplyPort)}, nil
}

func (s *socket) poll(dst *wire.Buffer) (int, peer, bool) { return s.receive(dst, 0) }

func (s *socket) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	// Past its deadline, a read does not even take what has queued.
	if s.SetReadDeadline(time.Now().Add(max(wait, time.Millisecond))) != nil {
		return 0, peer{}, false
	}
	length, from, err := s.ReadFromUDPAddrPort(dst.Bytes)
	return length, peer{remote: from}, err == nil
}

func (s *socket) send(frame []byte, to peer) bool {
	if s.replyPort != 0 {
		to.remote = netip.AddrPortFrom(to.remote.Addr(), s.replyPort)
	}
	_, err := s.WriteToUDPAddrPort(frame, to.remote)
	return err == nil
}
