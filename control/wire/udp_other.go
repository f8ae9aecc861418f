//go:build !unix

package wire

import (
	"net"
	"time"
)

type udpLink struct{ net.Conn }

func dialUDP(address string) (*udpLink, error) {
	conn, err := net.Dial("udp", address)
	return &udpLink{conn}, err
}

// poll must wait a moment: past its deadline, a net.Conn does not even take what has queued.
func (l *udpLink) poll(dst []byte) (int, bool) {
	const moment = 100 * time.Microsecond
	if l.setTimeout(moment) != nil {
		return 0, false
	}
	length, err := l.Read(dst)
	return length, err == nil
}
