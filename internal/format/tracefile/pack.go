package tracefile

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// Events are packed with a Huffman code alone. Their times are too noisy for a
// search for repeats to pay, and this keeps up with several threads on one core.

const (
	// leastToPack is small enough to cost little, and leaves short traces readable up to any cut.
	leastToPack = 16 << 10
	// maxCodeUses is how many chunks one code may serve. Making it takes as long as packing about five.
	maxCodeUses = 64
	// maxCodeBits is the limit of RFC 8878.
	maxCodeBits = 11
)

// isCompact reports whether the first few events take at most 5 bytes a call.
func isCompact(events []byte) bool {
	sample := events[:min(len(events), 256)]
	calls, _ := Tally(sample)
	return uint64(len(sample)) <= 5*calls
}

// packer is several times as fast as huff0's own. It counts only a sample of the bytes,
// keeps a code for many chunks, and looks up two bytes at a time.
type packer struct {
	// counts are of the bytes that were sampled since the code was made.
	counts [256]uint32
	// chunks counts those so far. A new code is due after renewal of them.
	chunks, renewal int
	// description is that of the code, or empty if none would pay.
	description []byte
	// pairs holds the bits of each two bytes, above a byte that says how many they are.
	pairs   *[1 << 16]uint32
	scratch huff0.Scratch
	packed  []byte
}

// pack returns the packed form of events, which is valid until the next call, and whether it is worth having.
func (p *packer) pack(events []byte) ([]byte, bool) {
	if len(events) < leastToPack || len(events) > MaxEvents {
		return nil, false
	}
	const stride = 61 // A prime, so as not to keep step with a loop.
	for i := 0; i < len(events); i += stride {
		p.counts[events[i]]++
	}
	if p.chunks++; p.chunks > p.renewal {
		p.renewal = p.chunks + min(p.chunks, maxCodeUses)
		p.renewCode()
	}
	if len(p.description) == 0 {
		return nil, false
	}
	const streams, jumpTableSize = 4, 6
	if p.packed == nil {
		p.packed = make([]byte, 2*MaxEvents)
	}
	jumpTable := len(append(cursor.AppendULEBs(p.packed[:0], uint64(len(events))), p.description...))
	end, share := jumpTable+jumpTableSize, (len(events)+streams-1)/streams
	for i := range streams {
		size := p.putStream(p.packed[end:], events[i*share:min((i+1)*share, len(events))])
		if end += size; i < streams-1 {
			binary.LittleEndian.PutUint16(p.packed[jumpTable+2*i:], uint16(size))
		}
	}
	return p.packed[:end], end < len(events)
}

// renewCode makes a code from the counts. It has room for every byte, since the sample may have missed some.
func (p *packer) renewCode() {
	counts := p.counts
	for i := range counts {
		counts[i], p.counts[i] = 16*counts[i]+1, 0
	}
	p.description = p.description[:0]
	if p.scratch.BuildCTable(&counts) != nil {
		return
	}
	p.description, _ = p.scratch.AppendTable(p.description) // It adds nothing for a code that is too even to describe.
	// huff0 does not give out the lengths, but eight of one byte take as many bytes as one takes bits.
	var lengths, codes, eight [256]uint32
	for i := range lengths {
		eight[i] = 8
		lengths[i] = uint32(p.scratch.EstimateSize(&eight))
		eight[i] = 0
	}
	// Codes are handed out in order, the longest first.
	for length, next := uint32(maxCodeBits), uint32(0); length > 0; length, next = length-1, next/2 {
		for i := range codes {
			if lengths[i] == length {
				codes[i], next = next, next+1
			}
		}
	}
	if p.pairs == nil {
		p.pairs = new([1 << 16]uint32)
	}
	for second, length := range lengths {
		row := (*[256]uint32)(p.pairs[second<<8:])
		for first := range row {
			row[first] = (codes[first]<<(length&31)|codes[second])<<8 | (lengths[first] + length)
		}
	}
}

// putStream writes the codes of some bytes, the last first, and returns their size. It needs 8 bytes to spare.
func (p *packer) putStream(to, data []byte) (size int) {
	var bits, count uint64
	pairs := p.pairs
	for ; len(data)%4 != 0; data = data[:len(data)-1] {
		twice := uint64(pairs[uint16(data[len(data)-1])*0x101])
		length := twice & 0xff / 2
		bits, count = bits|twice>>8>>length<<count, count+length
	}
	for end := len(data); ; end -= 4 {
		binary.LittleEndian.PutUint64(to[size:size+8:size+8], bits)
		size, bits, count = size+int(count/8), bits>>(count&56), count%8
		if end < 4 {
			break
		}
		four := binary.LittleEndian.Uint32(data[end-4 : end : end])
		later, earlier := uint64(pairs[four>>16]), uint64(pairs[uint16(four)])
		bits |= (later>>8 | earlier>>8<<(later&63)) << (count & 7)
		count += uint64(uint8(later + earlier))
	}
	to[size] = byte(bits | 1<<count) // The highest bit marks the end.
	return size + 1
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
