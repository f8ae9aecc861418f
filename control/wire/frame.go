// Package wire is the control daemon's protocol: a [Client], and a [Buffer] that
// encodes and decodes frames for a program with a socket of its own.
//
// A frame is little-endian: a 24-byte [Header], then rows × width float64
// values, row by row. Values are used in place, so hosts must be little-endian too.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/mflq/mflq/internal/shm"
)

const (
	// HeaderSize is the length of a header: 24 bytes.
	HeaderSize = shm.FrameHeader
	// MaxDatagram is the longest frame that UDP carries.
	MaxDatagram = 65507

	magic   = "MFLQ"
	version = 1
)

// A request's flags each announce one more row after the states, in this order.
const (
	HasMean      = 1 << iota // x̄; without it, x̄ is the rows' mean
	HasReference             // x_ref for this frame; without it, the policy's holds
)

// A Status says what a reply holds.
type Status uint8

const (
	OK       Status = iota // the policy's inputs
	Clamped                // the same, with at least one held at a limit
	Failsafe               // the safe output, as states have stopped or the daemon is stopping
	Rejected               // no rows: the request was not used
	Unknown                // in no frame: a client has had no reply
)

func (s Status) String() string {
	return [...]string{"ok", "clamped", "failsafe", "rejected", "unknown"}[min(s, Unknown)]
}

var (
	// ErrNotFrame means that the bytes do not start with a header.
	ErrNotFrame = errors.New("not an MFLQ frame")
	// ErrMalformed means that a header is of another version, or disagrees with what follows it.
	ErrMalformed = errors.New("the frame's version, flags or length is wrong")
)

// A Header opens every frame.
type Header struct {
	Code     uint8  // a request's flags, or a reply's Status
	Width    uint16 // states in a request, inputs in a reply
	Rows     uint32 // agents
	Swaps    uint32 // in a reply, how many times the policy has been swapped
	Sequence uint64 // rises with each request, and is echoed in the reply
}

// A Request is a population's states.
type Request struct {
	X         []float64 // one row an agent
	Mean      []float64 // optional: x̄, when X is not the whole population
	Reference []float64 // optional: x_ref for this request alone
}

// A Buffer holds one frame, aligned so that its values need no copying.
type Buffer struct {
	Bytes  []byte    // the whole frame
	Values []float64 // the same memory, after the header
}

// NewBuffer returns a buffer with room for the given number of values.
func NewBuffer(values int) *Buffer {
	words := make([]float64, HeaderSize/8+values)
	return &Buffer{unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words)), words[HeaderSize/8:]}
}

// IsFrame reports whether data starts with a header of any version.
func IsFrame(data []byte) bool { return len(data) >= HeaderSize && string(data[:4]) == magic }

// PutHeader writes h, and returns the frame that it forms with the first count values.
func (b *Buffer) PutHeader(h *Header, count int) []byte {
	frame := b.Bytes[:HeaderSize+8*count]
	copy(frame, magic)
	frame[4], frame[5] = version, h.Code
	binary.LittleEndian.PutUint16(frame[6:], h.Width)
	binary.LittleEndian.PutUint32(frame[8:], h.Rows)
	binary.LittleEndian.PutUint32(frame[12:], h.Swaps)
	binary.LittleEndian.PutUint64(frame[16:], h.Sequence)
	return frame
}

// PutRequest writes r as a frame. The buffer must have room, and the lengths in r must suit width.
func (b *Buffer) PutRequest(r Request, width int, sequence uint64) []byte {
	h := Header{Width: uint16(width), Rows: uint32(len(r.X) / width), Sequence: sequence}
	count := copy(b.Values, r.X)
	if r.Mean != nil {
		h.Code |= HasMean
		count += copy(b.Values[count:], r.Mean)
	}
	if r.Reference != nil {
		h.Code |= HasReference
		count += copy(b.Values[count:], r.Reference)
	}
	return b.PutHeader(&h, count)
}

// ParseRequest reads the first length bytes into h and r, whose slices then
// point into the buffer. With [ErrMalformed], h is still set.
func (b *Buffer) ParseRequest(length int, h *Header, r *Request) error {
	if err := b.parseHeader(length, h); err != nil {
		return err
	}
	extra := h.Code&HasMean + h.Code&HasReference>>1
	if h.Code > HasMean|HasReference || h.Swaps != 0 || h.Rows == 0 || h.Width == 0 || !h.fills(length, extra) {
		return ErrMalformed
	}
	width := int(h.Width)
	r.X, r.Mean, r.Reference = b.Values[:int(h.Rows)*width], nil, nil
	rest := b.Values[len(r.X):]
	if h.Code&HasMean != 0 {
		r.Mean, rest = rest[:width], rest[width:]
	}
	if h.Code&HasReference != 0 {
		r.Reference = rest[:width]
	}
	return nil
}

// ParseReply reads the first length bytes into h, and returns the inputs, which point into the buffer.
func (b *Buffer) ParseReply(length int, h *Header) ([]float64, error) {
	if err := b.parseHeader(length, h); err != nil {
		return nil, err
	}
	if Status(h.Code) > Rejected || !h.fills(length, 0) {
		return nil, ErrMalformed
	}
	return b.Values[:(length-HeaderSize)/8], nil
}

func (b *Buffer) parseHeader(length int, h *Header) error {
	frame := b.Bytes[:length]
	if !IsFrame(frame) {
		return ErrNotFrame
	}
	h.Code = frame[5]
	h.Width = binary.LittleEndian.Uint16(frame[6:])
	h.Rows = binary.LittleEndian.Uint32(frame[8:])
	h.Swaps = binary.LittleEndian.Uint32(frame[12:])
	h.Sequence = binary.LittleEndian.Uint64(frame[16:])
	if frame[4] != version {
		return ErrMalformed
	}
	return nil
}

func (h *Header) fills(length int, extraRows uint8) bool {
	return uint64(length) == HeaderSize+8*(uint64(h.Rows)+uint64(extraRows))*uint64(h.Width)
}
