package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"testing"

	"github.com/mflq/mflq/control"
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

func TestExtendedFramesHaveTheDocumentedBytes(t *testing.T) {
	r := Request{X: []float64{1, 2}, Reference: []float64{1, 2, 2, 1}, URef: []float64{-2}, IDs: []int64{7, -1}, States: 2, Inputs: 1}
	const one, two = "000000000000f03f", "0000000000000040"
	const want = "4d464c51" + "01" + "2c" + "0100" + "02000000" + "02000100" + "0300000000000000" +
		one + two + one + two + two + one + "00000000000000c0" + "0700000000000000" + "ffffffffffffffff"
	b := NewBuffer(9)
	frame := b.PutRequest(r, 1, 3)
	var parsed Request
	if err := b.ParseRequest(len(frame), new(Header), &parsed); hex.EncodeToString(frame) != want || err != nil || !reflect.DeepEqual(parsed, r) {
		t.Errorf("got %x, read as %+v, %v", frame, parsed, err)
	}
	frame = b.PutReply(&Header{Code: uint8(Clamped), Width: 1, Rows: 2}, []control.Status{control.Stray, control.OK})
	if got := hex.EncodeToString(frame[HeaderSize:]); got != one+two+"0300" {
		t.Errorf("the reply ends in %s", got)
	}
}

func TestEachWrongFieldIsRefused(t *testing.T) {
	for offset, want := range map[int]error{0: ErrNotFrame, 4: ErrMalformed, 5: ErrMalformed, 6: ErrMalformed, 11: ErrMalformed, 12: ErrMalformed, 16: nil} {
		b := NewBuffer(3)
		copy(b.Bytes, request)
		b.Bytes[offset] ^= 0x04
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
		if in.ParseRequest(len(data), &h, &r) == nil && !bytes.Equal(out.PutRequest(r, int(h.Width), h.Sequence)[HeaderSize:], data[HeaderSize:]) {
			t.Errorf("%+v is not what %x holds", r, data)
		}
		if u, err := in.ParseReply(len(data), &h); err == nil && len(u) != int(h.Rows)*int(h.Width) {
			t.Errorf("%d inputs under %+v", len(u), h)
		}
	})
}
