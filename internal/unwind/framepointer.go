package unwind

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// frameRecord says where the saved frame pointer, the return address and the
// CFA are, in bytes from the frame pointer.
type frameRecord struct{ saved, returns, cfa int64 }

func (w *Walker) frameRecords() []frameRecord {
	size := int64(w.arch.PointerSize)
	records := []frameRecord{{0, size, 2 * size}}
	if w.arch == cpu.ARM {
		gcc, apcs := frameRecord{-4, 0, 4}, frameRecord{-12, -4, 4}
		records = append(records, apcs, gcc)
	}
	return records
}

// framePointer returns the register that a frame would keep its record in.
func (w *Walker) framePointer(thumb bool) cpu.Register {
	if thumb {
		return 7
	}
	return w.arch.FP
}

func (w *Walker) recordRule(record frameRecord, fp cpu.Register) rule.Rule {
	r := rule.Rule{CFA: rule.CFA{Register: fp, Offset: record.cfa}, ReturnAddress: w.arch.PC}
	w.forgetPreserved(&r)
	r.Set(rule.Saved{Register: fp, How: rule.AtOffset, Offset: record.saved - record.cfa})
	r.Set(rule.Saved{Register: w.arch.PC, How: rule.AtOffset, Offset: record.returns - record.cfa})
	return r
}

// forgetPreserved is for a function that may have saved any register, anywhere.
func (w *Walker) forgetPreserved(r *rule.Rule) {
	for register := range cpu.Register(cpu.MaxRegisters) {
		if w.preserved().Has(register) {
			r.Set(rule.Saved{Register: register, How: rule.Undefined})
		}
	}
}

// byFramePointer steps through code that nothing else describes.
func (w *Walker) byFramePointer(frame *Frame) (Frame, End) {
	const largestFrame = 16 << 20
	register := w.framePointer(frame.Thumb)
	fp, ok := frame.State.Registers.Get(register)
	if !ok || fp-frame.SP > largestFrame || fp%uint64(w.arch.PointerSize) != 0 {
		return Frame{}, NoUnwindInfo
	}
	for _, record := range w.frameRecords() {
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
	if w.arch != cpu.ARM64 || !hasRecord || !sized || saved.How != rule.AtOffset {
		return
	}
	if sp := frame.State.Registers.Value(w.arch.FP) - uint64(saved.Offset) - size; sp >= frame.SP {
		frame.SP = sp
		frame.State.Registers.Put(w.arch.SP, sp)
	}
}
