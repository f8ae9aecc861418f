package wire

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/addr"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/shm"
)

var (
	// ErrRejected means that the daemon did not use a request.
	ErrRejected = errors.New("the daemon rejected the frame: it has the wrong size, no finite row or a repeated id, or another client is being served; the daemon's log says which")
	// ErrTimeout means that no reply came in time.
	ErrTimeout = errors.New("the daemon did not reply in time")
)

// A Reply is the daemon's answer.
type Reply struct {
	U      []float64 // one row an agent; valid until the client's next call
	Status Status
	// Statuses says how each row was served, and is valid for as long as U. It is nil
	// if Status is Clamped and the inputs leave no room for it in a datagram.
	Statuses []control.Status
	Swaps    uint32 // how many times the policy has been swapped
}

// A Client exchanges states for inputs with a daemon, by UDP or shared memory.
// It does not allocate after [Dial], and is for one goroutine at a time.
type Client struct {
	Timeout time.Duration // how long to wait for a reply; Dial sets one second

	link     link
	sensors  int
	sequence uint64
	out, in  *Buffer

	allOK, allFailsafe []control.Status // what the other statuses of a reply say of its rows

	flags    uint8 // of the next request
	status   Status
	answered uint64  // the number of the last reply with inputs, or the first to be sent
	unasked  *Buffer // for frames read between steps, which must leave Reply.U alone
}

// A link carries whole frames.
type link interface {
	send(frame []byte) error
	// setTimeout bounds, from now, all the waits of receive.
	setTimeout(time.Duration) error
	receive(dst []byte) (int, error)
	// poll takes a frame only if one has come.
	poll(dst []byte) (length int, ok bool)
	Close() error
}

// Dial prepares a client for the daemon at address, whose policy has the given number
// of sensors: its states, unless it has a C. An address is HOST:PORT or shm:NAME, and "" is 127.0.0.1:7410.
func Dial(address string, sensors int) (*Client, error) {
	a, err := addr.Parse(address)
	if err != nil {
		return nil, err
	}
	if sensors < 1 || sensors > math.MaxUint16 {
		return nil, fault.Input("a frame cannot hold %d sensors", sensors)
	}
	// Counting from the clock keeps the numbers rising across a restart.
	c := &Client{Timeout: time.Second, sensors: sensors, flags: WantsStatuses, sequence: uint64(time.Now().UnixNano()), status: Unknown}
	c.answered = c.sequence + 1
	switch a.Scheme {
	case addr.Raw:
		return nil, fault.Input("a raw address takes bare doubles, and needs no client")
	case addr.Shared:
		region, err := shm.Open(a.Place)
		if err != nil {
			return nil, err
		}
		if region.Sensors != sensors {
			region.Close()
			return nil, fault.Input("the daemon's policy has %d states or sensors, not %d", region.Sensors, sensors)
		}
		c.link = &sharedLink{Region: region}
		c.out, c.in = NewBuffer((region.Rows+2)*sensors), NewBuffer(region.Rows*region.Inputs)
		c.unasked = NewBuffer(0)
	default:
		c.link, err = dialUDP(a.Place)
		if err != nil {
			return nil, err
		}
		const values = (MaxDatagram - HeaderSize) / 8
		c.out, c.in, c.unasked = NewBuffer(values), NewBuffer(values+1), NewBuffer(values+1) // statuses fill the odd bytes
	}
	rows := len(c.out.Values) / sensors
	c.allOK, c.allFailsafe = make([]control.Status, rows), slices.Repeat([]control.Status{control.Failsafe}, rows)
	return c, nil
}

// Step sends r and waits for its reply: at once in lockstep, and otherwise at the daemon's next tick.
func (c *Client) Step(r Request) (Reply, error) {
	if err := c.check(&r); err != nil {
		return Reply{}, err
	}
	if _, shared := c.link.(*sharedLink); shared {
		c.drain() // the reply will overwrite what is there
	}
	if c.status != Failsafe {
		c.status = Unknown
	}
	c.sequence++
	err := c.link.send(c.out.putRequest(&r, c.sensors, c.sequence, c.flags))
	c.flags = WantsStatuses
	if err == nil {
		err = c.link.setTimeout(c.Timeout)
	}
	for err == nil {
		var length int
		length, err = c.link.receive(c.in.Bytes)
		if err != nil {
			break
		}
		var h Header
		u, malformed := c.in.ParseReply(length, &h)
		if malformed != nil || h.Sequence != c.sequence {
			c.noteUnasked(c.in, length)
			continue
		}
		if Status(h.Code) == Rejected {
			if c.status != Failsafe {
				c.status = Rejected
			}
			return Reply{Status: Rejected, Swaps: h.Swaps}, ErrRejected
		}
		c.status, c.answered = Status(h.Code), c.sequence
		statuses := c.in.Statuses(length, &h)
		switch rows := len(r.X) / c.sensors; c.status {
		case OK:
			statuses = c.allOK[:rows]
		case Failsafe:
			statuses = c.allFailsafe[:rows]
		}
		return Reply{U: u, Status: c.status, Statuses: statuses, Swaps: h.Swaps}, nil
	}
	c.flags |= MissedReply
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return Reply{}, ErrTimeout
	}
	return Reply{}, fmt.Errorf("cannot reach the daemon: %w", err)
}

