package arm64

import (
	"encoding/binary"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

const v0 cpu.Register = 64

var (
	floats  = []cpu.Register{v0, v0 + 1, v0 + 2, v0 + 3, v0 + 4, v0 + 5, v0 + 6, v0 + 7}
	passing = cpu.Passing{Floats: floats, Results: []cpu.Register{x0, x0 + 1}, FloatResults: floats[:4], Place: place, Traffic: traffic}
)

// place follows sections 6.8 and 6.9 of the AAPCS64.
func place(result cpu.Shape, arguments []cpu.Shape) (returned cpu.Location, passed []cpu.Location) {
	returned = cpu.Location{Pieces: []cpu.Piece{{Size: 8, Register: x8}}, Indirect: true}
	if parts, fits := split(result); fits {
		returned, _ = (&cpu.Slots{General: cpu.Consecutive(x7), Floats: floats}).InRegisters(parts)
	}
	slots := cpu.Slots{General: cpu.Consecutive(x7), Floats: floats}
	for _, shape := range arguments {
		parts, fits := split(shape)
		if !fits {
			passed = append(passed, slots.Address())
			continue
		}
		free := &slots.Floats
		if len(parts) > 0 && parts[0].Class == cpu.Whole {
			if free = &slots.General; shape.Alignment == 16 {
				*free = (*free)[len(*free)%2:]
			}
		}
		location, fits := slots.InRegisters(parts)
		if !fits {
			location, *free = slots.Push(shape), nil
		}
		passed = append(passed, location)
	}
	return returned, passed
}

// split returns the parts of a type that each take a register, unless it goes by its address.
func split(shape cpu.Shape) (parts []cpu.Scalar, fits bool) {
	class, size := cpu.Whole, uint64(8)
	if isHomogeneous(shape) {
		class, size = cpu.Floating, shape.Scalars[0].Size
	}
	if shape.ByReference || class == cpu.Whole && shape.Size > 16 {
		return nil, false
	}
	for start := uint64(0); start < shape.Size; start += size {
		parts = append(parts, cpu.Scalar{Offset: start, Size: min(shape.Size-start, size), Class: class})
	}
	return parts, true
}

// isHomogeneous reports whether a type is up to four floats of one size, with no gap.
func isHomogeneous(shape cpu.Shape) bool {
	if len(shape.Scalars) == 0 {
		return false
	}
	size := shape.Scalars[0].Size
	if shape.Size > 4*size || slices.ContainsFunc(shape.Scalars, func(s cpu.Scalar) bool { return s.Class == cpu.Whole || s.Size != size }) {
		return false
	}
	for start := uint64(0); start < shape.Size; start += size {
		if !slices.ContainsFunc(shape.Scalars, func(s cpu.Scalar) bool { return s.Offset == start }) {
			return false
		}
	}
	return true
}

// traffic knows the general instructions, and the floating-point ones that are not for vectors.
func traffic(code []byte) (u cpu.Traffic, ok bool) {
	in := decode(code, 0, 0)
	if in.Size == 0 {
		return u, false
	}
	w := binary.LittleEndian.Uint32(code)
	a := decoder{&in, w}
	rd, rn, rm := a.orZero(0), a.orZero(5), a.orZero(16)
	switch class := cpu.Field(w, 25, 23); {
	case w&0x7fe0ffe0 == 0x2a0003e0: // mov
		return copies(4<<(w>>31), []cpu.Register{rd}, rm), true
	case cpu.Field(w, 28, 26) == 4: // with an immediate
		if u.Writes = []cpu.Register{rd}; class >= 2 && class != 5 {
			u.Reads = []cpu.Register{rn}
		}
	case cpu.Field(w, 30, 26) == 0x0d: // cbz and tbz
		u.Reads = []cpu.Register{rd}
	case cpu.Field(w, 28, 26) == 5:
	case w&0x2a000000 == 0x28000000:
		return a.trafficInTransfer()
	case cpu.Field(w, 27, 25) == 5:
		return a.trafficInArithmetic(), true
	case w&0x7f200000 == 0x1e200000, w&0xffe0fc00 == 0x4ea01c00:
		return a.trafficInFloat(), true
	default:
		return u, false
	}
	return u, true
}

func copies(size uint64, to []cpu.Register, from ...cpu.Register) cpu.Traffic {
	return cpu.Traffic{Reads: from, Writes: to, Copies: true, Sources: from, Size: size}
}

func (a decoder) vector(low uint) cpu.Register { return v0 + a.orSP(low) }

func (a decoder) trafficInTransfer() (u cpu.Traffic, ok bool) {
	w, access := a.w, a.First()
	if isAtomic := cpu.Bit(w, 28) && !cpu.Bit(w, 24) && cpu.Bit(w, 21) && cpu.Field(w, 11, 10) == 0; isAtomic || access.Size == 0 {
		return u, false
	}
	register := a.orZero
	if cpu.Bit(w, 26) {
		register = a.vector
	}
	moved := []cpu.Register{register(0)}
	if !cpu.Bit(w, 28) {
		moved = append(moved, register(10))
	}
	if access.Action == cpu.Store {
		u = copies(uint64(access.Size), nil, moved...)
	} else {
		u.Writes = moved
	}
	u.Reads = slices.Concat(u.Reads, []cpu.Register{access.Base, access.Index})
	return u, true
}

func (a decoder) trafficInArithmetic() cpu.Traffic {
	u := cpu.Traffic{Reads: []cpu.Register{a.orZero(5)}, Writes: []cpu.Register{a.orZero(0)}}
	isComparison := a.w&0x1fe00000 == 0x1a400000
	if hasOneSource := a.w&0x5fe00000 == 0x5ac00000 || isComparison && cpu.Bit(a.w, 11); !hasOneSource {
		u.Reads = append(u.Reads, a.orZero(16))
	}
	if isComparison {
		u.Writes = nil
	}
	return u
}

func (a decoder) trafficInFloat() cpu.Traffic {
	w, list := a.w, func(registers ...cpu.Register) []cpu.Register { return registers }
	vd, vn, vm, size := a.vector(0), a.vector(5), a.vector(16), uint64(4)<<(a.w>>22&1)
	switch opcode := cpu.Field(w, 18, 16); {
	case cpu.Bit(w, 30) && vn == vm: // mov of a whole vector
		return copies(16, list(vd), vn)
	case w&0xffbffc00 == 0x1e204000: // fmov
		return copies(size, list(vd), vn)
	case w&0x7fbffc00 == 0x1e260000:
		return copies(size, list(a.orZero(0)), vn)
	case w&0x7fbffc00 == 0x1e270000:
		return copies(size, list(vd), a.orZero(5))
	case cpu.Field(w, 15, 10) == 0 && (opcode&6 == 2 || opcode == 7): // from an integer
		return cpu.Traffic{Reads: list(a.orZero(5)), Writes: list(vd)}
	case cpu.Field(w, 15, 10) == 0:
		return cpu.Traffic{Reads: list(vn), Writes: list(a.orZero(0))}
	case cpu.Field(w, 14, 10) == 0x10: // one source
		return cpu.Traffic{Reads: list(vn), Writes: list(vd)}
	case cpu.Field(w, 13, 10) == 8 && cpu.Bit(w, 3): // fcmp with zero
		return cpu.Traffic{Reads: list(vn)}
	case cpu.Field(w, 13, 10) == 8, cpu.Field(w, 11, 10) == 1: // fcmp, fccmp
		return cpu.Traffic{Reads: list(vn, vm)}
	case cpu.Field(w, 12, 10) == 4: // a constant
		return cpu.Traffic{Writes: list(vd)}
	}
	return cpu.Traffic{Reads: list(vn, vm), Writes: list(vd)}
}
