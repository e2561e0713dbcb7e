package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// framePointer returns the register that a frame would keep its record in.
func (w *Walker) framePointer(frame *Frame) cpu.Register { return w.arch.Set(frame.PC.Place().Mode).FP }

func (w *Walker) recordRule(record cpu.FrameRecord, fp cpu.Register) rule.Rule {
	r := rule.Rule{CFA: rule.CFA{Register: fp, Offset: record.CFA}, ReturnAddress: w.arch.PC}
	w.forgetPreserved(&r)
	r.Set(rule.Saved{Register: fp, How: rule.AtOffset, Offset: record.SavedFP - record.CFA})
	r.Set(rule.Saved{Register: w.arch.PC, How: rule.AtOffset, Offset: record.Return - record.CFA})
	return r
}

// forgetPreserved is for a function that may have saved any register, anywhere.
func (w *Walker) forgetPreserved(r *rule.Rule) {
	for register := range cpu.Register(cpu.MaxRegisters) {
		if w.convention.Preserved.Has(register) {
			r.Set(rule.Saved{Register: register, How: rule.Undefined})
		}
	}
}

// byFramePointer steps through code that nothing else describes.
func (w *Walker) byFramePointer(frame *Frame) (Frame, End) {
	const largestFrame = 16 << 20
	register := w.framePointer(frame)
	fp, ok := frame.State.Registers.Get(register)
	if !ok || fp-frame.SP > largestFrame || fp%uint64(w.arch.PointerSize) != 0 {
		return Frame{}, NoUnwindInfo
	}
	for _, record := range w.arch.FrameRecords {
		r := w.recordRule(record, register)
		if caller, end := w.apply(frame, &r, FramePointer); end == "" && w.isReturnSite(caller.site) {
			w.placeStackPointer(&caller)
			return caller, ""
		}
	}
	*frame.State = State{Registers: frame.State.Registers}
	return Frame{}, NoUnwindInfo
}

// placeStackPointer corrects the stack pointer of a frame that a record led to.
// On AArch64 a record is at the bottom of its frame, so it does not show where
// the caller's frame starts; the caller's own record does.
func (w *Walker) placeStackPointer(frame *Frame) {
	saved, hasRecord := frame.site.rule.Find(w.arch.FP)
	size, sized := w.frameSize(frame.site)
	if !w.arch.RecordAtBottom || !hasRecord || !sized || saved.How != rule.AtOffset {
		return
	}
	if sp := frame.State.Registers.Value(w.arch.FP) - uint64(saved.Offset) - size; sp >= frame.SP {
		frame.SP = sp
		frame.State.Registers.Put(w.arch.SP, sp)
	}
}
