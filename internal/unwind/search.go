package unwind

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
	if !w.convention.PushesArguments() {
		reach = searchReach64
	}
	reach = min(reach, int64(w.stackTop(frame.SP)-frame.SP))
	// On x86 the arguments of the call in progress are most often all that has been pushed, or nothing is.
	expected := w.convention.PushesArguments() || !frame.PC.IsReturn()
	if pushed := int64(frame.State.pushed); pushed != 0 {
		if caller, ok := w.trySize(frame, pushed, expected); ok {
			return caller, ""
		}
	}
	for extra := int64(0); extra < reach; extra += word {
		if caller, ok := w.trySize(frame, extra, expected && extra == 0); ok {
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
	// On x64 a frame's size is a multiple of 16, and at most eight registers are pushed.
	pushes := w.convention.TablesRequired && extra <= 64 && r.CFA.Offset%16 == 0
	expected = expected || pushes && w.isThreadThunk(at, frame.SP+uint64(r.CFA.Offset))
	if strength == broken || strength != certain && !expected && !isLikelyCaller(at, frame, pushes) {
		return Frame{}, false
	}
	method := frame.site.method
	if strength != certain && !expected && !pushes {
		method = Scan
	}
	caller, end := w.apply(frame, &r, method)
	return caller, end == "" && (strength == certain && expected || w.leadsOn(caller))
}

// isLikelyCaller judges a word that lies in an unexpected place, and whose call proves nothing.
func isLikelyCaller(at *site, frame *Frame, pushes bool) bool {
	start := functionStart(at)
	switch {
	case start == 0:
		return at.checkable
	case at.root || systemLibrary(at) == "kernel32.dll":
		// Every stale address would reach the thread's start this way, and no further step could refute it.
		return false
	case at == frame.site && (frame.FoundBy == FramePointer || frame.FoundBy == Recovered):
		// A callee that aligns the stack makes a copy of its return address.
		return false
	case start == functionStart(frame.site):
		// The stack probe of an alloca leaves its own return address behind.
		return pushes || at == frame.site || frame.Module.Image().Arch.PushesArguments()
	}
	return true
}

// functionStart returns the process's address of the function that a site is in, or zero.
func functionStart(at *site) uint64 {
	if at.module != nil {
		if start, _, ok := at.module.Image().Extent(at.pc.Lookup() - at.module.Bias); ok {
			return start + at.module.Bias
		}
	}
	return 0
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
