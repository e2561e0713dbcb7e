package report

// The values of Crash.Kind. Later releases may add to this and to the other sets.
const (
	KindNullDereference    = "null-dereference"    // a read or write below address 65,536
	KindBadAccess          = "bad-access"          // any other that was refused
	KindBadJump            = "bad-jump"            // a fault on fetching an instruction
	KindStackOverflow      = "stack-overflow"      // the stack ran out
	KindStackSmash         = "stack-smash"         // a buffer on the stack was overrun, or a return address overwritten
	KindAssertion          = "assertion"           // a failed assert
	KindUncaughtException  = "uncaught-exception"  // a C++ exception
	KindHeapCorruption     = "heap-corruption"     // the allocator's own checks stopped it
	KindAbort              = "abort"               // any other abort
	KindPanic              = "panic"               // a Rust panic that came out of main
	KindArithmetic         = "arithmetic"          // SIGFPE
	KindIllegalInstruction = "illegal-instruction" // SIGILL
	KindBreakpoint         = "breakpoint"          // SIGTRAP
	KindTimeout            = "timeout"             // it ran for longer than it was given
	KindOther              = "other"               // any other signal, or one that another process sent
)

// The values of Crash.Access.
const (
	AccessRead    = "read"
	AccessWrite   = "write"
	AccessExecute = "execute"
)

// The values of Frame.FoundBy.
const (
	FoundByContext      = "context"       // the thread's registers
	FoundByCFI          = "cfi"           // an unwind table
	FoundBySignal       = "signal"        // the context that a signal saved
	FoundByFramePointer = "frame-pointer" // the chain of frame pointers
	FoundByPrologue     = "prologue"      // the function's own instructions
	FoundByTailCall     = "tail-call"     // it left no frame, but call sites prove it
	FoundByRecovered    = "recovered"     // a verified chain past damage
	FoundByInferred     = "inferred"      // its return address is gone, but call sites prove it
	FoundByScan         = "scan"          // a search of the stack, which nothing could verify
)

// The values of Thread.End.
const (
	EndComplete     = "complete"       // the walk reached the thread's root
	EndDamaged      = "damaged"        // the stack is overwritten, and no caller can be proved
	EndUnreadable   = "unreadable"     // the dump does not hold the rest
	EndNoUnwindInfo = "no-unwind-info" // nothing describes the last frame's code
	EndLimit        = "limit"          // the stack is deeper than the limit
)

// The values of Module.Symbols.
const (
	SymbolsDWARF    = "dwarf"
	SymbolsPDB      = "pdb"
	SymbolsBreakpad = "sym"
	SymbolsGo       = "go"
	SymbolsSymtab   = "symtab"
	SymbolsMap      = "map"
	SymbolsNone     = "none"
)

// The values of Slot.Role.
const (
	RoleArgument      = "argument"
	RoleReturnAddress = "return-address"
	RoleSavedRegister = "saved-register"
	RoleLocal         = "local"
	RoleCanary        = "canary"
	RolePadding       = "padding"
	RoleUnknown       = "unknown"
)

// The values of Region.Kind.
const (
	RegionCode       = "code"
	RegionConstants  = "constants"
	RegionStaticData = "static data"
	RegionHeap       = "heap"
	RegionStack      = "stack"
	RegionLibrary    = "library"
	RegionFile       = "file"
	RegionAnonymous  = "anonymous"
	RegionNoAccess   = "no access"
	RegionKernel     = "kernel"
)

// What a bad pointer was.
const (
	PointerFreed   = "freed"    // it was loaded from a block that had been freed
	PointerText    = "text"     // its bytes are characters
	PointerFill    = "fill"     // it is a pattern that marks freed or uninitialized memory
	PointerPastEnd = "past-end" // it is just past the end of a mapping
)
