package unwind

import (
	"bytes"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
)

// contextStarts are the first instructions of the code that makecontext, and
// Boost.Context on x86-64, plant as a coroutine's return address.
var contextStarts = map[*cpu.Arch][]string{
	cpu.AMD64: {"\x48\x89\xdc", "\x48\x31\xff\xe8"},
	cpu.I386:  {"\x8d\x24\x9c"},
	cpu.ARM:   {"\x04\x00\xb0\xe1", "\x20\x00\x18\xbf", "\x20\x00\x40\xf0"},
	cpu.ARM64: {"\x1f\x20\x03\xd5\xe0\x03\x13\xaa", "\x5f\x24\x03\xd5\xe0\x03\x13\xaa"},
}

// describeContextStart makes a root of a return address that follows no call, if it is one that was planted.
func (w *Walker) describeContextStart(at *site) {
	image, address := at.module.Image(), at.pc.Address()-at.module.Bias
	if !slices.ContainsFunc(contextStarts[w.arch], func(code string) bool { return bytes.HasPrefix(image.Bytes(address), []byte(code)) }) {
		return
	}
	// These instructions are common enough on ARM, but not at the start of a function.
	if start, _, ok := image.Extent(address); w.arch.LR == cpu.None || !ok || address == start {
		*at = site{pc: cpu.Exact(at.pc.Address()), thumb: at.thumb, module: at.module, code: true, root: true}
	}
}

// describeThreadStart makes a root of the instructions in clone that a new thread runs first.
func (w *Walker) describeThreadStart(at *site, image *module.Image) {
	starts, parentToo := image.StartsThread(at.pc.Address()-at.module.Bias, at.thumb)
	if starts && parentToo {
		at.inNewThread = &site{pc: at.pc, thumb: at.thumb, module: at.module, code: true, root: true}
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
	if w.arch.LR == cpu.None || !w.returnsToZero(frame) {
		return false
	}
	// Stripped code gives the bounds of neither function.
	const entrySize, startUpSize = 128, 4096
	for _, m := range w.snapshot.Modules {
		if !m.Main {
			continue
		}
		entry, thumb := w.codeAddress(m.Image().Entry)
		// Any later jump is another function's, and may lead near the program's own code.
		branches := m.Image().Branches(entry, entry+entrySize, thumb)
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
