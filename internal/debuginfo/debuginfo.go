// Package debuginfo gives the types, scopes and variables of a program, whatever format describes
// them. It knows nothing of a process: package value reads what the variables hold. Addresses are an
// image's own.
package debuginfo

import (
	"github.com/backtrail/backtrail/internal/format/dwarfexpr"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Source is one image's debug information. It is safe for concurrent use.
type Source interface {
	// Scope returns the variables at an address, or nil.
	Scope(address uint64, detail Detail) *Scope
	// Surroundings returns what a function at an address sees. depth is its place in Scope.Frames.
	Surroundings(address uint64, depth int) Surroundings
	// Directory returns all that the image declares.
	Directory() Directory
}

// Detail is how many of a function's variables are wanted.
type Detail uint8

// The levels. Each includes those before it.
const (
	Arguments  Detail = iota
	Locals            // also the variables in scope
	WholeFrame        // also Scope.Others
)

// Scope is the variables of one function, and of the calls inlined into it, at
// one address. Whatever the format, locations are DWARF expressions over DWARF's
// register numbers: dwarfexpr.Expr builds them.
type Scope struct {
	// Frames matches the chain of inlined calls that package symbol gives. Each has its arguments in
	// order, then its locals, those of the innermost block first.
	Frames [][]Variable
	// Others holds the variables of the blocks and inlined calls that do not cover the address.
	Others []Variable
	// Result is what the function returns. It is nil unless the whole frame was asked for.
	Result *Type
	// FrameBase is what Fbreg counts from.
	FrameBase []byte
	// Entry is the function's first instruction, and Body the first after its
	// prologue. Body is zero if it is unknown.
	Entry, Body uint64
	// TracksClobbers means that the compiler ends a location at any call that may
	// change its register, so a register that is named at a call has survived it.
	TracksClobbers bool
	// Unit and Links are nil where the format has no such thing.
	Unit  dwarfexpr.Unit
	Links Links
}

// Variable is an argument or a local variable.
type Variable struct {
	Name string
	Type *Type
	// Location is where it is at the scope's address: empty if it is nowhere.
	Location []byte
	// Otherwise is a second location, to try if the first needs a register that is gone.
	Otherwise []byte
	// Fixed means that the compiler gives one location for the whole function or
	// block, although a stack slot holds nothing in the prologue or epilogue.
	Fixed    bool
	Argument bool
	// Line is that of its declaration, or zero.
	Line int
}

// Links follows a scope's references to the rest of the debug information.
type Links interface {
	// Call returns the function's call that returns to an address, or nil.
	Call(returnAddress uint64) *Call
	// MayTailCallItself reports whether a chain of tail calls could lead from the
	// function back to it, so that its caller's arguments need not be its own.
	MayTailCallItself() bool
	// ParameterID turns the operand of a parameter reference into a Passed.Parameter.
	ParameterID(offset uint64) uint64
	// Pointee returns the variable that an implicit pointer names.
	Pointee(target uint64) (Variable, bool)
	// Implementer returns the type that one of Rust's virtual tables is for, or nil. The first call is slow.
	Implementer(table uint64) *Type
}

// Call is what a compiler recorded of one call.
type Call struct {
	// The callee is given by its Entry if it is known, else by its Linkage name,
	// else by Target, an expression in the caller's frame.
	Entry   uint64
	Linkage string
	Target  []byte
	Passed  []Passed
}

// Passed is one argument of a call.
type Passed struct {
	// Register carries it, unless Parameter identifies one that was optimized away.
	Register  rule.Register
	Parameter uint64
	// Value, and Data for what it pointed at, are expressions in the caller's frame.
	Value, Data []byte
}
