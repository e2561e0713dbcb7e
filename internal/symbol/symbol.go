// Package symbol turns an address into its chain of inlined calls, whatever
// format the facts come in. Addresses are an image's own: ELF virtual addresses
// or PE RVAs.
package symbol

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/names"
)

// Kind names where an image's symbols come from.
type Kind string

// The kinds.
const (
	DWARF    Kind = "dwarf"
	PDB      Kind = "pdb"
	Breakpad Kind = "sym"
	Go       Kind = "go"
	Symtab   Kind = "symtab"
	Map      Kind = "map"
	None     Kind = "none"
)

// Frame is one function's part in an address. What is not known is zero.
type Frame struct {
	// Function is demangled, and qualified in C++ and Rust.
	Function string
	// Linkage is the name as the linker knows it.
	Linkage                     string
	File                        string
	Line, Column, Discriminator int
	// Object is the object file, where a MAP file gives it.
	Object string
	// Caveat is set, on the outermost frame, if Function must not be shown alone.
	Caveat *names.Caveat
}

// Symbol is a named stretch of code or data.
type Symbol struct {
	// Name is as the linker knows it; see Demangle.
	Name string
	// Address is without the bit that gives Mode.
	Address, Size uint64
	Object        string
	// Source is the name of the file that a symbol table puts it in.
	Source string
	// Local is set if other files cannot refer to it.
	Data, Local bool
	Mode        cpu.Mode
}

// Place returns where a function starts.
func (s *Symbol) Place() cpu.Place { return cpu.Place{Address: s.Address, Mode: s.Mode} }

// Lines is a source of functions, lines and inlined calls. It is safe for concurrent use.
type Lines interface {
	// Lookup appends the chain at an address: the innermost inlined call first,
	// the function that holds the code last.
	Lookup(address uint64, chain []Frame) []Frame
}

// Names is a source of symbols. It is safe for concurrent use.
type Names interface {
	// At returns the symbol that covers an address. One past its size is not covered.
	At(address uint64) (Symbol, bool)
	// Named returns the symbols with a linkage name.
	Named(name string) []Symbol
}
