package cursor

import (
	"encoding/binary"
	"slices"
)

// Uint returns the number that some bytes hold: of more than eight, its low 64 bits.
func (o Order) Uint(data []byte) uint64 {
	var word [8]byte
	if o == Little {
		copy(word[:], data)
		return binary.LittleEndian.Uint64(word[:])
	}
	copy(word[max(8-len(data), 0):], data[max(len(data)-8, 0):])
	return binary.BigEndian.Uint64(word[:])
}

// AppendUint appends a number as size bytes.
func (o Order) AppendUint(data []byte, n uint64, size int) []byte {
	return o.AppendInt(data, int64(n), size, false)
}

// AppendInt appends a number as size bytes. Any beyond eight repeat its sign if it is signed, and are zero otherwise.
func (o Order) AppendInt(data []byte, n int64, size int, signed bool) []byte {
	start := len(data)
	data = binary.LittleEndian.AppendUint64(data, uint64(n))[:start+min(size, 8)]
	var fill byte
	if signed && n < 0 {
		fill = 0xff
	}
	for len(data) < start+size {
		data = append(data, fill)
	}
	if o == Big {
		slices.Reverse(data[start:])
	}
	return data
}
