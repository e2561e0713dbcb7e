package unwind

import (
	"github.com/backtrail/backtrail/internal/module"
)

// describeContextStart makes a root of a return address that follows no call, if it is one that was planted.
func (w *Walker) describeContextStart(at *site) {
	image, place := at.module.Image(), at.pc.Less(at.module.Bias).Place()
	first, _ := w.arch.Decode(image.Bytes(place.Address), place)
	second, _ := w.arch.Decode(image.Bytes(first.End()), place.At(first.End()))
	start, _, bounded := image.Extent(place.Address)
	if w.arch.Linux.StartsContext(first, second, !bounded || place.Address == start) {
		*at = site{pc: at.pc.Place().Exact(), module: at.module, code: true, root: true}
	}
}

// describeThreadStart makes a root of the instructions in clone that a new thread runs first.
func (w *Walker) describeThreadStart(at *site, image *module.Image) {
	if w.snapshot.Windows {
		return
	}
	starts, parentToo := image.Code().StartsThread(at.pc.Less(at.module.Bias).Place())
	if starts && parentToo {
		at.inNewThread = &site{pc: at.pc, module: at.module, code: true, root: true}
	} else if starts {
		at.root = true
	}
}

func (w *Walker) returnsToZero(frame *Frame) bool {
	stored, ok := w.snapshot.Pointer(frame.State.ReturnSlot)
	return ok && stored == 0
}

// startsProcess reports whether a frame has no return address because the
// program's entry cleared the link register and jumped to it, as uClibc's does.
func (w *Walker) startsProcess(frame *Frame) bool {
	if w.arch.CallPushes() || !w.returnsToZero(frame) {
		return false
	}
	// Stripped code gives the bounds of neither function.
	const entrySize, startUpSize = 128, 4096
	for _, m := range w.snapshot.Modules {
		if !m.Main {
			continue
		}
		entry := w.arch.PlaceOf(m.Image().Entry)
		// Any later jump is another function's, and may lead near the program's own code.
		branches := m.Image().Code().Branches(entry, entry.Address+entrySize)
		if len(branches) > 0 && branches[0].Jump && frame.PC.Address()-w.targetOf(m, branches[0]).address < startUpSize {
			return true
		}
	}
	return false
}

// mayStartCoroutine reports whether a frame with nothing above it can be the
// first on a stack that the program set up for itself. Neither that nor damage can be proved.
func (w *Walker) mayStartCoroutine(frame *Frame) bool {
	f := w.functionOf(frame.site)
	if f == nil || frame.Damage == nil || frame.Damage.Body != nil || !w.returnsToZero(frame) {
		return false
	}
	s, _ := f.module.Image().Symbols().At(f.Start)
	return s.Name != "main" && w.isReachedIndirectly(f)
}
