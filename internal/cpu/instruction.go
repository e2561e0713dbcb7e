package cpu

import "slices"

// MaxInstructionSize is that of the longest instruction of any CPU.
const MaxInstructionSize = 15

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
	// Size is zero if the bytes are no instruction.
	Size int
	// A Direct call or jump has a Target. Any other leaves it in the pc, as an effect.
	Target    Place
	Direct    bool
	Flow      Flow
	Condition Condition
	// AlwaysActs marks a conditional branch whose effects happen either way, as those of a delay slot do.
	AlwaysActs bool
	// Millicode marks a call of a helper that runs in its caller's frame and leaves the link register alone, or its way back.
	Millicode bool
	// Padding marks what assemblers put between functions.
	Padding bool
	// Landing marks an instruction that only permits an indirect branch to its address.
	Landing bool
	// Gate marks a call of the kernel's own code for making a system call.
	Gate bool
	// Selects marks a conditional move. It clobbers its register, which gets what just one of its effects gives.
	Selects bool
	// Accumulates marks an instruction that clobbers a register by adding to it the word that its one effect loads.
	Accumulates bool
	// Block is what the decoder needs for the next instruction.
	Block Block

	count   uint8
	effects [4]Effect
	// Clobbers holds the registers that are left with values that we do not follow.
	Clobbers Set
}

// Block is the state of a run of instructions that an earlier one made conditional,
// as Thumb's IT does. It is zero outside one.
type Block uint8

// Condition says when an instruction runs.
type Condition uint8

// The conditions.
const (
	Always Condition = 0
	// OnFlags plus a CPU's own code is a test whose opposite differs in the lowest bit.
	OnFlags Condition = 0x10
	// Sometimes is any other test.
	Sometimes Condition = 0x20
)

// Opposite returns the test that holds when this one does not.
func (c Condition) Opposite() Condition { return c ^ 1 }

// Effect is one step of an instruction. Its operand is Base + Index<<Shift + Offset, in which None counts as zero.
type Effect struct {
	Action Action
	// Subtracts means that the index is taken away, not added.
	Subtracts bool
	// Partial means that the operand has a further part that we do not follow, such as a segment's base.
	Partial     bool
	Shift, Size uint8
	Register    Register
	Base, Index Register
	// List holds more registers, which are moved to or from rising addresses.
	List   uint16
	Offset int64
}

// Action is what an effect does.
type Action uint8

// The actions.
const (
	Assign Action = iota // Register = the operand
	Load                 // Register = the memory at the operand
	Store                // the memory at the operand = Register
	Insert               // 16 bits of Register, from bit Shift up = Offset
	Probe                // the stack pointer is compared with Base, to end a loop that lowers it
)

// Moves reports whether a register is the effect's own, or on its list.
func (e *Effect) Moves(register Register) bool {
	return e.Register == register || Set(e.List).Has(register)
}

// IsFixed reports whether the operand has no register in it.
func (e *Effect) IsFixed() bool { return e.Base == None && e.Index == None }

// Effects returns the instruction's steps, in order.
func (in *Instruction) Effects() []Effect { return in.effects[:in.count] }

// First returns the first effect, or one that does nothing.
func (in *Instruction) First() Effect {
	if in.count == 0 {
		return Effect{Register: None, Base: None, Index: None}
	}
	return in.effects[0]
}

// End returns the address of the next instruction.
func (in *Instruction) End() uint64 { return in.Address + uint64(in.Size) }

// Ends reports whether control never passes to the next instruction.
func (in *Instruction) Ends() bool {
	return in.Condition == Always && (in.Flow == Jumps || in.Flow == Returns || in.Flow == Traps)
}

// EntersKernel reports whether the instruction makes a system call.
func (in *Instruction) EntersKernel() bool { return in.Flow == Syscall || in.Gate }

// Does reports whether the instruction has an effect of some kind.
func (in *Instruction) Does(action Action) bool {
	return slices.ContainsFunc(in.Effects(), func(e Effect) bool { return e.Action == action })
}

// Writes reports whether the instruction changes a register.
func (in *Instruction) Writes(register Register) bool {
	for i := range in.count {
		if e := &in.effects[i]; e.Action != Store && e.Moves(register) {
			return true
		}
	}
	return in.Clobbers.Has(register)
}
