// Package cpu says what backtrail must know of a processor: its registers, its
// instructions, its calling convention, and how systems and files lay those out.
//
// Each processor fills in an [Arch] in a folder below this one, and has a row in
// package cpus. Code elsewhere asks the Arch for the property that it depends on,
// and never which CPU it is.
package cpu

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// Arch is a processor.
type Arch struct {
	// Name is the one in reports, which is Go's too. Title is the one in a sentence.
	Name, Title string
	Order       cursor.Order
	PointerSize int
	// DelaySlot is the size of the instruction after a branch, if that runs before the branch takes effect.
	DelaySlot uint64
	// TagBits are the bits of a data pointer that the CPU ignores, and in which allocators keep a tag.
	TagBits uint64
	// SignedWidths is set if a return address may carry a signature. That fills the bits
	// above the address space, which has one of these widths, the likeliest first.
	SignedWidths []uint

	// RegisterNames is indexed by DWARF number. The pc and the flags take free
	// numbers where DWARF gives them none.
	RegisterNames []string
	// Display lists the registers in the order that a report shows them.
	Display []Register
	// LR is where a call leaves the return address, or None if it pushes it.
	PC, SP, FP, LR, Flags Register
	Vectors               Vectors

	// Sets is indexed by Mode. ModeFlag is the bit of Flags that selects the Compact one, unless the pc's lowest does.
	Sets     []InstructionSet
	ModeFlag uint64

	// Convention is that of ELF systems. Windows is nil unless we can unwind the CPU there.
	Convention
	Windows *Convention
	Habits
	Passing Passing

	Faults   Faults
	Linux    Linux
	Tracing  Tracing
	ELF      ELF
	Minidump Minidump
	// Firmware is set only in the Arch of a snapshot that has no operating system.
	Firmware *Firmware
	// PEMachine is the CPU's number in a PE or PDB file, or zero.
	PEMachine uint16
}

// Wrap cuts a computed address to the pointer size.
func (a *Arch) Wrap(address uint64) uint64 {
	if a.PointerSize == 4 {
		return uint64(uint32(address))
	}
	return address
}

// Untag returns the address that a data pointer leads to. Like Linux, it leaves alone one with
// the bit below the tag set: that is a kernel address, or a small negative number.
func (a *Arch) Untag(pointer uint64) uint64 {
	if pointer&(a.TagBits>>1)&^a.TagBits != 0 {
		return pointer
	}
	return pointer &^ a.TagBits
}

// CallPushes reports whether a call leaves its return address on the stack, and not in a link register.
func (a *Arch) CallPushes() bool { return a.LR == None }

// PushedByCall is how far a call itself lowers the stack pointer.
func (a *Arch) PushedByCall() int64 {
	if a.CallPushes() {
		return int64(a.PointerSize)
	}
	return 0
}

// ReturnRegister is the register under which a frame rule gives the return address.
func (a *Arch) ReturnRegister() Register {
	if a.CallPushes() {
		return a.PC
	}
	return a.LR
}

// EntryRule is the rule at any function's first instruction.
func (a *Arch) EntryRule() rule.Rule {
	r := rule.Rule{CFA: rule.CFA{Register: a.SP, Offset: a.PushedByCall()}, ReturnAddress: a.ReturnRegister()}
	if a.CallPushes() {
		r.Saved = []rule.Saved{{Register: a.PC, How: rule.AtOffset, Offset: -a.PushedByCall()}}
	}
	return r
}
