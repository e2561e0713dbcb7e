package cpu

// Convention is how functions call one another on one system.
type Convention struct {
	// Preserved holds the registers that a callee must restore.
	Preserved Set
	// Arguments are the registers for integers and pointers, in order, and Result the one that returns them.
	Arguments []Register
	Result    Register
	// This holds the register in which a C++ method gets its object, where that is not as a first argument.
	This []Register
	// StackAlignment is what the stack pointer is a multiple of at a call.
	StackAlignment int64
	// RedZone is how far below the stack pointer a running function may keep values.
	RedZone uint64
	// HomeSpace is the room above the CFA in which a callee may store its register arguments.
	HomeSpace uint64
	// CalleesPop is set if functions commonly take their own arguments off the stack.
	CalleesPop bool
	// TablesRequired is set if every function but a leaf has an unwind table, so that none chains frame pointers.
	TablesRequired bool
	// ExtendedFloat is set if a long double has the x87's 80 bits.
	ExtendedFloat bool
	// UnsignedChar is set if a plain char has no sign.
	UnsignedChar bool
	// CanaryOffset is where the stack protector's value is in the thread's own segment, or zero if it is a global.
	CanaryOffset int64
	Exception    ExceptionLayout
}

// PushesArguments reports whether all arguments go on the stack. The stack pointer
// then moves around each call, and the callee may be the one to move it back.
func (c *Convention) PushesArguments() bool { return len(c.Arguments) == 0 }

// ExceptionLayout is the Itanium C++ ABI's __cxa_exception.
type ExceptionLayout struct {
	// Unwind is the offset of its _Unwind_Exception, and Object that of the thrown object.
	Unwind, Object uint64
	// ClassIsText is set if the exception's class is stored as eight characters, and not as a number.
	ClassIsText bool
}

// Habits are what compilers and linkers do on a CPU, where no rule obliges them.
type Habits struct {
	// FrameRecords are the layouts that a frame pointer may point at, the likeliest first.
	FrameRecords []FrameRecord
	// RecordAtBottom is set if the return address is kept below a frame's variables, and not just under the CFA.
	RecordAtBottom bool
	// WordsAboveReturn is otherwise the most that may lie between the two, such as a variadic function's arguments.
	WordsAboveReturn uint64
	// AlwaysAligns is set if the stack is aligned even for a call of a function that does not need it.
	AlwaysAligns bool
	// ReturnsByLink is set if a saved return address is always put back in the link register before it is used.
	ReturnsByLink bool
	// SpillsLink is set if the link register, once saved, serves as a register like any other.
	SpillsLink bool
	// PushesForRoom is set if a prologue may push registers only to make room, and never pop them.
	PushesForRoom bool
	// KeptByProbe holds the register in which a stack probe leaves the frame's size, for its caller to subtract.
	KeptByProbe Set
	// PairsRegisters is set if a number that is too wide for its register goes on in the next, as it would in memory.
	PairsRegisters bool
	// TablesOmitVectors is set if only code with debug info has tables that say where it saves vector registers.
	TablesOmitVectors bool
	// GoSavesFP is set if each Go frame has its caller's frame pointer just below the return address.
	GoSavesFP bool

	// LoadsLiterals is set if an instruction that loads from a fixed address loads from among the code.
	LoadsLiterals bool
	// LiteralPools is set if that is the usual way to get an address, so that each function ends in a pool of them.
	LiteralPools bool
	// SplitsAddresses is set if an address does not fit in one instruction.
	SplitsAddresses bool
	// PagesFromGOT is set if code may get all but the low 16 bits of an address from the GOT.
	PagesFromGOT bool
	// OwnAddress holds the register in which a function finds its own address, since every call goes through it.
	OwnAddress Set
	// GlobalPointer holds the register through which code loads from the GOT the address of each function that it calls.
	GlobalPointer Set
	// LinkerScratch holds the registers that a PLT stub or a veneer may change.
	LinkerScratch Set
}

// FrameRecord says where the saved frame pointer, the return address and the CFA are, in bytes from the frame pointer.
type FrameRecord struct{ SavedFP, Return, CFA int64 }
