package cpu

// Patching is what it takes to move instructions of a program to a stub, and to call the tracer's hooks among them.
type Patching struct {
	// Outline reads the instruction at the start of some code. Its Size is zero if that is none, or one that we do not know.
	Outline func(code []byte, address uint64) Outline
	// PlainSize is a quicker way to the size of a common instruction whose Outline says no more. It is 0 for any other.
	PlainSize func(code []byte) int
	// NewWriter returns one that appends to some code. It calls pushed after each instruction of its own that
	// changes how many bytes it has on the program's stack, with the registers that lie at the bottom of those.
	NewWriter func(code *Stretch, pushed func(size int, saved ...Register)) StubWriter
	// A jump of JumpSize bytes spans Reach. One of ShortJumpSize, if the CPU has it, spans ShortReach from its start.
	JumpSize, ShortJumpSize int
	Reach, ShortReach       uint64
	// ReachesData is set if a moved instruction finds its data further off than Reach.
	ReachesData bool
	// CompilerFlags keep the hooks' C code away from the vector registers.
	CompilerFlags []string
}

// Outline is as much of an instruction as matters to moving it.
type Outline struct {
	Address uint64
	// Target is where a Direct call or jump goes. In any other instruction it is the address that Use describes.
	Target uint64
	// Constant is a number in the instruction that is large enough to be an address, or zero.
	Constant uint32
	Size     uint8
	Flow     Flow
	Use      Use

	Direct, Conditional bool
	// Padding and Landing are as in an Instruction.
	Padding, Landing bool
	// Fixed marks an instruction that works only where it is.
	Fixed bool
}

// Use is what an instruction does with an address that it gives relative to its own.
type Use uint8

// The uses.
const (
	NoAddress Use = iota
	TakesAddress
	AccessesAddress
)

// End returns the address of the next instruction.
func (o *Outline) End() uint64 { return o.Address + uint64(o.Size) }

// Continues reports whether control may come to the next instruction, at once or later.
func (o *Outline) Continues() bool { return o.Conditional || o.Flow != Jumps && o.Flow != Returns }

// StubWriter writes stubs in one CPU's instructions. Nothing that it adds changes a register, a flag,
// or the stack that the program may be using. The size of what it writes depends on no address.
type StubWriter interface {
	// Probe calls the hook whose address is stored at slot, and gives it the address of a point.
	Probe(slot, point uint64)
	// Move writes what does the same as an instruction, other than a direct jump, that was loaded at its
	// address plus a bias. A call returns to there.
	Move(code []byte, in *Outline, bias uint64)
	// Branch jumps to a target if a conditional jump would have been taken, or else if it would not.
	Branch(code []byte, taken bool, target uint64)
	Jump(target uint64)
	ShortJump(target uint64)
}
