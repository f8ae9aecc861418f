package wire

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"

	"github.com/mflq/mflq/internal/fault"
)

var (
	// ErrRejected means that the daemon did not use a request.
	ErrRejected = errors.New("the daemon rejected the frame: it has the wrong size, is not finite, or another client is being served; the daemon's log says which")
	// ErrTimeout means that no reply came in time.
	ErrTimeout = errors.New("the daemon did not reply in time")
)

// A Reply is the daemon's answer.
type Reply struct {
	U      []float64 // one row an agent; valid until the client's next call
	Status Status
	Swaps  uint32 // how many times the policy has been swapped
}

// A Client exchanges states for inputs with a daemon, by UDP or shared memory.
// It does not allocate after [Dial], and is for one goroutine at a time.
type Client struct {
	Timeout time.Duration // how long to wait for a reply; Dial sets one second

	link     link
	states   int
	sequence uint64
	out, in  *Buffer
}

// A link carries whole frames.
type link interface {
	send(frame []byte, timeout time.Duration) error
	// receive waits until timeout has passed since send.
	receive(dst []byte) (int, error)
	Close() error
}

// Dial prepares a client for the daemon at address (see [ParseAddress]), whose
// policy has the given number of states.
func Dial(address string, states int) (*Client, error) {
	a, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	if states < 1 || states > math.MaxUint16 {
		return nil, fault.Input("a frame cannot hold %d states", states)
	}
	// Counting from the clock keeps the numbers rising across a restart.
	c := &Client{Timeout: time.Second, states: states, sequence: uint64(time.Now().UnixNano())}
	switch a.Scheme {
	case Raw:
		return nil, fault.Input("a raw address takes bare doubles, and needs no client")
	case Shared:
		region, err := OpenRegion(a.Place)
		if err != nil {
			return nil, err
		}
		if region.States != states {
			region.Close()
			return nil, fault.Input("the daemon's policy has %d states, not %d", region.States, states)
		}
		c.link = &sharedLink{Region: region}
		c.out, c.in = NewBuffer((region.Agents+2)*states), NewBuffer(region.Agents*region.Inputs)
	default:
		conn, err := net.Dial("udp", a.Place)
		if err != nil {
			return nil, err
		}
		const values = (MaxDatagram - HeaderSize) / 8
		c.link, c.out, c.in = udpLink{conn}, NewBuffer(values), NewBuffer(values)
	}
	return c, nil
}

// Step sends r and waits for its reply: at once in lockstep, and otherwise at the daemon's next tick.
func (c *Client) Step(r Request) (Reply, error) {
	if err := c.check(&r); err != nil {
		return Reply{}, err
	}
	c.sequence++
	err := c.link.send(c.out.PutRequest(r, c.states, c.sequence), c.Timeout)
	for err == nil {
		var length int
		if length, err = c.link.receive(c.in.Bytes); err != nil {
			break
		}
		var h Header
		u, malformed := c.in.ParseReply(length, &h)
		if malformed != nil || h.Sequence != c.sequence {
			continue
		}
		if Status(h.Code) == Rejected {
			return Reply{Status: Rejected, Swaps: h.Swaps}, ErrRejected
		}
		return Reply{u, Status(h.Code), h.Swaps}, nil
	}
	// The daemon may have recorded inputs that never arrived. A skipped number marks the gap.
	c.sequence++
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return Reply{}, ErrTimeout
	}
	return Reply{}, fmt.Errorf("cannot reach the daemon: %w", err)
}

func (c *Client) check(r *Request) error {
	switch count := len(r.X) + len(r.Mean) + len(r.Reference); {
	case c.link == nil:
		return net.ErrClosed
	case len(r.X) == 0 || len(r.X)%c.states != 0:
		return fault.Input("X has %d entries, which is not a number of rows of %d states", len(r.X), c.states)
	case r.Mean != nil && len(r.Mean) != c.states, r.Reference != nil && len(r.Reference) != c.states:
		return fault.Input("Mean and Reference must have %d entries, or be nil", c.states)
	case count > len(c.out.Values):
		return fault.Input("the request has %d values, but this address carries %d; use shared memory, with enough --agents", count, len(c.out.Values))
	}
	return nil
}

// Close releases the client.
func (c *Client) Close() error {
	link := c.link
	if link == nil {
		return net.ErrClosed
	}
	c.link = nil
	return link.Close()
}

type udpLink struct{ net.Conn }

func (l udpLink) send(frame []byte, timeout time.Duration) error {
	if err := l.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := l.Write(frame)
	return err
}

func (l udpLink) receive(dst []byte) (int, error) { return l.Read(dst) }

type sharedLink struct {
	*Region
	sent    time.Time
	timeout time.Duration
}

func (l *sharedLink) send(frame []byte, timeout time.Duration) error {
	l.Request.Write(frame)
	l.sent, l.timeout = time.Now(), timeout
	return nil
}

func (l *sharedLink) receive(dst []byte) (int, error) {
	// Go sleeps for a millisecond at least, so only a slow reply is worth sleeping for.
	const tries, patience = 4096, 2 * time.Millisecond
	for {
		if length, ok := l.Reply.Read(dst, tries); ok {
			return length, nil
		}
		switch waited := time.Since(l.sent); {
		case waited > l.timeout:
			return 0, os.ErrDeadlineExceeded
		case waited < patience:
			Yield()
		default:
			time.Sleep(time.Millisecond)
		}
	}
}
