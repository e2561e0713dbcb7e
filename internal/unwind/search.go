package unwind

import "github.com/backtrail/backtrail/internal/cpu"

// How far above a frame's least size its return address is looked for. On x86 the
// difference is pushed arguments; on x64 it is alloca, or a prologue in progress.
const (
	searchReach32 = 1 << 10
	searchReach64 = 64 << 10
	// lookAhead is how many further steps must hold.
	lookAhead = 2
)

// bySearch steps by a rule that gives only the least size of a frame.
func (w *Walker) bySearch(frame *Frame) (Frame, End) {
	reach, word := int64(searchReach32), int64(w.arch.PointerSize)
	if w.arch != cpu.I386 {
		reach = searchReach64
	}
	reach = min(reach, int64(w.stackTop(frame.SP)-frame.SP))
	// Most often the arguments of the call in progress are all that has been pushed, or nothing is.
	if caller, ok := w.trySize(frame, int64(frame.State.pushed), true); ok {
		return caller, ""
	}
	for extra := int64(0); extra < reach; extra += word {
		if caller, ok := w.trySize(frame, extra, extra == 0); ok {
			return caller, ""
		}
	}
	*frame.State = State{Registers: frame.State.Registers}
	return Frame{}, NoUnwindInfo
}

// trySize steps from a frame as if it were some bytes larger than its rule says.
func (w *Walker) trySize(frame *Frame, extra int64, expected bool) (Frame, bool) {
	r := frame.site.rule
	r.CFA.Offset += extra
	stored, _ := w.snapshot.Pointer(frame.SP + uint64(r.CFA.Offset) - uint64(w.arch.PointerSize))
	at := w.returnSite(stored)
	strength := w.linkOf(at, frame.site)
	// In an unexpected place it must be in a known function. A callee that aligns the stack copies the frame's own pc.
	if strength == broken || !expected && strength != certain && (at == frame.site || !at.checkable && w.functionOf(at) == nil) {
		return Frame{}, false
	}
	method := frame.site.method
	// On x64 a frame's size is a multiple of 16, and at most eight registers are pushed.
	if pushes := w.arch == cpu.AMD64 && extra <= 64 && r.CFA.Offset%16 == 0; !expected && !pushes && strength != certain {
		method = Scan
	}
	caller, end := w.apply(frame, &r, method)
	return caller, end == "" && (strength == certain && expected || w.leadsOn(caller))
}

// leadsOn reports whether a few more steps from a frame go well, or reach code that nothing describes.
func (w *Walker) leadsOn(frame Frame) bool {
	if w.lookingAhead {
		return true
	}
	w.lookingAhead = true
	defer func() { w.lookingAhead = false }()
	frame.State = new(*frame.State)
	for range lookAhead {
		if frame.site.method == "" {
			break
		}
		caller, end := w.callerOf(&frame)
		if end != "" {
			return end == Complete || end == Unreadable || end == NoUnwindInfo && !frame.site.rule.Search
		}
		frame = caller
	}
	return true
}
