package diagnose

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/diagnose/lastwords"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// saying ends the wording of a reason that can quote the program.
const saying = `[: "{text}"]`

var (
	uncaught            = Reason{report.KindUncaughtException, "nothing caught {name}" + saying}
	escapedNoexcept     = Reason{report.KindUncaughtException, "{name} escaped {where}, which is noexcept" + saying}
	escapedWithin       = Reason{report.KindUncaughtException, "{name} escaped a destructor or a noexcept function[, in {where}]" + saying}
	escapedUnwinding    = Reason{report.KindUncaughtException, "{name} escaped a destructor or a noexcept function[, in {where}], while another exception was unwinding" + saying}
	nothingToRethrow    = Reason{report.KindAbort, "it ran `throw;` with no C++ exception to rethrow"}
	droppedThread       = Reason{report.KindAbort, "it {text} a std::thread that had not been joined or detached"}
	pureCall            = Reason{report.KindAbort, "it called a pure virtual function"}
	calledTerminate     = Reason{report.KindAbort, "it called std::terminate"}
	terminatedInHandler = Reason{report.KindAbort, "it called std::terminate while it handled {name}" + saying}
)

var (
	// throwers have left the stack before any handler or destructor runs.
	throwers      = []string{"__cxa_throw", "__cxa_rethrow", "std::rethrow_exception"}
	personalities = []string{"__gxx_personality_v0", "__gxx_personality_seh0"}
)

// about gives a reason the facts of an exception.
func (r Reason) about(thrown lastwords.Exception) *Finding {
	return &Finding{Reason: r, Name: cmp.Or(thrown.Type, "an exception"), Message: thrown.Message, Thrown: thrown.Object}
}

// termination finds the ways in which the C++ runtime ends a program.
func termination(e *evidence) *Finding {
	switch {
	case e.fault.Exception == exceptionMSVC:
		return uncaught.about(lastwords.ThrownByMSVC(e.snapshot, e.parameter(1), e.parameter(2)))
	case e.fault.Exception == exceptionGCC:
		// libgcc passes its _Unwind_Exception to RaiseException on x64.
		if header, ok := lastwords.HeaderAt(e.snapshot, e.parameter(0)); ok {
			return uncaught.about(header.Exception())
		}
		return uncaught.about(lastwords.Exception{})
	case !e.aborted():
		return nil
	case e.isInside("__cxa_pure_virtual", "_purecall", "purecall"):
		return pureCall.found()
	case e.fault.Exception != 0 && e.isInside("terminate", "__std_terminate", "__scrt_unhandled_exception_filter"):
		return e.msvcTermination()
	}
	return e.itaniumTermination()
}

func (e *evidence) msvcTermination() *Finding {
	thrown, ok := e.dispatchedByMSVC()
	switch {
	case !ok:
		return calledTerminate.found()
	case e.isInside("__std_terminate"):
		// Only the code that the compiler makes for noexcept calls that.
		return escapedWithin.about(thrown)
	}
	return uncaught.about(thrown)
}

func (e *evidence) itaniumTermination() *Finding {
	terminated := e.isInside("std::terminate", "__cxxabiv1::__terminate", "__gnu_cxx::__verbose_terminate_handler") || e.isInside(throwers...)
	byProgram := terminated && e.terminatesItself()
	header, found := e.lastCaught(e.heldWords)
	if terminated {
		// The thread's own list is surer: an exception that an exception_ptr keeps goes on looking caught after its handler.
		if listed, ok := e.lastCaught(e.threadLocalWords); ok {
			header, found = listed, true
		}
	}
	switch {
	case byProgram && e.dropsThread() != "":
		return &Finding{Reason: droppedThread, Text: e.dropsThread()}
	case found && byProgram:
		return terminatedInHandler.about(header.Exception())
	case found && (terminated || e.isRunning(header.TerminateHandler())):
		return e.whyUnhandled(header)
	case !terminated:
		return nil
	case !byProgram && e.isInside("__cxa_call_terminate", "__clang_call_terminate"):
		return escapedWithin.about(lastwords.Exception{})
	case !byProgram && e.isInside("__cxa_rethrow") && e.hasHeap():
		return nothingToRethrow.found()
	case !byProgram && e.isInside(throwers...):
		return uncaught.about(lastwords.Exception{})
	}
	return calledTerminate.found()
}

// terminatesItself reports whether the program called std::terminate, as the destructor of a
// joinable thread does, and not the runtime for an exception that found no handler.
func (e *evidence) terminatesItself() bool {
	caller := e.callerOf("std::terminate")
	return caller != nil && caller.Function() != "" &&
		!startsWithAny(caller.Function(), "__", "std::rethrow_exception", "std::unexpected", "execute_native_thread_routine")
}

// dropsThread says what was being done to a std::thread, if it was one of that class's functions that called std::terminate.
func (e *evidence) dropsThread() string {
	// libstdc++ calls it through a function that is always inlined.
	for _, call := range e.callerOf("std::terminate").Chain() {
		if name := names.Short(call.Function); name != "std::__terminate" {
			return map[string]string{"std::thread::~thread": "destroyed", "std::thread::operator=": "assigned over"}[name]
		}
	}
	return ""
}

// hasHeap reports whether an exception would be in the snapshot if there were one. Small dumps hold only stacks.
func (e *evidence) hasHeap() bool {
	return e.hasMap() && !slices.ContainsFunc(e.snapshot.Regions, func(r snapshot.Region) bool {
		return r.Writable && (r.Path == "" || r.Path == "[heap]") && len(e.snapshot.Memory.View(r.Start)) == 0
	})
}

// isRunning reports whether one of the innermost frames is in the function that a pointer leads to.
func (e *evidence) isRunning(function uint64) bool {
	entry := e.snapshot.Arch.PlaceOf(function).Address
	return slices.ContainsFunc(e.innermost(), func(f unwind.Frame) bool {
		if f.Module == nil || e.snapshot.ModuleAt(entry) != f.Module {
			return false
		}
		image := f.Module.Image()
		holds := func(address uint64) bool {
			start, _, ok := image.Extent(address)
			return ok && start+f.Module.Bias == entry
		}
		// The frame may be in a part that the compiler set aside as cold.
		start, end, _ := image.Extent(f.Offset())
		return holds(start) || slices.ContainsFunc(image.Code().JumpsInto(start, end), holds)
	})
}
