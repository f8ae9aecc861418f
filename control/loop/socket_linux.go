package loop

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mflq/mflq/control/wire"
)

// An endpoint is a sockaddr_in or sockaddr_in6, as the kernel wrote it.
type endpoint [unix.SizeofSockaddrInet6]byte

// addressOf gives an IPv4 peer of an IPv6 socket its own address, and is not valid for one that has none.
func addressOf(p *endpoint) netip.AddrPort {
	port := binary.BigEndian.Uint16(p[2:])
	switch binary.NativeEndian.Uint16(p[:]) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(p[4:])), port)
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(p[8:])).Unmap(), port)
	}
	return netip.AddrPort{}
}

func compareEndpoints(a, b *endpoint) int { return bytes.Compare(a[:], b[:]) }

// A socket is UDP by direct system calls. Go's own sockets would wake the loop
// through the netpoller, and round its short waits up to a millisecond.
type socket struct {
	fd        int
	replyPort uint16
	lockstep  bool
	pinned    bool // the loop runs pinned
	control   packetInfo
}

func newSocket(conn *net.UDPConn, config *Config) (*socket, error) {
	defer conn.Close()
	s := &socket{replyPort: uint16(config.ReplyPort), lockstep: config.Rate == 0, pinned: config.Dedicated}
	control, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var dupErr error
	err = control.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	timeout := unix.NsecToTimeval(int64(pollInterval))
	err = errors.Join(unix.SetNonblock(s.fd, false), unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout))
	if local := conn.LocalAddr().(*net.UDPAddr).IP; local.IsUnspecified() {
		err = errors.Join(err, requestPacketInfo(s.fd, local.To4() == nil))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *socket) receive(dst *wire.Buffer, wait time.Duration) (int, peer, bool) {
	if s.lockstep && wait > 0 {
		return s.read(dst, 0)
	}
	if wait > 0 && !s.readable(wait) {
		return 0, peer{}, false
	}
	return s.poll(dst)
}

// readable waits for a frame. The socket's own timeout counts in jiffies, too coarse beside a deadline.
func (s *socket) readable(wait time.Duration) bool {
	timeout := unix.NsecToTimespec(int64(wait))
	event := unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN}
	if s.pinned {
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	} else {
		_, _, _ = unix.Syscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	}
	return event.Revents != 0
}

func (s *socket) poll(dst *wire.Buffer) (int, peer, bool) { return s.read(dst, unix.MSG_DONTWAIT) }

func (s *socket) read(dst *wire.Buffer, flags uintptr) (length int, from peer, ok bool) {
	data := unix.Iovec{Base: &dst.Bytes[0]}
	data.SetLen(len(dst.Bytes))
	message := unix.Msghdr{Name: &from.remote[0], Namelen: uint32(len(from.remote)), Iov: &data, Iovlen: 1, Control: &s.control.bytes[0]}
	message.SetControllen(len(s.control.bytes))
	var n uintptr
	var errno unix.Errno
	if s.pinned {
		n, _, errno = unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), flags)
	} else {
		n, _, errno = unix.Syscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), flags)
	}
	if errno != 0 {
		return 0, peer{}, false
	}
	s.control.parse(int(message.Controllen), &from)
	return int(n), from, true
}

func (s *socket) send(frame []byte, to peer) bool {
	if s.replyPort != 0 {
		binary.BigEndian.PutUint16(to.remote[2:], s.replyPort)
	}
	data := unix.Iovec{Base: &frame[0]}
	data.SetLen(len(frame))
	message := unix.Msghdr{Name: &to.remote[0], Namelen: uint32(len(to.remote)), Iov: &data, Iovlen: 1, Control: &s.control.bytes[0]}
	message.SetControllen(s.control.put(&to))
	_, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT)
	return errno == 0
}

func (s *socket) Close() error { return unix.Close(s.fd) }
