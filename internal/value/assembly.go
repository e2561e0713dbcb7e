package value

import (
	"slices"

	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
)

// maxAssembled bounds the part of an object that is put together from pieces.
const maxAssembled = 4096

// assembly is an object that is not in one place in memory, laid out as if it were.
// Its bits are numbered as DWARF does: from the highest of each byte on a big-endian CPU.
type assembly struct {
	// known has a bit set for each bit of data that is at hand.
	data, known []byte
	order       cursor.Order
	// implicit holds the pointers that were optimized away, by their offset.
	implicit map[uint64]dwarfexpr.Piece
}

// reset makes the assembly one of some size, of which nothing is known.
func (a *assembly) reset(size uint64, order cursor.Order) *assembly {
	size = min(size, maxAssembled)
	both := slices.Grow(a.data[:0], int(2*size))[:2*size]
	clear(both)
	*a = assembly{data: both[:size], known: both[size:], order: order}
	return a
}

func (a *assembly) mask(bit uint64) byte {
	if a.order == cursor.Big {
		return 0x80 >> (bit % 8)
	}
	return 1 << (bit % 8)
}

// put copies bits from one bit offset to another, as far as both sides reach.
func (a *assembly) put(to uint64, source []byte, from, bits uint64) {
	room, have := uint64(len(a.data))*8, uint64(len(source))*8
	if to >= room || from >= have {
		return
	}
	for bits = min(bits, room-to, have-from); bits > 0; {
		step := uint64(8)
		if (to|from)%8 == 0 && bits >= 8 {
			a.data[to/8], a.known[to/8] = source[from/8], 0xff
		} else {
			step = 1
			a.known[to/8] |= a.mask(to)
			if source[from/8]&a.mask(from) != 0 {
				a.data[to/8] |= a.mask(to)
			}
		}
		to, from, bits = to+step, from+step, bits-step
	}
}

// putNumber is put for a register or a computed number, whose bits count from the least significant.
func (a *assembly) putNumber(to uint64, number []byte, skipped, bits uint64) {
	size := 8 * uint64(len(number))
	if a.order == cursor.Little || skipped >= size {
		a.put(to, number, skipped, bits)
		return
	}
	taken := min(bits, size-skipped)
	a.put(to+bits-taken, number, size-skipped-taken, taken)
}

// widen fills the whole assembly with the number that some bits hold.
func (a *assembly) widen(source []byte, from, bits uint64, signed bool) {
	spare := 8*uint64(len(a.data)) - bits
	numberAt, spareAt, sign := uint64(0), bits, from+bits-1
	if a.order == cursor.Big {
		numberAt, spareAt, sign = spare, 0, from
	}
	var fill byte
	if signed && bits > 0 && source[sign/8]&a.mask(sign) != 0 {
		fill = 0xff
	}
	a.put(numberAt, source, from, bits)
	a.put(spareAt, slices.Repeat([]byte{fill}, len(a.data)), 0, spare)
}

func (a *assembly) empty() bool {
	return len(a.implicit) == 0 && !slices.ContainsFunc(a.known, func(b byte) bool { return b != 0 })
}

// read returns the bytes that hold a run of bits, which starts in the byte at an offset.
func (a *assembly) read(offset, first, bits uint64) ([]byte, Absence) {
	size := (first + bits + 7) / 8
	switch {
	case a.implicit != nil && a.implicit[offset].Kind == dwarfexpr.Implicit:
		return nil, Synthetic
	case offset > maxAssembled || offset+size > uint64(len(a.data)):
		return nil, OptimizedOut
	}
	known := a.known[offset:]
	for bit := first; bit < first+bits; bit++ {
		if bit%8 == 0 && known[bit/8] == 0xff {
			bit += 7
		} else if known[bit/8]&a.mask(bit) == 0 {
			return nil, OptimizedOut
		}
	}
	return a.data[offset : offset+size], Present
}
