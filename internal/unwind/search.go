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
	reach, word := int64(searchReach32), int64(w.Arch.PointerSize)
	if !w.Convention.PushesArguments() {
		reach = searchReach64
	}
	reach = min(reach, int64(w.StackTop(frame.SP)-frame.SP))
	// On x86 the arguments of the call in progress are most often all that has been pushed, or nothing is.
	expected := w.Convention.PushesArguments() || !frame.PC.IsReturn()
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
	r := frame.Point.Rule
	r.CFA.Offset += extra
	stored, _ := w.Snapshot.Pointer(frame.SP + uint64(r.CFA.Offset) - uint64(w.Arch.PointerSize))
	at := w.ReturnPoint(stored)
	strength := w.LinkOf(at, frame.Point)
	// On x64 a frame's size is a multiple of 16, and at most eight registers are pushed.
	pushes := w.Convention.TablesRequired && extra <= 64 && r.CFA.Offset%16 == 0
	expected = expected || pushes && w.isThreadThunk(at, frame.SP+uint64(r.CFA.Offset))
	if strength == Broken || strength != Certain && !expected && !isLikelyCaller(at, frame, pushes) {
		return Frame{}, false
	}
	method := frame.Point.Method
	if strength != Certain && !expected && !pushes {
		method = Scan
	}
	caller, end := w.Apply(frame, &r, method)
	return caller, end == "" && (strength == Certain && expected || w.leadsOn(caller))
}

// isLikelyCaller judges a word that lies in an unexpected place, and whose call proves nothing.
func isLikelyCaller(at *Point, frame *Frame, pushes bool) bool {
	start := functionStart(at)
	switch {
	case start == 0:
		return at.Checkable
	case at.Root || systemLibrary(at) == "kernel32.dll":
		// Every stale address would reach the thread's start this way, and no further step could refute it.
		return false
	case at == frame.Point && (frame.FoundBy == FramePointer || frame.FoundBy == Recovered):
		// A callee that aligns the stack makes a copy of its return address.
		return false
	case start == functionStart(frame.Point):
		// The stack probe of an alloca leaves its own return address behind.
		return pushes || at == frame.Point || frame.Module.Image().Arch.PushesArguments()
	}
	return true
}

// functionStart returns the process's address of the function that a point is in, or zero.
func functionStart(at *Point) uint64 {
	if at.Module != nil {
		if start, _, ok := at.Module.Image().Extent(at.PC.Lookup() - at.Module.Bias); ok {
			return start + at.Module.Bias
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
		if frame.Point.Method == "" {
			break
		}
		caller, end := w.CallerOf(&frame)
		if end != "" {
			return end == Complete || end == Unreadable || end == NoUnwindInfo && !frame.Point.Rule.Search
		}
		frame = caller
	}
	return true
}
