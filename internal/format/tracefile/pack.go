package tracefile

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Events are packed with a Huffman code alone. Their times are too noisy for a
// search for repeats to pay, and this keeps up with several threads on one core.

// leastToPack is small enough to cost little, and leaves short traces readable up to any cut.
const leastToPack = 16 << 10

// isCompact reports whether the first few events take at most 5 bytes a call.
func isCompact(events []byte) bool {
	sample := events[:min(len(events), 256)]
	calls, _ := Tally(sample)
	return uint64(len(sample)) <= 5*calls
}

// pack appends the packed form of events, and reports whether it is worth having.
func pack(data, events []byte, scratch *huff0.Scratch) ([]byte, bool) {
	if len(events) < leastToPack || len(events) > huff0.BlockSizeMax {
		return data, false
	}
	scratch.Reuse = huff0.ReusePolicyNone
	packed, _, err := huff0.Compress4X(events, scratch)
	return append(cursor.AppendULEBs(data, uint64(len(events))), packed...), err == nil
}

// Unpacker expands chunks of KindPacked. Its zero value is ready for use.
type Unpacker struct {
	scratch *huff0.Scratch
	events  []byte
}

var errPacked = errors.New("a chunk's Huffman code is wrong")

// Unpack returns a chunk's events, which are valid until the next call.
func (u *Unpacker) Unpack(contents []byte) ([]byte, error) {
	size, n := binary.Uvarint(contents)
	if n <= 0 || size > huff0.BlockSizeMax {
		return nil, errPacked
	}
	scratch, streams, err := huff0.ReadTable(contents[n:], u.scratch)
	if err != nil {
		return nil, errPacked
	}
	if u.scratch = scratch; cap(u.events) < int(size) {
		u.events = make([]byte, size)
	}
	events, err := scratch.Decoder().Decompress4X(u.events[:0:size], streams)
	if err != nil {
		return nil, errPacked
	}
	return events, nil
}
