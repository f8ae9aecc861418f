package loop

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mflq/mflq/control/wire"
)

// A peer is a sockaddr_in or sockaddr_in6, as the kernel wrote it.
type peer [unix.SizeofSockaddrInet6]byte

func (p peer) String() string {
	port := binary.BigEndian.Uint16(p[2:])
	switch binary.NativeEndian.Uint16(p[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(p[4:])), port).String()
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(p[8:])).Unmap(), port).String()
	}
	return "local"
}

// A socket is UDP by direct system calls. Go's own sockets would wake the loop
// through the netpoller, and round its short waits up to a millisecond.
type socket struct {
	fd        int
	replyPort uint16
	lockstep  bool
}

func newSocket(conn *net.UDPConn, config *Config) (*socket, error) {
	defer conn.Close()
	s := &socket{replyPort: uint16(config.ReplyPort), lockstep: config.Rate == 0}
	control, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var dupErr error
	err = control.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	timeout := unix.NsecToTimeval(int64(housekeeping))
	if err := errors.Join(unix.SetNonblock(s.fd, false), unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *socket) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	if s.lockstep && wait > 0 {
		return s.read(dst, 0)
	}
	if wait > 0 {
		// The socket's own timeout counts in jiffies, too coarse beside a deadline.
		timeout := unix.NsecToTimespec(int64(wait))
		readable := unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN}
		if count, _, _ := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&readable)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0); count != 1 {
			return 0, peer{}, false
		}
	}
	return s.poll(dst)
}

func (s *socket) poll(dst *wire.Buffer) (int, peer, bool) { return s.read(dst, unix.MSG_DONTWAIT) }

func (s *socket) read(dst *wire.Buffer, flags uintptr) (length int, from peer, ok bool) {
	size := uint32(len(from))
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(&dst.Bytes[0])), uintptr(len(dst.Bytes)),
		flags, uintptr(unsafe.Pointer(&from)), uintptr(unsafe.Pointer(&size)))
	return int(n), from, errno == 0
}

func (s *socket) send(frame []byte, to peer) bool {
	if s.replyPort != 0 {
		binary.BigEndian.PutUint16(to[2:], s.replyPort)
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&frame[0])), uintptr(len(frame)),
		unix.MSG_DONTWAIT, uintptr(unsafe.Pointer(&to)), uintptr(len(to)))
	return errno == 0
}

func (s *socket) Close() error { return unix.Close(s.fd) }
