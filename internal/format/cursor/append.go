package cursor

import "encoding/binary"

// AppendULEBs writes numbers as ULEB reads them.
func AppendULEBs(data []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

// AppendU32s writes numbers as a little-endian cursor's U32 reads them.
func AppendU32s[N int | uint32](data []byte, numbers ...N) []byte {
	for _, n := range numbers {
		data = binary.LittleEndian.AppendUint32(data, uint32(n))
	}
	return data
}
