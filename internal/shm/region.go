// Package shm is the shared-memory file through which a daemon and its client pass frames.
package shm

import (
	"os"
	"sync/atomic"
	"unsafe"
)

const (
	regionMagic = "MFLQSHM1"
	// Slots start on this boundary, so that the two directions share no cache line.
	slotAlign = 128
	stampSize = 8
	// FrameHeader is the bytes of a frame before its values.
	FrameHeader = 24
	// MaxRegion is the largest shared-memory file, in bytes.
	MaxRegion = 1 << 30
)

// regionHeader opens the shared-memory file. The request slot is at slotAlign.
type regionHeader struct {
	Magic                  [8]byte
	States, Inputs, Agents uint32
	ReplyOffset            uint32
}

// A Region is the shared-memory file between a daemon and its one client.
type Region struct {
	Request, Reply         Slot
	States, Inputs, Agents int // Agents is the most rows that a frame may have

	file    *os.File
	memory  []byte
	created bool
}

// layout places the slots. A request has room for x̄ and x_ref after its states.
func layout(states, inputs, agents int) (replyOffset, size int64) {
	slot := func(rows, width int64) int64 {
		return (stampSize + FrameHeader + 8*rows*width + slotAlign - 1) / slotAlign * slotAlign
	}
	replyOffset = slotAlign + slot(int64(agents)+2, int64(states))
	return replyOffset, replyOffset + slot(int64(agents), int64(inputs))
}

func (s *Slot) attach(memory []byte) {
	s.stamp, s.frame = (*atomic.Uint64)(unsafe.Pointer(&memory[0])), memory[stampSize:]
	s.last = s.stamp.Load()
}
