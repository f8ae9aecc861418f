//go:build !linux

package wire

import (
	"errors"
	"runtime"
)

var errNoShared = errors.New("shared memory needs Linux; use a UDP address")

// CreateRegion needs Linux.
func CreateRegion(string, int, int, int) (*Region, error) { return nil, errNoShared }

// OpenRegion needs Linux.
func OpenRegion(string) (*Region, error) { return nil, errNoShared }

// Close needs Linux.
func (r *Region) Close() error { return errNoShared }

// Yield offers the processor to another goroutine.
func Yield() { runtime.Gosched() }
