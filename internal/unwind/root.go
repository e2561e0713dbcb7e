package unwind

import (
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/system"
)

// describeContextStart makes a root of a return address that follows no call, if it is the one that makecontext gives a coroutine.
func (w *Walker) describeContextStart(at *Point) {
	image, place := at.Module.Image(), at.PC.Less(at.Module.Bias).Place()
	first, _ := w.Arch.Decode(image.Bytes(place.Address), place)
	second, _ := w.Arch.Decode(image.Bytes(first.End()), place.At(first.End()))
	start, _, bounded := image.Extent(place.Address)
	if w.Arch.Linux.StartsContext(first, second, !bounded || place.Address == start) {
		*at = Point{PC: at.PC.Place().Exact(), Module: at.Module, Code: true, Root: true}
	}
}

// describeContextCaller is for a C library in which makecontext's own routine calls the coroutine, as its first instruction.
func (w *Walker) describeContextCaller(at *Point) {
	call := w.Snapshot.InstructionAt(at.PC.Place().At(at.Start + at.Module.Bias))
	at.Root = at.Root || w.Arch.Linux.StartsContext(call, w.Snapshot.InstructionAt(at.PC.Place()), true)
}

// describeThreadStart makes a root of the instructions in clone that a new thread runs first.
func (w *Walker) describeThreadStart(at *Point, image *module.Image) {
	if w.Snapshot.System == system.Windows {
		return
	}
	starts, parentToo := image.Code().StartsThread(at.PC.Less(at.Module.Bias).Place())
	if starts && parentToo {
		at.inNewThread = &Point{PC: at.PC, Module: at.Module, Code: true, Root: true}
	} else if starts {
		at.Root = true
	}
}

// ReturnsToZero reports whether the slot of a frame's return address holds zero.
func (w *Walker) ReturnsToZero(frame *Frame) bool {
	stored, ok := w.Snapshot.Pointer(frame.State.ReturnSlot)
	return ok && stored == 0
}

// startsProcess reports whether a frame has no return address because the
// program's entry cleared the link register and jumped to it, as uClibc's does.
func (w *Walker) startsProcess(frame *Frame) bool {
	if w.Arch.CallPushes() || !w.ReturnsToZero(frame) {
		return false
	}
	// Stripped code gives the bounds of neither function.
	const entrySize, startUpSize = 128, 4096
	for _, m := range w.Snapshot.Modules {
		if !m.Main {
			continue
		}
		entry := w.Arch.PlaceOf(m.Image().Entry)
		// Any later jump is another function's, and may lead near the program's own code.
		branches := m.Image().Code().Branches(entry, entry.Address+entrySize)
		if len(branches) > 0 && branches[0].Jump && frame.PC.Address()-w.Graph.TargetOf(m, branches[0]).Address < startUpSize {
			return true
		}
	}
	return false
}
