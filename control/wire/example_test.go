package wire_test

import (
	"fmt"

	"github.com/mflq/mflq/control/wire"
)

// Package loop has an example of a [wire.Client] with its daemon.
func ExampleBuffer() {
	buffer := wire.NewBuffer(4)
	frame := buffer.PutRequest(wire.Request{X: []float64{1, 0, 2, 0}}, 2, 7)
	fmt.Printf("%d bytes, starting % x\n", len(frame), frame[:12])
	// Output: 56 bytes, starting 4d 46 4c 51 01 00 02 00 02 00 00 00
}
