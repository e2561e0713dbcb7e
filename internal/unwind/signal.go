package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// signalRule returns the rule that restores the interrupted context, if a
// pc is in a trampoline. Its CFA is the struct sigcontext.
func (w *Walker) signalRule(pc cpu.PC) (rule.Rule, bool) {
	if !w.Snapshot.System.HasSignals() || !w.Snapshot.IsCode(pc.Address()) {
		return rule.Rule{}, false
	}
	context, ok := w.Arch.Linux.SignalReturn(snapshot.Read(w.Snapshot, pc.Address(), cpu.MaxTrampolineSize), 0)
	for into := uint64(1); !ok && !pc.IsReturn() && into < cpu.MaxTrampolineSize; into++ {
		context, ok = w.Arch.Linux.SignalReturn(snapshot.Read(w.Snapshot, pc.Address()-into, cpu.MaxTrampolineSize), into)
	}
	if !ok {
		return rule.Rule{}, false
	}
	r := rule.Rule{CFA: rule.CFA{Register: w.Arch.SP, Offset: context}, ReturnAddress: w.Arch.PC, Signal: true}
	for i, register := range w.Arch.Linux.SignalContext {
		if register != cpu.None {
			r.Set(rule.Saved{Register: register, How: rule.AtOffset, Offset: int64(i * w.Arch.PointerSize)})
		}
	}
	return r, true
}

// LastFaultAddress returns the address of the thread's last page fault, as the
// kernel saved it in a trampoline's frame. The signal may have been for something else.
func LastFaultAddress(s *snapshot.Snapshot, trampoline *Frame) (uint64, bool) {
	if !trampoline.Trampoline || trampoline.State == nil || trampoline.State.ReturnSlot == 0 || s.Arch.Linux.FaultWord == cpu.NoFaultWord {
		return 0, false
	}
	for i, register := range s.Arch.Linux.SignalContext {
		if register == s.Arch.PC {
			return s.Pointer(trampoline.State.ReturnSlot + uint64((s.Arch.Linux.FaultWord-i)*s.Arch.PointerSize))
		}
	}
	return 0, false
}
