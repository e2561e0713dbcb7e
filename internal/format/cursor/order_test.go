package cursor

import (
	"encoding/hex"
	"testing"
)

func TestNumbersOfAnySizeInEitherOrder(t *testing.T) {
	for want, data := range map[string][]byte{
		"aa020100":             Little.AppendUint([]byte{0xaa}, 0x102, 3),
		"aa000102":             Big.AppendUint([]byte{0xaa}, 0x102, 3),
		"fffffffffffffffffffe": Big.AppendInt(nil, -2, 10, true),
		"feffffffffffffff0000": Little.AppendInt(nil, -2, 10, false),
	} {
		if got := hex.EncodeToString(data); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, order := range []Order{Little, Big} {
		for size := 2; size <= 16; size++ {
			if got := order.Uint(order.AppendUint(nil, 0x102, size)); got != 0x102 {
				t.Errorf("in %d bytes it reads back as %#x", size, got)
			}
		}
	}
}
