// Package cpu describes each processor as data: its registers, its call sites,
// and what its instructions do to the stack.
package cpu

import "github.com/backtrail/backtrail/internal/format/rule"

// None stands where a CPU has no such register.
const None Register = MaxRegisters

// MaxInstructionSize is that of the longest instruction of any CPU, which is x86's.
const MaxInstructionSize = maxX86Size

// Arch is a little-endian processor and its calling convention.
type Arch struct {
	// Name is amd64, 386, arm or arm64.
	Name        string
	PointerSize int
	// RegisterNames is indexed by DWARF number. The pc and the flags take free
	// numbers where DWARF gives them none.
	RegisterNames []string
	// Display lists the registers in the order that a report shows them.
	Display               []Register
	PC, SP, FP, LR, Flags Register
	// Preserved holds the registers that a callee must restore.
	Preserved Set
	// TagBits are the bits of a data pointer that the CPU ignores, and in which allocators keep a tag.
	TagBits uint64
}

// Untag returns the address that a data pointer leads to. Like Linux, it leaves alone one with
// the bit below the tag set: that is a kernel address, or a small negative number.
func (a *Arch) Untag(pointer uint64) uint64 {
	if pointer&(a.TagBits>>1)&^a.TagBits != 0 {
		return pointer
	}
	return pointer &^ a.TagBits
}

// Wrap cuts a computed address to the pointer size.
func (a *Arch) Wrap(address uint64) uint64 {
	if a.PointerSize == 4 {
		return uint64(uint32(address))
	}
	return address
}

// Register is a register's DWARF number.
type Register = rule.Register

// AMD64 is x86-64.
var AMD64 = &Arch{
	Name: "amd64", PointerSize: 8,
	RegisterNames: []string{
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
		"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip", 33: "eflags",
	},
	Display: []Register{16, 7, 6, 33, 0, 3, 2, 1, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15},
	PC:      16, SP: 7, FP: 6, LR: None, Flags: 33,
	Preserved: 1<<3 | 1<<6 | 0xf<<12,
}

// I386 is 32-bit x86.
var I386 = &Arch{
	Name: "386", PointerSize: 4,
	RegisterNames: []string{"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags"},
	Display:       []Register{8, 4, 5, 9, 0, 3, 1, 2, 6, 7},
	PC:            8, SP: 4, FP: 5, LR: None, Flags: 9,
	Preserved: 1<<3 | 1<<5 | 1<<6 | 1<<7,
}

// ARM is 32-bit ARM, in ARM or Thumb state.
var ARM = &Arch{
	Name: "arm", PointerSize: 4,
	RegisterNames: []string{
		"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc", "cpsr",
	},
	Display: []Register{15, 13, 14, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
	PC:      15, SP: 13, FP: 11, LR: 14, Flags: 16,
	Preserved: 0xff << 4,
}

// ARM64 is AArch64.
var ARM64 = &Arch{
	Name: "arm64", PointerSize: 8,
	RegisterNames: []string{
		"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
		"x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30",
		"sp", "pc", "pstate",
	},
	Display: []Register{
		32, 31, 30, 29, 33, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
		19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
	},
	PC: 32, SP: 31, FP: 29, LR: 30, Flags: 33,
	Preserved: 0x7ff << 19,
	TagBits:   0xff << 56,
}
