package cpus

import "strings"

// Role is what a register that a log labels says of the code that ran.
type Role uint8

// The roles.
const (
	NoRegister Role = iota
	ProgramCounter
	// PerhapsProgramCounter is for "ip", which is also ARM's r12 and a network address.
	PerhapsProgramCounter
	ReturnAddress
	OtherRegister
)

// RoleOfRegister knows the labels of every CPU, also those that we cannot unwind, since a log does not say which it is from.
func RoleOfRegister(label string) Role {
	const longest = len("badvaddr")
	if len(label) > longest {
		return NoRegister
	}
	switch label = strings.ToLower(label); label {
	case "pc", "rip", "eip", "epc", "sepc", "mepc", "nip", "elr", "elr_el1", "epc1":
		return ProgramCounter
	case "ip":
		return PerhapsProgramCounter
	case "lr", "ra", "x30":
		return ReturnAddress
	case "sp", "fp", "bp", "gp", "tp", "sl", "msp", "psp", "psr", "xpsr", "cpsr", "pstate", "eflags", "badaddr", "badvaddr",
		"rsp", "rbp", "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "esp", "ebp", "eax", "ebx", "ecx", "edx", "esi", "edi":
		return OtherRegister
	}
	if number := strings.TrimLeft(label, "rxast"); len(number) == len(label)-1 && number != "" && strings.Trim(number, "0123456789") == "" {
		return OtherRegister
	}
	return NoRegister
}
