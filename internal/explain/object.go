package explain

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/debuginfo"
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// maxAssembled bounds the part of an object that is put together from pieces.
const maxAssembled = 4096

// absence is what is shown in place of a value that cannot be had.
type absence string

const (
	present      absence = ""
	optimizedOut absence = "<optimized out>"
	unreadable   absence = "<unreadable>"
	overwritten  absence = "<overwritten>"
	threadLocal  absence = "<thread-local>"
	synthetic    absence = "<synthetic pointer>"
)

// object is a typed value, or a part of one.
type object struct {
	*debuginfo.Type
	// address is in the process or, if parts is set, an offset in that.
	address uint64
	parts   *assembly
	absent  absence
}

// assembly is an object that is not in one place in memory.
type assembly struct {
	// known has a bit set for each bit of data that is at hand.
	data, known []byte
	// implicit holds the pointers that were optimized away, by their offset.
	implicit map[uint64]dwarfexpr.Piece
}

func newAssembly(size uint64) *assembly { return new(assembly).reset(size) }

// reset makes the assembly one of some size, of which nothing is known.
func (a *assembly) reset(size uint64) *assembly {
	size = min(size, maxAssembled)
	both := slices.Grow(a.data[:0], int(2*size))[:2*size]
	clear(both)
	*a = assembly{data: both[:size], known: both[size:]}
	return a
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
			a.data[to/8] |= source[from/8] >> (from % 8) & 1 << (to % 8)
			a.known[to/8] |= 1 << (to % 8)
		}
		to, from, bits = to+step, from+step, bits-step
	}
}

func (a *assembly) empty() bool {
	return len(a.implicit) == 0 && !slices.ContainsFunc(a.known, func(b byte) bool { return b != 0 })
}

func (o object) inMemory() bool { return o.parts == nil && o.absent == present }

// part returns the object of some type that starts at an offset in this one.
func (o object) part(offset uint64, t *debuginfo.Type) object {
	o.Type, o.address = t, o.address+offset
	return o
}

// bytes returns the object's first bytes.
func (o object) bytes(memory snapshot.Memory, size uint64) ([]byte, absence) {
	return o.span(memory, 0, size*8)
}

// span returns the bytes that hold a run of bits. Only those bits need be at hand.
func (o object) span(memory snapshot.Memory, first, bits uint64) ([]byte, absence) {
	start, size := o.address+first/8, (first%8+bits+7)/8
	switch {
	case o.absent != present:
		return nil, o.absent
	case o.parts == nil:
		if data := snapshot.Read(memory, start, int(size)); uint64(len(data)) == size {
			return data, present
		}
		return nil, unreadable
	case o.parts.implicit[start].Kind == dwarfexpr.Implicit:
		return nil, synthetic
	case start > maxAssembled || start+size > uint64(len(o.parts.data)):
		return nil, optimizedOut
	}
	known := o.parts.known[start:]
	for bit := first % 8; bit < first%8+bits; bit++ {
		if bit%8 == 0 && known[bit/8] == 0xff {
			bit += 7
		} else if known[bit/8]>>(bit%8)&1 == 0 {
			return nil, optimizedOut
		}
	}
	return o.parts.data[start : start+size], present
}

// word returns the value of an object of up to 8 bytes, not sign-extended.
func (o object) word(memory snapshot.Memory) (uint64, absence) {
	data, absent := o.bytes(memory, min(o.Size, 8))
	return littleEndian(data), absent
}

// bitField returns a bit field of this object as an object of its own.
func (o object) bitField(memory snapshot.Memory, m debuginfo.Member) object {
	field := object{Type: m.Type, parts: newAssembly(min(m.Type.Size, 16))}
	bits := min(m.Bits, uint64(len(field.parts.data))*8)
	data, absent := o.part(m.Offset, m.Type).span(memory, m.BitOffset, bits)
	if field.absent = absent; absent != present || bits == 0 {
		return field
	}
	field.parts.put(0, data, m.BitOffset%8, bits)
	fill := byte(0)
	if top := bits - 1; m.Type.Signed && field.parts.data[top/8]>>(top%8)&1 != 0 {
		fill = 0xff
	}
	field.parts.put(bits, slices.Repeat([]byte{fill}, 16), 0, 128)
	return field
}

func littleEndian(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}
