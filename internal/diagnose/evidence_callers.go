package diagnose

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/unwind"
)

// innermost returns the frames from the fault up to any signal handler's start,
// as far as a runtime's own can go.
func (e *evidence) innermost() []unwind.Frame {
	frames := e.frames[:min(runtimeDepth, len(e.frames))]
	if i := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Trampoline }); i > 0 {
		return frames[:i]
	}
	return frames
}

// isInside reports whether one of the innermost frames is in, or is calling, one of some functions.
func (e *evidence) isInside(functions ...string) bool { return hasAny(e.functions(), functions...) }

// isRaising reports whether the thread is in a function that sends a signal.
func (e *evidence) isRaising() bool {
	// glibc's raise is the fourth frame at most.
	frames := e.innermost()
	return slices.ContainsFunc(functionsOf(frames[:min(4, len(frames))]), func(name string) bool {
		return hasAny([]string{strings.TrimLeft(name, "_")},
			"raise", "gsignal", "abort", "kill", "tgkill", "pthread_kill", "pthread_kill_implementation", "sigqueue", "runtime.raise")
	})
}

// callerOf returns the frame that called a function, if that is among the innermost, or nil.
func (e *evidence) callerOf(function string) *unwind.Frame {
	frames := e.innermost()
	for i := len(frames) - 1; i > 0; i-- {
		if slices.Contains(frames[i-1].Names(), function) && frames[i].Module != nil {
			return &frames[i]
		}
	}
	return nil
}

// frameNamed returns the outermost of the innermost frames that has a name with some start, and that name; or -1.
func (e *evidence) frameNamed(start string) (int, string) {
	starts := func(name string) bool { return strings.HasPrefix(name, start) }
	if !slices.ContainsFunc(e.functions(), starts) {
		return -1, ""
	}
	for i, frame := range slices.Backward(e.innermost()) {
		names := frame.Names()
		if at := slices.IndexFunc(names, starts); at >= 0 {
			return i, names[at]
		}
	}
	return -1, ""
}

// boundsOf returns the stretch of the stack that a frame has, which is empty if that is not known.
func (e *evidence) boundsOf(index int) (low, high uint64) {
	if index >= len(e.frames) || e.frames[index].State == nil || e.frames[index].State.CFA < e.frames[index].SP {
		return 0, 0
	}
	return e.frames[index].SP, e.frames[index].State.CFA
}

// hasNames reports whether the function that the thread is in, or its caller, has a name.
func (e *evidence) hasNames() bool {
	return len(e.frames[0].Names()) > 0 || len(e.frames) > 1 && len(e.frames[1].Names()) > 0
}

func functionsOf(frames []unwind.Frame) (functions []string) {
	for i := range frames {
		functions = append(append(functions, frames[i].Names()...), frames[i].ImportCalled())
	}
	return functions
}

func hasAny(names []string, wanted ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(wanted, name) })
}

func startsWithAny(text string, starts ...string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) })
}
