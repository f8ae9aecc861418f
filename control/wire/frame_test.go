package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"
)

// request is one agent at 1, with a mean of 2 and a reference of −2, numbered 0x0102.
var request, _ = hex.DecodeString("4d464c51" + "01" + "03" + "0100" + "01000000" + "00000000" + "0201000000000000" +
	"000000000000f03f" + "0000000000000040" + "00000000000000c0")

func TestRequestHasTheDocumentedBytes(t *testing.T) {
	frame := NewBuffer(3).PutRequest(Request{X: []float64{1}, Mean: []float64{2}, Reference: []float64{-2}}, 1, 0x0102)
	if !bytes.Equal(frame, request) {
		t.Errorf("got %x", frame)
	}
}

func TestEachWrongFieldIsRefused(t *testing.T) {
	for offset, want := range map[int]error{0: ErrNotFrame, 4: ErrMalformed, 5: ErrMalformed, 6: ErrMalformed, 11: ErrMalformed, 12: ErrMalformed, 16: nil} {
		b := NewBuffer(3)
		copy(b.Bytes, request)
		b.Bytes[offset] ^= 0x80
		if err := b.ParseRequest(len(request), new(Header), new(Request)); !errors.Is(err, want) {
			t.Errorf("byte %d: got %v, want %v", offset, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(request)
	f.Add(request[:HeaderSize])
	f.Fuzz(func(t *testing.T, data []byte) {
		in, out := NewBuffer(len(data)/8), NewBuffer(len(data)/8)
		copy(in.Bytes, data)
		var h Header
		var r Request
		if in.ParseRequest(len(data), &h, &r) == nil && !bytes.Equal(out.PutRequest(r, int(h.Width), h.Sequence), data) {
			t.Errorf("%+v is not what %x holds", r, data)
		}
		if u, err := in.ParseReply(len(data), &h); err == nil && len(u) != int(h.Rows)*int(h.Width) {
			t.Errorf("%d inputs under %+v", len(u), h)
		}
	})
}
