package cpu

// This file holds what decoders build instructions with.

// Add appends an effect.
func (in *Instruction) Add(e Effect) {
	in.effects[in.count] = e
	in.count++
}

// Assign adds register = base + offset.
func (in *Instruction) Assign(register, base Register, offset int64) {
	in.Add(Effect{Register: register, Base: base, Index: None, Offset: offset})
}

// Move adds a load or a store at base + offset.
func (in *Instruction) Move(action Action, register, base Register, offset int64, size int) {
	in.Add(Effect{Action: action, Register: register, Base: base, Index: None, Offset: offset, Size: uint8(size)})
}

// Clobber notes that a register gets a value that we do not follow.
func (in *Instruction) Clobber(register Register) {
	if register != None {
		in.Clobbers |= 1 << register
	}
}

// Branch makes the instruction a direct call or jump.
func (in *Instruction) Branch(flow Flow, target uint64, mode Mode) {
	in.Flow, in.Direct, in.Target = flow, true, Place{target, mode}
}

// Field returns bits high down to low of a word.
func Field(word uint32, high, low uint) uint32 { return word >> low & (1<<(high-low+1) - 1) }

// Bit reports whether bit n of a word is set.
func Bit(word uint32, n uint) bool { return word>>n&1 != 0 }

// SignExtend reads the low bits of a word as a signed number.
func SignExtend(word uint32, bits uint) int64 { return int64(int32(word<<(32-bits)) >> (32 - bits)) }

// Signed returns an offset that goes up or down.
func Signed(up bool, offset uint32) int64 {
	if up {
		return int64(offset)
	}
	return -int64(offset)
}

// Direction returns Load or Store.
func Direction(loads bool) Action {
	if loads {
		return Load
	}
	return Store
}
