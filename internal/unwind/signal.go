package unwind

import (
	"bytes"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// trampoline is the code that a signal handler returns to. It is known by its
// bytes, since musl's has no unwind table, and others' leave out the flags.
type trampoline struct {
	arch *cpu.Arch
	code string
	// context is the offset of the struct sigcontext from the stack pointer.
	context int64
}

var trampolines = []trampoline{
	{cpu.AMD64, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 40},
	{cpu.AMD64, "\xb8\x0f\x00\x00\x00\x0f\x05", 40},
	{cpu.I386, "\x58\xb8\x77\x00\x00\x00\xcd\x80", 4},
	{cpu.I386, "\xb8\xad\x00\x00\x00\xcd\x80", 160},
	{cpu.ARM, "\x77\x70\xa0\xe3\x00\x00\x00\xef", 20},
	{cpu.ARM, "\x77\x70\xa0\xe3\x77\x00\x90\xef", 20},
	{cpu.ARM, "\x77\x27\x00\xdf", 20},
	{cpu.ARM, "\x4f\xf0\x77\x07\x00\xdf", 20},
	{cpu.ARM, "\xad\x70\xa0\xe3\x00\x00\x00\xef", 148},
	{cpu.ARM, "\xad\x70\xa0\xe3\xad\x00\x90\xef", 148},
	{cpu.ARM, "\xad\x27\x00\xdf", 148},
	{cpu.ARM, "\x4f\xf0\xad\x07\x00\xdf", 148},
	{cpu.ARM64, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 304},
}

// contextLayout is a struct sigcontext, counted in words.
type contextLayout struct {
	registers    []cpu.Register
	faultAddress int
}

func contextOf(arch *cpu.Arch) contextLayout {
	const none = cpu.None
	switch arch {
	case cpu.AMD64:
		return contextLayout{[]cpu.Register{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, arch.PC, arch.Flags}, 22}
	case cpu.I386:
		return contextLayout{[]cpu.Register{none, none, none, none, 7, 6, 5, 4, 3, 2, 1, 0, none, none, arch.PC, none, arch.Flags}, 21}
	case cpu.ARM:
		return contextLayout{inOrder(arch, none, none, none), 20}
	}
	return contextLayout{inOrder(arch, none), 0}
}

// inOrder appends all of a CPU's registers to a list.
func inOrder(arch *cpu.Arch, registers ...cpu.Register) []cpu.Register {
	for i := range arch.RegisterNames {
		registers = append(registers, cpu.Register(i))
	}
	return registers
}

// signalRule returns the rule that restores the interrupted context, if a
// trampoline starts at an address. Its CFA is the struct sigcontext.
func (w *Walker) signalRule(address uint64) (rule.Rule, bool) {
	if w.snapshot.Windows || !w.isCode(address) {
		return rule.Rule{}, false
	}
	code := snapshot.Read(w.snapshot, address, 16)
	for _, t := range trampolines {
		if t.arch != w.arch || !bytes.HasPrefix(code, []byte(t.code)) {
			continue
		}
		r := rule.Rule{CFA: rule.CFA{Register: w.arch.SP, Offset: t.context}, ReturnAddress: w.arch.PC, Signal: true}
		for i, register := range contextOf(w.arch).registers {
			if register != cpu.None {
				r.Set(rule.Saved{Register: register, How: rule.AtOffset, Offset: int64(i * w.arch.PointerSize)})
			}
		}
		return r, true
	}
	return rule.Rule{}, false
}

// LastFaultAddress returns the address of the thread's last page fault, as the
// kernel saved it in a trampoline's frame. The signal may have been for something else.
func LastFaultAddress(s *snapshot.Snapshot, trampoline *Frame) (uint64, bool) {
	if !trampoline.Trampoline || trampoline.State == nil || trampoline.State.ReturnSlot == 0 {
		return 0, false
	}
	layout := contextOf(s.Arch)
	for i, register := range layout.registers {
		if register == s.Arch.PC {
			return s.Pointer(trampoline.State.ReturnSlot + uint64((layout.faultAddress-i)*s.Arch.PointerSize))
		}
	}
	return 0, false
}
