package cpu

// Flow is where control goes after an instruction.
type Flow uint8

// The flows.
const (
	Next    Flow = iota // to the next instruction
	Calls               // into a function
	Jumps               // elsewhere for good
	Returns             // to the caller
	Syscall             // into the kernel, and then to the next instruction
	Traps               // nowhere
)

// Instruction is what any CPU's instruction does to control, registers and memory.
type Instruction struct {
	Address uint64
	Size    int
	Flow    Flow

	// A direct call or jump has a target. Any other leaves it in the pc, as an effect.
	direct bool
	target place
	// condition is zero if the instruction always runs.
	condition condition
	// padding marks what assemblers put between functions.
	padding bool
	// itState is the Thumb IT block that the instruction opens.
	itState uint8
	// tableEntry is the size of the entries of a Thumb switch table that follows.
	tableEntry uint8
	// clobbers holds the registers that are left with values that we do not follow.
	clobbers Set
	effects  [4]effect
	count    uint8
}

// place is a code address, and the instruction set in force there.
type place struct {
	address uint64
	thumb   bool
}

// condition is an ARM condition code plus armCondition, or someCondition.
type condition uint8

const (
	armCondition  condition = 0x10
	someCondition condition = 0x20
)

func (c condition) opposite() condition { return c ^ 1 }

// effect is one step of an instruction. Its operand is base + index<<shift + offset,
// in which None counts as zero.
type effect struct {
	action           action
	register         Register
	base, index      Register
	shift            uint8
	subtracts, vague bool // the index is subtracted; the operand is not all of the address
	size             uint8
	list             uint16 // ARM registers that are moved to or from rising addresses
	offset           int64
}

type action uint8

const (
	assign action = iota // register = operand
	load                 // register = memory at operand
	store                // memory at operand = register
	insert               // 16 bits of register, from bit shift up = offset
	probe                // the stack pointer is compared with base, to end a loop that lowers it
)

// End returns the address of the next instruction.
func (in *Instruction) End() uint64 { return in.Address + uint64(in.Size) }

func (in *Instruction) add(e effect) {
	in.effects[in.count] = e
	in.count++
}

func (in *Instruction) assign(register, base Register, offset int64) {
	in.add(effect{register: register, base: base, index: None, offset: offset})
}

// move adds a load or a store at base + offset.
func (in *Instruction) move(action action, register, base Register, offset int64, size int) {
	in.add(effect{action: action, register: register, base: base, index: None, offset: offset, size: uint8(size)})
}

func (in *Instruction) clobber(register Register) {
	if register != None {
		in.clobbers |= 1 << register
	}
}

func (in *Instruction) branch(flow Flow, target uint64, thumb bool) {
	in.Flow, in.direct, in.target = flow, true, place{target, thumb}
}

// ends reports whether control never passes to the next instruction.
func (in *Instruction) ends() bool {
	return in.condition == 0 && (in.Flow == Jumps || in.Flow == Returns || in.Flow == Traps)
}

// Writes reports whether the instruction changes a register.
func (in *Instruction) Writes(register Register) bool {
	for _, e := range in.effects[:in.count] {
		if e.action != store && (e.register == register || Set(e.list).Has(register)) {
			return true
		}
	}
	return in.clobbers.Has(register)
}

// computesWith reports whether a register is part of an operand. A plain copy counts only if copies do.
func (in *Instruction) computesWith(register Register, copies bool) bool {
	for _, e := range in.effects[:in.count] {
		if e.index == register || e.base == register && (copies || e.action != assign || e.offset != 0) {
			return true
		}
	}
	return false
}

// Decode reads the instruction at the start of code.
func (a *Arch) Decode(code []byte, address uint64, thumb bool) (in Instruction, ok bool) {
	ok = a.decode(&in, code, place{address, thumb}, 0)
	return in, ok
}

// decode is Decode for an instruction that may be in a Thumb IT block.
func (a *Arch) decode(in *Instruction, code []byte, at place, itState uint8) bool {
	*in = Instruction{Address: at.address}
	var ok bool
	switch {
	case a == AMD64 || a == I386:
		ok = decodeX86(in, code, a)
	case a == ARM64:
		ok = decodeARM64(in, code)
	case at.thumb:
		ok = decodeThumb(in, code, itState)
	default:
		ok = decodeARM(in, code)
	}
	in.target.address = a.Wrap(in.target.address)
	return ok
}

// alignment returns what every instruction's address is a multiple of.
func (a *Arch) alignment(thumb bool) uint64 {
	switch {
	case a.LR == None:
		return 1
	case thumb:
		return 2
	}
	return 4
}

// field returns bits high down to low of a word.
func field(word uint32, high, low uint) uint32 { return word >> low & (1<<(high-low+1) - 1) }

func bit(word uint32, n uint) bool { return word>>n&1 != 0 }

// signExtend reads the low bits of a word as a signed number.
func signExtend(word uint32, bits uint) int64 { return int64(int32(word<<(32-bits)) >> (32 - bits)) }
