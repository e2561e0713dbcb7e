package unwind

import (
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
	code := image.Bytes(pc.Address())
	switch table, listed := tableRule(image, pc); {
	case !pc.IsReturn() && len(code) > 0 && w.arch == cpu.I386 && code[0]&^1 == 0xc2:
		// x86 tables do not describe epilogues, and at a ret the frame pointer is already the caller's.
		at.rule, at.method = w.entryRule(), Prologue
	case listed && table.Search && at.method != "" && (!pc.IsReturn() || at.rule.CFA.Register != w.arch.SP || at.rule.CFA.Offset >= table.CFA.Offset):
		// The instructions have said how much was pushed beyond what the table knows.
		at.method = CFI
	case listed && table.Search:
		at.rule, at.method = table, CFI
	case listed && !pc.IsReturn() && w.arch == cpu.AMD64 && len(table.Saved) == 1 && table.CFA.Offset == 8:
		// Some versions of memcpy and memset push registers that their tables do not mention.
		if r, ok := image.RuleFromCode(pc, false); ok && r.CFA.Offset > 8 {
			at.rule, at.method = r, Prologue
		}
	case at.method == "" && !pc.IsReturn() && w.arch == cpu.AMD64 && image.PE != nil:
		// What the tables leave out is a leaf, though some in assembly push a little.
		at.rule, at.method = w.entryRule(), Prologue
		at.rule.Search = true
	}
}

// pastWindowsCode steps from code that nothing describes, such as a missing system DLL.
func (w *Walker) pastWindowsCode(frame *Frame) (Frame, End) {
	if w.arch == cpu.AMD64 && frame.Module != nil {
		// x64 code keeps no chain of frame pointers.
		if frame.PC.IsReturn() && systemLibrary(frame.site) == "kernel32.dll" && w.isOutermost(frame) {
			return w.threadStarter(frame)
		}
		return Frame{}, NoUnwindInfo
	}
	caller, end := w.byFramePointer(frame)
	if fp := frame.State.Registers.Value(w.arch.FP); end != "" && frame.PC.IsReturn() && fp >= frame.SP && w.startsThread(frame, fp+uint64(w.arch.PointerSize)) {
		end = Complete
	}
	return caller, end
}

// startsThread reports whether a frame is the first of its thread, to which the kernel gives the return address 0.
func (w *Walker) startsThread(frame *Frame, returnSlot uint64) bool {
	stored, readable := w.snapshot.Pointer(returnSlot)
	return readable && stored == 0 && systemLibrary(frame.site) != "" && w.isOutermost(frame)
}

// threadStarter steps from x64's BaseThreadInitThunk, whose frame has one size in every version, to ntdll's root.
func (w *Walker) threadStarter(frame *Frame) (Frame, End) {
	const thunkFrame = 0x30
	r := w.entryRule()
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
func (w *Walker) isOutermost(frame *Frame) bool {
	const startUp = 16 << 10
	top := w.stackTop(frame.SP)
	if top-frame.SP > startUp {
		return false
	}
	for slot, at := range w.returnAddresses(frame.SP, top) {
		if size, sized := w.frameSize(at); sized && systemLibrary(at) == "" {
			if stored, _ := w.snapshot.Pointer(slot + size); w.isReturnSite(w.returnSite(stored)) {
				return false
			}
		}
	}
	return true
}
