// Package facts reads what one line of a log says of places in code, whatever its layout:
// addresses, modules, functions, offsets, sizes, build IDs, frame numbers and registers.
//
// It knows no producer and opens no file. So much of what it returns is only a
// guess, which package logs puts to the binary.
package facts

import "github.com/backtrail/backtrail/internal/cpu/cpus"

// Unnumbered is the number of a frame that has none.
const Unnumbered = -1

// Maybe is a number that a log may leave out.
type Maybe struct {
	Value uint64
	Known bool
}

// Some returns a number that is known.
func Some(value uint64) Maybe { return Maybe{value, true} }

// Pointer returns nil if the number is not known.
func (m Maybe) Pointer() *uint64 {
	if !m.Known {
		return nil
	}
	return &m.Value
}

// Line is all that a line says.
type Line struct {
	Frames  []Frame
	Modules []Module
	// Fault is the mapping in which a kernel says that a process faulted.
	Fault *Module
}

// Frame is what a line says of one place in code.
type Frame struct {
	Number int
	// Address is the process's. Offset counts from the module, and FromName from the function, whose size is Size.
	Address, Offset, FromName, Size Maybe
	Name                            string
	// Module may be only the end of a path with spaces or of a process title, which then starts in Lead.
	Lead, Module string
	// ModuleGuessed means that Module is a plain word, in a place where other words stand too.
	ModuleGuessed bool
	// NameOrModule means that Name may be a module's instead, as in "app+0x1d".
	NameOrModule bool
	ID           []byte
	// Register is the role of the register that labels the address.
	Register cpus.Role
	// Unreliable marks what the kernel found on a stack, but not by unwinding it.
	Unreliable bool
	// HasSource means that the line gives a file and line already.
	HasSource bool
	// InList means that the line has other addresses like it.
	InList bool

	// Before and After are the text around the address or, failing that, around the offset with its
	// subject and brackets. Digits is how many the address has.
	Before, After string
	// Prefix is the part of Before that comes ahead of every fact.
	Prefix string
	Digits int
	// Prefixed means that it starts with 0x.
	Prefixed bool
}

// Module is what a line says of a module as a whole.
type Module struct {
	Path string
	ID   []byte
	// Start is where the module was loaded or, if IsCode is set, where one executable mapping of it was.
	Start      Maybe
	Size       uint64
	IsCode     bool
	FileOffset Maybe
}

// Read returns the facts in a line, which must have been through Parts.
func Read(line string) Line {
	if found, ok := readObjects(line); ok {
		return found
	}
	if listed, ok := readListing(line); ok {
		return Line{Modules: []Module{listed}}
	}
	line, fault, inFile := cutFaultMapping(line)
	found := Line{Frames: readFrames(line), Fault: fault}
	if inFile.Known && len(found.Frames) > 0 {
		fault.FileOffset = Some(inFile.Value - (found.Frames[0].Address.Value - fault.Start.Value))
	}
	return found
}
