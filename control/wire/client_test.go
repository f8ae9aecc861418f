package wire

import (
	"net"
	"testing"
	"time"
)

// The daemon here sends each reply between two failsafes for the step before, as a network might reorder them.
func TestOldFailsafesLeaveTheStatusAloneAndNothingAllocates(t *testing.T) {
	daemon, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer daemon.Close()
	go func() {
		var h Header
		for b := NewBuffer(1); ; {
			length, from, err := daemon.ReadFromUDPAddrPort(b.Bytes)
			if err != nil || b.parseHeader(length, &h) != nil {
				return
			}
			h.Code = uint8(OK)
			old := h
			old.Code, old.Sequence = uint8(Failsafe), h.Sequence-1
			for _, reply := range [...]*Header{&old, &h, &old} {
				_, _ = daemon.WriteToUDPAddrPort(b.PutHeader(reply, 1), from)
			}
		}
	}()
	client, err := Dial(daemon.LocalAddr().String(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	client.Timeout = 10 * time.Second
	request := Request{X: []float64{1}}
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := client.Step(request); err != nil || client.Status() != OK {
			t.Fatal(client.Status(), err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations in a step", allocations)
	}
}
