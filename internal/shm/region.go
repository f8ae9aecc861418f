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
	Magic                 [8]byte
	Sensors, Inputs, Rows uint32
	ReplyOffset           uint32
}

// A Region is the shared-memory file between a daemon and its one client.
type Region struct {
	Request, Reply        Slot
	Sensors, Inputs, Rows int // the slots have room for Rows + 2 rows of sensors, and Rows of inputs

	file    *os.File
	memory  []byte
	created bool
}

// RowsFor returns the rows that make room for so many values in a request and in a reply,
// or as many as the largest file has.
func RowsFor(sensors, inputs, request, reply int) int {
	const overhead = 4 * slotAlign // the file's header, and each slot's with its padding
	return min(max(request/sensors, reply/inputs)+1, (MaxRegion-overhead)/8/(sensors+inputs)-2)
}

// layout places the slots.
func layout(sensors, inputs, rows int) (replyOffset, size int64) {
	slot := func(rows, width int64) int64 {
		return (stampSize + FrameHeader + 8*rows*width + slotAlign - 1) / slotAlign * slotAlign
	}
	replyOffset = slotAlign + slot(int64(rows)+2, int64(sensors))
	return replyOffset, replyOffset + slot(int64(rows), int64(inputs))
}

func (s *Slot) attach(memory []byte) {
	s.stamp, s.frame = (*atomic.Uint64)(unsafe.Pointer(&memory[0])), memory[stampSize:]
	s.last = s.stamp.Load()
}
