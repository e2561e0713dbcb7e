package unwind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// threadRoots are the outermost functions of a thread or a fiber, in ntdll and kernel32.
var threadRoots = []string{"BaseProcessStart", "BaseThreadStart", "BaseFiberStart", "RtlUserFiberStart", "RtlUserThreadStart"}

// systemLibrary returns the name of the DLL that a point is in, if it is one of those that start threads.
func systemLibrary(at *Point) string {
	if at.Module != nil {
		if name := strings.ToLower(names.Base(at.Module.Path)); name == "ntdll.dll" || name == "kernel32.dll" {
			return name
		}
	}
	return ""
}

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

// callsImport reports whether a point's call goes to another module.
func callsImport(at *Point) bool {
	return at.Module != nil && slices.ContainsFunc(at.Calls, func(call cpu.Call) bool {
		_, imported := at.Module.Image().Import(call.Target.Address)
		return imported && call.Kind != cpu.Indirect
	})
}

// isStartUp reports whether a frame is one of the system's that start a thread, with nothing above it to recover.
func (w *Walker) isStartUp(frame *Frame) bool {
	return frame.PC.IsReturn() && systemLibrary(frame.Point) != "" && w.isOutermost(frame.SP)
}

// isThreadThunk reports whether a frame must be that of kernel32's call to a thread's own function.
func (w *Walker) isThreadThunk(at *Point, sp uint64) bool {
	return at.PC.IsReturn() && systemLibrary(at) == "kernel32.dll" && w.isOutermost(sp)
}

// startsThread reports whether a frame is the first of its thread, to which the kernel gives the return address 0.
func (w *Walker) startsThread(frame *Frame, returnSlot uint64) bool {
	stored, readable := w.Snapshot.Pointer(returnSlot)
	return readable && stored == 0 && systemLibrary(frame.Point) != "" && w.isOutermost(frame.SP)
}

// threadStarter steps from x64's BaseThreadInitThunk, whose frame has one size in every version, to ntdll's root.
func (w *Walker) threadStarter(frame *Frame) (Frame, End) {
	const thunkFrame = 0x30
	r := w.Arch.EntryRule()
	r.CFA.Offset = thunkFrame
	stored, _ := w.Snapshot.Pointer(frame.SP + thunkFrame - 8)
	if systemLibrary(w.ReturnPoint(stored)) != "ntdll.dll" {
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.Apply(frame, &r, Prologue)
	caller.State.Registers.Keep(1<<w.Arch.SP | 1<<w.Arch.PC)
	caller.Point.Root = true
	return caller, end
}

// isOutermost reports whether a frame is near the top of its stack, with no frame of the program's above it.
func (w *Walker) isOutermost(sp uint64) bool {
	const startUp = 16 << 10
	top := w.StackTop(sp)
	if top-sp > startUp {
		return false
	}
	for slot, at := range w.ReturnAddresses(sp, top) {
		if systemLibrary(at) != "" {
			continue
		}
		// Only a frame of fixed size can be shown to be stale.
		size, sized := w.FrameSize(at)
		if stored, _ := w.Snapshot.Pointer(slot + size); !sized || w.ReturnPoint(stored).MayBeReturnedTo() {
			return false
		}
	}
	return true
}
