package unwind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// threadRoots are the outermost functions of a thread or a fiber, in ntdll and kernel32.
var threadRoots = []string{"BaseProcessStart", "BaseThreadStart", "BaseFiberStart", "RtlUserFiberStart", "RtlUserThreadStart"}

// systemLibrary returns the name of the DLL that a site is in, if it is one of those that start threads.
func systemLibrary(at *site) string {
	if at.module != nil {
		if name := strings.ToLower(module.BaseName(at.module.Path)); name == "ntdll.dll" || name == "kernel32.dll" {
			return name
		}
	}
	return ""
}

// describeWindows adds what only Windows needs to a site that tables and instructions have described.
func (w *Walker) describeWindows(at *site) {
	image, pc := at.module.Image(), at.pc.Less(at.module.Bias)
	if systemLibrary(at) != "" {
		s, _ := image.Symbols().At(pc.Lookup())
		at.root = slices.Contains(threadRoots, s.Name)
	}
	if start, _, ok := image.Extent(pc.Address()); ok && !at.checkable && pc.IsReturn() && start == pc.Address() {
		// With only a PDB no call can be checked, but a pointer to a function is no return address.
		at.checkable = true
	}
	in, _ := w.arch.Decode(w.snapshot.View(at.pc.Address()), at.pc.Place())
	switch table, listed := tableRule(image, pc); {
	case !pc.IsReturn() && in.Flow == cpu.Returns:
		// A PDB does not describe epilogues, and at a ret nothing is left of the frame.
		at.rule, at.method = w.arch.EntryRule(), cmp.Or(at.method, Prologue)
	case listed && table.Search && at.method != "" && (!pc.IsReturn() || at.rule.CFA.Register != w.arch.SP || at.rule.CFA.Offset >= table.CFA.Offset):
		// The instructions have said how much was pushed beyond what the table knows.
		at.method = CFI
	case listed && table.Search:
		at.rule, at.method = table, CFI
	case listed && !pc.IsReturn() && w.convention.TablesRequired && len(table.Saved) == 1 && table.CFA.Offset == 8:
		// Some versions of memcpy and memset push registers that their tables do not mention.
		if r, ok := image.Code().Rule(pc); ok && r.CFA.Offset > 8 {
			at.rule, at.method = r, Prologue
		}
	case at.method == "" && !pc.IsReturn() && w.convention.TablesRequired && image.PE != nil:
		// What the tables leave out is a leaf, though some in assembly push a little.
		at.rule, at.method = w.arch.EntryRule(), Prologue
		at.rule.Search = true
	}
}

// pastWindowsCode steps from code that nothing describes, such as a missing system DLL.
func (w *Walker) pastWindowsCode(frame *Frame) (Frame, End) {
	if w.convention.TablesRequired && frame.Module != nil {
		// x64 code keeps no chain of frame pointers.
		if w.isThreadThunk(frame.site, frame.SP) {
			return w.threadStarter(frame)
		}
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.byFramePointer(frame)
	switch fp, known := frame.State.Registers.Get(w.arch.FP); {
	case end == "":
		w.skipCopiedReturn(frame, &caller)
	case !frame.PC.IsReturn():
	case !known && w.isThreadThunk(frame.site, frame.SP), fp >= frame.SP && w.startsThread(frame, fp+uint64(w.arch.PointerSize)):
		end = Complete
	}
	return caller, end
}

// skipCopiedReturn corrects a step by the frame pointer. To align the stack on x86, GCC
// makes its frame record below a copy of the return address, not below the original.
func (w *Walker) skipCopiedReturn(frame, caller *Frame) {
	const alignment = 16
	for slot := caller.SP; slot < caller.SP+alignment && w.convention.PushesArguments() && caller.Module != frame.Module; slot += 4 {
		if stored, _ := w.snapshot.Pointer(slot); stored == caller.PC.Address() {
			frame.State.ReturnSlot, frame.State.CFA, caller.SP = slot, slot+4, slot+4
			caller.State.Registers.Put(w.arch.SP, caller.SP)
			return
		}
	}
}

// callsImport reports whether a site's call goes to another module.
func callsImport(at *site) bool {
	return at.module != nil && slices.ContainsFunc(at.calls, func(call cpu.Call) bool {
		_, imported := at.module.Image().Import(call.Target.Address)
		return imported && call.Kind != cpu.Indirect
	})
}

// isStartUp reports whether a frame is one of the system's that start a thread, with nothing above it to recover.
func (w *Walker) isStartUp(frame *Frame) bool {
	return frame.PC.IsReturn() && systemLibrary(frame.site) != "" && w.isOutermost(frame.SP)
}

// isThreadThunk reports whether a frame must be that of kernel32's call to a thread's own function.
func (w *Walker) isThreadThunk(at *site, sp uint64) bool {
	return at.pc.IsReturn() && systemLibrary(at) == "kernel32.dll" && w.isOutermost(sp)
}

// startsThread reports whether a frame is the first of its thread, to which the kernel gives the return address 0.
func (w *Walker) startsThread(frame *Frame, returnSlot uint64) bool {
	stored, readable := w.snapshot.Pointer(returnSlot)
	return readable && stored == 0 && systemLibrary(frame.site) != "" && w.isOutermost(frame.SP)
}

// threadStarter steps from x64's BaseThreadInitThunk, whose frame has one size in every version, to ntdll's root.
func (w *Walker) threadStarter(frame *Frame) (Frame, End) {
	const thunkFrame = 0x30
	r := w.arch.EntryRule()
	r.CFA.Offset = thunkFrame
	stored, _ := w.snapshot.Pointer(frame.SP + thunkFrame - 8)
	if systemLibrary(w.returnSite(stored)) != "ntdll.dll" {
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.apply(frame, &r, Prologue)
	caller.State.Registers.Keep(1<<w.arch.SP | 1<<w.arch.PC)
	caller.site.root = true
	return caller, end
}

// isOutermost reports whether a frame is near the top of its stack, with no frame of the program's above it.
func (w *Walker) isOutermost(sp uint64) bool {
	const startUp = 16 << 10
	top := w.stackTop(sp)
	if top-sp > startUp {
		return false
	}
	for slot, at := range w.returnAddresses(sp, top) {
		if systemLibrary(at) != "" {
			continue
		}
		// Only a frame of fixed size can be shown to be stale.
		size, sized := w.frameSize(at)
		if stored, _ := w.snapshot.Pointer(slot + size); !sized || w.isReturnSite(w.returnSite(stored)) {
			return false
		}
	}
	return true
}
