package unwind

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// describeWindows adds what only Windows needs to a point that tables and instructions have described.
func (w *Walker) describeWindows(at *Point) {
	image, pc := at.Module.Image(), at.PC.Less(at.Module.Bias)
	if systemLibrary(at) != "" {
		s, _ := image.Symbols().At(pc.Lookup())
		at.Root = slices.Contains(threadRoots, s.Name)
	}
	if start, _, ok := image.Extent(pc.Address()); ok && !at.Checkable && pc.IsReturn() && start == pc.Address() {
		// With only a PDB no call can be checked, but a pointer to a function is no return address.
		at.Checkable = true
	}
	in, _ := w.Arch.Decode(w.Snapshot.View(at.PC.Address()), at.PC.Place())
	switch table, listed := tableRule(image, pc); {
	case !pc.IsReturn() && in.Flow == cpu.Returns:
		// A PDB does not describe epilogues, and at a ret nothing is left of the frame.
		at.Rule, at.Method = w.Arch.EntryRule(), cmp.Or(at.Method, Prologue)
	case listed && table.Search && at.Method != "" && (!pc.IsReturn() || at.Rule.CFA.Register != w.Arch.SP || at.Rule.CFA.Offset >= table.CFA.Offset):
		// The instructions have said how much was pushed beyond what the table knows.
		at.Method = CFI
	case listed && table.Search:
		at.Rule, at.Method = table, CFI
	case listed && !pc.IsReturn() && w.Convention.TablesRequired && len(table.Saved) == 1 && table.CFA.Offset == 8:
		// Some versions of memcpy and memset push registers that their tables do not mention.
		if r, ok := image.Code().Rule(pc); ok && r.CFA.Offset > 8 {
			at.Rule, at.Method = r, Prologue
		}
	case at.Method == "" && !pc.IsReturn() && w.Convention.TablesRequired && image.Format == module.PE:
		// What the tables leave out is a leaf, though some in assembly push a little.
		at.Rule, at.Method = w.Arch.EntryRule(), Prologue
		at.Rule.Search = true
	}
}

// pastWindowsCode steps from code that nothing describes, such as a missing system DLL.
func (w *Walker) pastWindowsCode(frame *Frame) (Frame, End) {
	if w.Convention.TablesRequired && frame.Module != nil {
		// x64 code keeps no chain of frame pointers.
		if w.isThreadThunk(frame.Point, frame.SP) {
			return w.threadStarter(frame)
		}
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.byFramePointer(frame)
	switch fp, known := frame.State.Registers.Get(w.Arch.FP); {
	case end == "":
		w.skipCopiedReturn(frame, &caller)
	case !frame.PC.IsReturn():
	case !known && w.isThreadThunk(frame.Point, frame.SP), fp >= frame.SP && w.startsThread(frame, fp+uint64(w.Arch.PointerSize)):
		end = Complete
	}
	return caller, end
}

// skipCopiedReturn corrects a step by the frame pointer. To align the stack on x86, GCC
// makes its frame record below a copy of the return address, not below the original.
func (w *Walker) skipCopiedReturn(frame, caller *Frame) {
	const alignment = 16
	for slot := caller.SP; slot < caller.SP+alignment && w.Convention.PushesArguments() && caller.Module != frame.Module; slot += 4 {
		if stored, _ := w.Snapshot.Pointer(slot); stored == caller.PC.Address() {
			frame.State.ReturnSlot, frame.State.CFA, caller.SP = slot, slot+4, slot+4
			caller.State.Registers.Put(w.Arch.SP, caller.SP)
			return
		}
	}
}
