package cursor

import (
	"encoding/binary"
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestIntegersRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Uint64().Draw(t, "v")
		little := New(binary.LittleEndian.AppendUint64(nil, v), Little)
		big := New(binary.BigEndian.AppendUint64(nil, v), Big)
		leb := New(binary.AppendUvarint(nil, v), Little)
		if l, b, u := little.U64(), big.U64(), leb.ULEB(); l != v || b != v || u != v {
			t.Fatalf("%#x read back as %#x, %#x and %#x", v, l, b, u)
		}
	})
}

func TestSignedNumbers(t *testing.T) {
	c := New([]byte{0x7e, 0x80, 0x7f, 0xff, 0x00, 0xff, 0xfe, 0x01}, Big)
	for i, want := range []int64{-2, -128, 127} {
		if got := c.SLEB(); got != want {
			t.Errorf("number %d is %d, want %d", i, got, want)
		}
	}
	if got := c.Int(3); got != -511 {
		t.Errorf("Int(3) = %d, want -511", got)
	}
}

func TestErrorSticks(t *testing.T) {
	c := New([]byte{1, 2, 3}, Little)
	c.U32()
	c.Seek(0)
	if got := c.U8(); got != 0 || !errors.Is(c.Err(), ErrShort) || c.Left() != 0 {
		t.Errorf("after a short read: byte %d, error %v, %d left", got, c.Err(), c.Left())
	}
}
