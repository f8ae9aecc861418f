// Package wire is the control daemon's protocol: a [Client], and a [Buffer] that
// encodes and decodes frames for a program with a socket of its own.
//
// A frame is little-endian: a 24-byte [Header], then rows × width float64
// values, row by row. Values are used in place, so hosts must be little-endian too.
package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/mflq/mflq/control"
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

// A request's flags. Those up to HasIDs announce the parts after the readings, in this order.
const (
	HasMean       = 1 << iota // x̄; without it, x̄ is the sound rows' mean
	HasReference              // one x_ref for this frame; without any, the policy's holds
	HasReferences             // or one for each row
	HasURef                   // one u_ref for this frame
	HasURefs                  // or one for each row
	HasIDs                    // an int64 for each row; without them, a row's id is its place
	WantsStatuses             // a reply of status Clamped is to end with a byte for each row
	MissedReply               // the request before this one got no reply
)

// A Status says what a reply holds.
type Status uint8

const (
	OK       Status = iota // the policy's inputs
	Clamped                // the same, but some row is not [control.OK]: at a limit, or worse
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
	Width    uint16 // sensors in a request, inputs in a reply
	Rows     uint32 // agents
	Swaps    uint32 // in a reply, how many times the policy has been swapped; in a request, its States and then its Inputs
	Sequence uint64 // rises with each request, and is echoed in the reply
}

// A Request is what a [control.Reading] holds. All but X is optional.
type Request struct {
	X    []float64 // one row an agent: its sensors, which are its states unless the policy has a C
	IDs  []int64   // tell the agents apart from step to step; nil means their places
	Mean []float64 // x̄, when X is not the whole population
	// Reference and URef are x_ref and u_ref for this request alone: one row, or one an agent.
	Reference, URef []float64
	// States is the length of Mean and of a row of Reference; zero means that of a row of X.
	// Inputs is the length of a row of URef; zero means that URef is one row.
	States, Inputs int
}

// widths returns the length of a row of states, and of u_ref.
func (r *Request) widths(sensors int) (states, inputs int) {
	return cmp.Or(r.States, sensors), cmp.Or(r.Inputs, len(r.URef))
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
	return b.putRequest(&r, width, sequence, 0)
}

func (b *Buffer) putRequest(r *Request, width int, sequence uint64, flags uint8) []byte {
	h := Header{Code: flags, Width: uint16(width), Rows: uint32(len(r.X) / width), Sequence: sequence}
	count := copy(b.Values, r.X)
	put := func(part []float64, width int, one, each uint8) {
		if len(part) > width {
			one = each
		}
		if len(part) > 0 {
			h.Code |= one
			count += copy(b.Values[count:], part)
		}
	}
	states, inputs := r.widths(width)
	put(r.Mean, states, HasMean, HasMean)
	put(r.Reference, states, HasReference, HasReferences)
	put(r.URef, inputs, HasURef, HasURefs)
	put(view[float64](r.IDs), 1, HasIDs, HasIDs)
	h.Swaps = uint32(uint16(r.States)) | uint32(inputs)<<16
	return b.PutHeader(&h, count)
}

// ParseRequest reads the first length bytes into h and r, whose slices then
// point into the buffer. With [ErrMalformed], h is still set.
func (b *Buffer) ParseRequest(length int, h *Header, r *Request) error {
	if err := b.parseHeader(length, h); err != nil {
		return err
	}
	rest, rows := b.Values[:(length-HeaderSize)/8], uint64(h.Rows)
	whole := length%8 == 0
	take := func(count uint64) (part []float64) {
		whole = whole && count > 0 && count <= uint64(len(rest))
		if whole {
			part, rest = rest[:count], rest[count:]
		}
		return part
	}
	optional := func(width int, one, each uint8) []float64 {
		switch h.Code & (one | each) {
		case 0:
			return nil
		case one:
			return take(uint64(width))
		case each:
			return take(rows * uint64(width))
		}
		return take(0)
	}
	r.States, r.Inputs = int(uint16(h.Swaps)), int(h.Swaps>>16)
	states := cmp.Or(r.States, int(h.Width))
	r.X = take(rows * uint64(h.Width))
	r.Mean = optional(states, HasMean, 0)
	r.Reference = optional(states, HasReference, HasReferences)
	r.URef = optional(r.Inputs, HasURef, HasURefs)
	r.IDs = view[int64](optional(1, 0, HasIDs))
	if !whole || len(rest) > 0 {
		return ErrMalformed
	}
	return nil
}

// PutReply writes h, and returns the frame that it forms with the inputs already in Values, and any statuses.
func (b *Buffer) PutReply(h *Header, statuses []control.Status) []byte {
	count := int(h.Rows) * int(h.Width)
	frame := b.PutHeader(h, count)
	copy(view[control.Status](b.Values[count:]), statuses)
	return frame[:len(frame)+len(statuses)]
}

// ParseReply reads the first length bytes into h, and returns the inputs, which point into the buffer.
func (b *Buffer) ParseReply(length int, h *Header) ([]float64, error) {
	if err := b.parseHeader(length, h); err != nil {
		return nil, err
	}
	count := uint64(h.Rows) * uint64(h.Width)
	extra := uint64(length) - HeaderSize - 8*count
	if Status(h.Code) > Rejected || extra != 0 && (Status(h.Code) != Clamped || extra != uint64(h.Rows)) {
		return nil, ErrMalformed
	}
	return b.Values[:count], nil
}

// Statuses returns each row's from a reply that [Buffer.ParseReply] has accepted, or nil if it has none.
func (b *Buffer) Statuses(length int, h *Header) []control.Status {
	start := HeaderSize + 8*int(h.Rows)*int(h.Width)
	if start == length {
		return nil
	}
	return view[control.Status](b.Bytes[start:length])
}

// view gives the memory of v another type. Nil stays nil.
func view[To, From float64 | int64 | byte | control.Status](v []From) []To {
	var to To
	var from From
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(v))), uintptr(len(v))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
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
