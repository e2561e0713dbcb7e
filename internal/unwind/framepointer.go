package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// FramePointer returns the register that a frame would keep its record in.
func (w *Walker) FramePointer(frame *Frame) cpu.Register { return w.Arch.Set(frame.PC.Place().Mode).FP }

func (w *Walker) recordRule(record cpu.FrameRecord, fp cpu.Register) rule.Rule {
	r := rule.Rule{CFA: rule.CFA{Register: fp, Offset: record.CFA}, ReturnAddress: w.Arch.PC}
	w.forgetPreserved(&r)
	r.Set(rule.Saved{Register: fp, How: rule.AtOffset, Offset: record.SavedFP - record.CFA})
	r.Set(rule.Saved{Register: w.Arch.PC, How: rule.AtOffset, Offset: record.Return - record.CFA})
	return r
}

// forgetPreserved is for a function that may have saved any register, anywhere.
func (w *Walker) forgetPreserved(r *rule.Rule) {
	for register := range cpu.Register(cpu.MaxRegisters) {
		if w.Convention.Preserved.Has(register) {
			r.Set(rule.Saved{Register: register, How: rule.Undefined})
		}
	}
}

// byFramePointer steps through code that nothing else describes.
func (w *Walker) byFramePointer(frame *Frame) (Frame, End) {
	const largestFrame = 16 << 20
	register := w.FramePointer(frame)
	fp, ok := frame.State.Registers.Get(register)
	if !ok || fp-frame.SP > largestFrame || fp%uint64(w.Arch.PointerSize) != 0 {
		return Frame{}, NoUnwindInfo
	}
	for _, record := range w.Arch.FrameRecords {
		r := w.recordRule(record, register)
		if caller, end := w.Apply(frame, &r, FramePointer); end == "" && caller.Point.MayBeReturnedTo() {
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
	saved, hasRecord := frame.Point.Rule.Find(w.Arch.FP)
	size, sized := w.FrameSize(frame.Point)
	if !w.Arch.RecordAtBottom || !hasRecord || !sized || saved.How != rule.AtOffset {
		return
	}
	if sp := frame.State.Registers.Value(w.Arch.FP) - uint64(saved.Offset) - size; sp >= frame.SP {
		frame.SP = sp
		frame.State.Registers.Put(w.Arch.SP, sp)
	}
}
