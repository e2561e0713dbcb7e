package unwind

import (
	"strings"

	"github.com/backtrail/backtrail/internal/names"
)

// This file knows the frames that start a thread on Windows, even where the system's DLLs are missing.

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
