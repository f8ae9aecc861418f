package loop

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A packetInfo holds the control messages that tell which local address a datagram
// came to, or choose the one that it leaves from. See IP_PKTINFO in ip(7), and RFC 3542.
type packetInfo struct {
	_     [0]unix.Cmsghdr // for its alignment
	bytes [128]byte       // an IPv4 datagram on an IPv6 socket brings one of each kind, 72 bytes in all
}

func requestPacketInfo(fd int, ipv6 bool) error {
	if ipv6 {
		if err := unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1); err != nil {
			return err
		}
	}
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
}

// parse sets from's local address, if the first length bytes give one that can send.
func (p *packetInfo) parse(length int, from *peer) {
	for rest := p.bytes[:length]; len(rest) > 0; {
		header, data, next, err := unix.ParseOneSocketControlMessage(rest)
		switch {
		case err != nil:
			return
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO:
			// Unlike Addr, this is the host's own even for a broadcast.
			from.local = netip.AddrFrom4((*unix.Inet4Pktinfo)(unsafe.Pointer(&data[0])).Spec_dst)
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO:
			info := (*unix.Inet6Pktinfo)(unsafe.Pointer(&data[0]))
			if local := netip.AddrFrom16(info.Addr); !local.Is4In6() && !local.IsMulticast() {
				from.local = local
				if local.IsLinkLocalUnicast() {
					from.link = info.Ifindex
				}
			}
		}
		rest = next
	}
}

// put writes the message that sends from to's local address, and returns its length, or 0 if there is none.
func (p *packetInfo) put(to *peer) int {
	if !to.local.IsValid() {
		return 0
	}
	header, data := (*unix.Cmsghdr)(unsafe.Pointer(&p.bytes)), unsafe.Pointer(&p.bytes[unix.CmsgLen(0)])
	var size int
	if to.local.Is4() {
		header.Level, header.Type, size = unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo
		*(*unix.Inet4Pktinfo)(data) = unix.Inet4Pktinfo{Spec_dst: to.local.As4()}
	} else {
		header.Level, header.Type, size = unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo
		*(*unix.Inet6Pktinfo)(data) = unix.Inet6Pktinfo{Addr: to.local.As16(), Ifindex: to.link}
	}
	header.SetLen(unix.CmsgLen(size))
	return unix.CmsgSpace(size)
}
