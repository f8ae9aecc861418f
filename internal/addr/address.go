// Package addr reads the daemon's addresses.
package addr

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/mflq/mflq/internal/fault"
)

// Default is where the daemon listens unless told otherwise.
const Default = "127.0.0.1:7410"

// A Scheme is a way to carry states and inputs.
type Scheme string

const (
	UDP    Scheme = "udp" // one frame a datagram
	Raw    Scheme = "raw" // one datagram of bare doubles, as Simulink's UDP blocks send them
	Shared Scheme = "shm" // frames in a shared-memory file
)

// An Address says where a daemon listens.
type Address struct {
	Scheme Scheme
	Place  string // host:port, or the file's path
}

// Parse reads HOST:PORT, udp:HOST:PORT, raw:HOST:PORT or shm:NAME, with
// or without "//" after the scheme. No host means loopback, no text at all means
// [Default], and a NAME without a slash is a file in /dev/shm.
func Parse(text string) (Address, error) {
	a := Address{UDP, cmp.Or(text, Default)}
	prefix, rest, _ := strings.Cut(text, ":")
	scheme := Scheme(prefix)
	if scheme == UDP || scheme == Raw || scheme == Shared {
		a = Address{scheme, strings.TrimPrefix(rest, "//")}
	}
	if a.Scheme == Shared && a.Place != "" {
		if !strings.Contains(a.Place, "/") {
			a.Place = "/dev/shm/" + a.Place
		}
		return a, nil
	}
	if !strings.Contains(a.Place, ":") {
		a.Place = ":" + a.Place
	}
	host, port, err := net.SplitHostPort(a.Place)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return Address{}, fault.Input("%q is not an address; write HOST:PORT, raw:HOST:PORT or shm:NAME", text)
	}
	a.Place = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	return a, nil
}

// ParseNetworks reads IP addresses and CIDR prefixes, parted by commas. An address is a network of one.
func ParseNetworks(list string) (networks []netip.Prefix, err error) {
	for text := range strings.SplitSeq(list, ",") {
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil && address.Zone() == "" {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return nil, fault.Input("%q is not an address or a network; write it as 10.0.0.7, 10.0.1.0/24 or fd00::/64", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func (a Address) String() string {
	if a.Scheme == UDP {
		return a.Place
	}
	return string(a.Scheme) + ":" + a.Place
}
