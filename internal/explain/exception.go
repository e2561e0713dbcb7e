package explain

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/arm"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/symbol"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/internal/unwind"
)

// exceptionLayout is the Itanium C++ ABI's __cxa_exception: the type, a
// destructor, two handlers, a link and a count of handlers, then at unwind an
// _Unwind_Exception, and at object the thrown object.
type exceptionLayout struct{ unwind, object uint64 }

func exceptionLayoutOf(s *snapshot.Snapshot) exceptionLayout {
	switch s.Arch {
	case x86.I386:
		return exceptionLayout{48, 80}
	case arm.Arch:
		return exceptionLayout{32, 120}
	}
	if s.System == system.Windows {
		return exceptionLayout{80, 144}
	}
	return exceptionLayout{80, 112}
}

// termination explains an abort by std::terminate.
func (c *crash) termination() (Cause, bool) {
	terminated := c.isInside("std::terminate", "__cxxabiv1::__terminate", "__gnu_cxx::__verbose_terminate_handler")
	if c.isInside("__cxa_pure_virtual") {
		return pureCall, true
	}
	for header := range c.exceptionsBeingHandled {
		switch {
		case terminated && c.terminatesItself():
			return Cause{Kind: Abort, Summary: "it called std::terminate while it handled an exception" + c.describeType(header)}, true
		case terminated || c.isRunning(c.field(header, 3)):
			return uncaught(c.describeType(header)), true
		}
	}
	switch {
	case !terminated:
		return Cause{}, false
	case !c.terminatesItself() && c.isInside("__cxa_throw", "__cxa_call_terminate", "__clang_call_terminate", "std::rethrow_exception"):
		return uncaught(""), true
	}
	return Cause{Kind: Abort, Summary: "it called std::terminate"}, true
}

var pureCall = Cause{Kind: Abort, Summary: "it called a pure virtual function"}

// terminatesItself reports whether the program called std::terminate, as the destructor of a
// joinable thread does, and not the runtime for an exception that found no handler.
func (c *crash) terminatesItself() bool {
	caller := c.callerOf("std::terminate")
	if caller == nil {
		return false
	}
	name := caller.Function()
	isRuntime := func(start string) bool { return strings.HasPrefix(name, start) }
	return name != "" && !slices.ContainsFunc([]string{"__", "std::rethrow_exception", "std::unexpected", "execute_native_thread_routine"}, isRuntime)
}

func (c *crash) field(structure uint64, index int) uint64 {
	value, _ := c.snapshot.Pointer(structure + uint64(index*c.snapshot.Arch.PointerSize))
	return value
}

// isRunning reports whether one of the innermost frames is in the function at an address.
func (c *crash) isRunning(function uint64) bool {
	return slices.ContainsFunc(c.innermost(), func(f unwind.Frame) bool {
		if f.Module == nil {
			return false
		}
		image := f.Module.Image()
		holds := func(address uint64) bool {
			start, _, ok := image.Extent(address)
			return ok && start+f.Module.Bias == function&^1
		}
		// The frame may be in a part that the compiler set aside as cold.
		start, end, _ := image.Extent(f.Offset())
		return holds(start) || c.snapshot.ModuleAt(function) == f.Module && slices.ContainsFunc(image.Code().JumpsInto(start, end), holds)
	})
}

// exceptionsBeingHandled yields the headers of the caught exceptions that the
// innermost frames point to. The thread's own list of them is in thread-local
// storage, which dumps do not locate.
func (c *crash) exceptionsBeingHandled(yield func(header uint64) bool) {
	const mostSearched = 64 << 10
	frames, layout := c.innermost(), exceptionLayoutOf(c.snapshot)
	offer := func(pointer uint64) bool {
		for _, header := range []uint64{pointer - layout.unwind, pointer, pointer - layout.object} {
			if c.exceptionClass(header) != "" && int32(c.field(header, 5)) > 0 && !yield(header) {
				return false
			}
		}
		return true
	}
	for _, frame := range frames {
		for register := range cpu.Register(cpu.MaxRegisters) {
			if frame.State != nil && !offer(frame.State.Registers.Value(register)) {
				return
			}
		}
	}
	start := frames[0].SP
	for at := start; at < frames[len(frames)-1].SP && at-start < mostSearched; at += uint64(c.snapshot.Arch.PointerSize) {
		if !offer(c.field(at, 0)) {
			return
		}
	}
}

// exceptionClass returns the eight bytes that mark a C++ exception, or nothing.
func (c *crash) exceptionClass(header uint64) string {
	class := slices.Clone(snapshot.Read(c.snapshot.Memory, header+exceptionLayoutOf(c.snapshot).unwind, 8))
	if !c.snapshot.Arch.Exception.ClassIsText {
		slices.Reverse(class)
	}
	if len(class) == 8 && (string(class[:7]) == "GNUCC++" || string(class[:7]) == "CLNGC++") {
		return string(class)
	}
	return ""
}

func (c *crash) describeType(header uint64) string {
	// What std::rethrow_exception throws only points at the first exception's object.
	if class := c.exceptionClass(header); class[7] == 1 {
		header = c.field(header, 0) - exceptionLayoutOf(c.snapshot).object
	}
	mangled, whole := c.snapshot.CString(c.field(c.field(header, 0), 1), maxAbortMessage)
	name, ok := strings.CutPrefix(symbol.Demangle("_ZTI"+strings.TrimPrefix(mangled, "*")), "typeinfo for ")
	if !whole || !ok {
		return ""
	}
	return " of type " + name
}
