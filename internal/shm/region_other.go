//go:build !linux

package shm

import (
	"errors"
	"runtime"
)

var errNoShared = errors.New("shared memory needs Linux; use a UDP address")

// Create needs Linux.
func Create(string, int, int, int) (*Region, error) { return nil, errNoShared }

// Open needs Linux.
func Open(string) (*Region, error) { return nil, errNoShared }

// Close needs Linux.
func (r *Region) Close() error { return errNoShared }

// Yield offers the processor to another goroutine.
func Yield() { runtime.Gosched() }
