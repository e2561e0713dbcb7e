package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
)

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
// pc is in a trampoline. Its CFA is the struct sigcontext.
func (w *Walker) signalRule(pc cpu.PC) (rule.Rule, bool) {
	if w.snapshot.Windows || !w.isCode(pc.Address()) {
		return rule.Rule{}, false
	}
	context, ok := w.arch.SignalReturn(snapshot.Read(w.snapshot, pc.Address(), cpu.MaxTrampolineSize), 0)
	for into := uint64(1); !ok && !pc.IsReturn() && into < cpu.MaxTrampolineSize; into++ {
		context, ok = w.arch.SignalReturn(snapshot.Read(w.snapshot, pc.Address()-into, cpu.MaxTrampolineSize), into)
	}
	if !ok {
		return rule.Rule{}, false
	}
	r := rule.Rule{CFA: rule.CFA{Register: w.arch.SP, Offset: context}, ReturnAddress: w.arch.PC, Signal: true}
	for i, register := range contextOf(w.arch).registers {
		if register != cpu.None {
			r.Set(rule.Saved{Register: register, How: rule.AtOffset, Offset: int64(i * w.arch.PointerSize)})
		}
	}
	return r, true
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
