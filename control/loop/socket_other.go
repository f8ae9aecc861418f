//go:build !linux

package loop

import (
	"net"
	"net/netip"
	"time"

	"github.com/mflq/mflq/control/wire"
)

type peer = netip.AddrPort

// A socket is UDP through Go's own network poller, which serves lockstep well enough.
type socket struct {
	*net.UDPConn
	replyPort uint16
}

func newSocket(conn *net.UDPConn, config *Config) (*socket, error) {
	return &socket{conn, uint16(config.ReplyPort)}, nil
}

func (s *socket) receive(dst *wire.Buffer, _ time.Duration) (int, peer, bool) { return s.poll(dst) }

func (s *socket) poll(dst *wire.Buffer) (int, peer, bool) {
	if s.SetReadDeadline(time.Now().Add(housekeeping)) != nil {
		return 0, peer{}, false
	}
	length, from, err := s.ReadFromUDPAddrPort(dst.Bytes)
	return length, from, err == nil
}

func (s *socket) send(frame []byte, to peer) bool {
	if s.replyPort != 0 {
		to = netip.AddrPortFrom(to.Addr(), s.replyPort)
	}
	_, err := s.WriteToUDPAddrPort(frame, to)
	return err == nil
}