// Status says how things stand now. It is [Failsafe] from when the daemon sends the safe output,
// asked or not, until a step gets the policy's inputs. Otherwise it is the last step's status, or
// [Unknown] if there was no reply. A client two ticks behind a daemon with a rate waits for the next.
func (c *Client) Status() Status {
	// A full socket drops the newest frames, so a queue of repeats may hide a failsafe.
	if c.link == nil {
		return c.status
	}
	repeats := c.drain()
	if repeats < 2 || c.status == Failsafe {
		return c.status
	}
	timeoutErr := c.link.setTimeout(c.Timeout)
	length, err := c.link.receive(c.unasked.Bytes)
	if timeoutErr == nil && err == nil {
		c.noteUnasked(c.unasked, length)
	} else {
		c.status = Unknown
	}
	return c.status
}

// drain reads the frames that have come unasked, and counts the repeats of the last reply.
func (c *Client) drain() (repeats int) {
	for {
		length, ok := c.link.poll(c.unasked.Bytes)
		if !ok {
			return repeats
		}
		repeated := c.noteUnasked(c.unasked, length)
		if repeated {
			repeats++
		}
	}
}

// noteUnasked notes a frame that no step awaits, and reports whether it repeats the last reply.
func (c *Client) noteUnasked(b *Buffer, length int) bool {
	var h Header
	if b.parseHeader(length, &h) != nil {
		return false
	}
	if Status(h.Code) == Failsafe && h.Sequence >= c.answered {
		c.status = Failsafe
	}
	return h.Sequence == c.answered
}

func (c *Client) check(r *Request) error {
	rows := len(r.X) / c.sensors
	states, inputs := r.widths(c.sensors)
	fits := func(part []float64, width int) bool {
		return part == nil || width > 0 && width <= math.MaxUint16 && (len(part) == width || len(part) == rows*width)
	}
	switch count := len(r.X) + len(r.Mean) + len(r.Reference) + len(r.URef) + len(r.IDs); {
	case c.link == nil:
		return net.ErrClosed
	case rows == 0 || len(r.X) != rows*c.sensors:
		return fault.Input("X has %d entries, which is not a number of rows of %d", len(r.X), c.sensors)
	case r.IDs != nil && len(r.IDs) != rows:
		return fault.Input("IDs has %d entries, but X has %d rows", len(r.IDs), rows)
	case r.Mean != nil && len(r.Mean) != states, !fits(r.Reference, states):
		return fault.Input("Mean and each row of Reference must have %d entries; if the policy has a C, set States", states)
	case !fits(r.URef, inputs):
		return fault.Input("URef has %d entries, but must have %d, in one row or in each of %d", len(r.URef), inputs, rows)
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

func (l *udpLink) send(frame []byte) error {
	_, err := l.Write(frame)
	return err
}

func (l *udpLink) setTimeout(timeout time.Duration) error {
	return l.SetReadDeadline(time.Now().Add(timeout))
}

func (l *udpLink) receive(dst []byte) (int, error) { return l.Read(dst) }

type sharedLink struct {
	*shm.Region
	since   time.Time
	timeout time.Duration
}

func (l *sharedLink) send(frame []byte) error {
	l.Request.Write(frame)
	return nil
}

func (l *sharedLink) setTimeout(timeout time.Duration) error {
	l.since, l.timeout = time.Now(), timeout
	return nil
}

func (l *sharedLink) poll(dst []byte) (int, bool) { return l.Reply.Read(dst, 1) }

func (l *sharedLink) receive(dst []byte) (int, error) {
	// Go sleeps for a millisecond at least, so only a slow reply is worth sleeping for.
	const tries, spinTime = 4096, 2 * time.Millisecond
	for {
		length, ok := l.Reply.Read(dst, tries)
		if ok {
			return length, nil
		}
		switch waited := time.Since(l.since); {
		case waited > l.timeout:
			return 0, os.ErrDeadlineExceeded
		case waited < spinTime:
			shm.Yield()
		default:
			time.Sleep(time.Millisecond)
		}
	}
}
