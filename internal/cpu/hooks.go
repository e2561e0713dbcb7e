package cpu

// Hooks is what it takes to make a function of a running program pass through a stub: some
// code of ours, which runs first and changes no register. It is zero where that cannot be done.
type Hooks struct {
	// NewAssembler returns one that appends to some code.
	NewAssembler func(code *Stretch) Assembler
	// Saved lists the words that Assembler.Save pushes, by rising address. None is a filler.
	Saved []Register
	// Reach is how far from a function its stub may be.
	Reach uint64
	// Helpers names the region of the kernel's own code that stubs call, if they call any.
	Helpers string
	// CompactNeeds holds bits of AT_HWCAP, of which one must be set to hook code in the Compact set.
	CompactNeeds uint64
	Calls        HookCalls
}

// HookCalls are the numbers of Linux's mmap (or mmap2), rt_sigprocmask, getpid, gettid and tgkill.
type HookCalls struct{ Map, SignalMask, ProcessID, ThreadID, KillThread uint64 }

// Var is one of the registers that a stub works with.
type Var uint8

// The variables. The operations that have fixed operands may change all but V4 and V5.
const (
	V0 Var = iota
	V1
	V2
	V3
	V4
	V5
	Scratch
)

// Comparison is a test of two unsigned words.
type Comparison uint8

// The comparisons.
const (
	Equal Comparison = iota
	NotEqual
	Below
	NotBelow
)

// CopyUnit is what the addresses and the size of a copy must be multiples of.
const CopyUnit = 16

// Assembler writes a stub in one CPU's instructions. The size of what an operation writes
// does not depend on where it jumps to, so a second pass can fill in the jumps of a first.
type Assembler interface {
	// Save opens the stub of a function in some instruction set, and pushes the registers.
	Save(from Mode)
	// Resume pops them, runs the function's first instructions, and goes on with the rest. It returns
	// the jump to the stub that is to replace those, or nothing if they cannot run elsewhere.
	Resume(function Stretch, mode Mode) (jump Stretch)

	Set(v Var, value uint64)
	Move(v, from Var)
	Add(v, other Var)
	Subtract(v, other Var)
	And(v, other Var)
	ShiftLeft(v Var, bits int)
	// Load and Store move a word. The offset is a multiple of its size, from 0 to 4,095.
	Load(v, base Var, offset int)
	Store(v, base Var, offset int)
	StackPointer(v Var)
	JumpIf(a Var, is Comparison, b Var, target uint64)

	// ThreadPointer puts that in V0.
	ThreadPointer()
	// FetchAdd adds V3 to the word at V2 atomically, in order with all other accesses, and leaves the old value in V0.
	FetchAdd()
	// Copy copies V2 bytes, which must be more than none, from V1 to V0.
	Copy()
	// SystemCall makes one with the arguments V0 to V3, and leaves the result in V0.
	SystemCall(number uint64)
}
