//go:build unix

package wire

import (
	"net"
	"syscall"
)

// A udpLink polls by a system call of its own: past its deadline, a net.Conn does not even take what has queued.
type udpLink struct {
	net.Conn
	raw syscall.RawConn

	// read is made once, and these are its argument and results, so that a poll allocates nothing.
	read   func(fd uintptr)
	dst    []byte
	length int
	err    error
}

func dialUDP(address string) (*udpLink, error) {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return nil, err
	}
	l := &udpLink{Conn: conn}
	l.read = func(fd uintptr) { l.length, l.err = syscall.Read(int(fd), l.dst) } // Go's sockets do not block
	l.raw, err = conn.(*net.UDPConn).SyscallConn()
	return l, err
}

func (l *udpLink) poll(dst []byte) (int, bool) {
	l.dst = dst
	err := l.raw.Control(l.read)
	return l.length, err == nil && l.err == nil
}
