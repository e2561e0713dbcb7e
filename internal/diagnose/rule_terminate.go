package diagnose

import (
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

var (
	uncaught            = Reason{report.KindUncaughtException, "it threw an exception[ of type {name}] that nothing caught"}
	pureCall            = Reason{report.KindAbort, "it called a pure virtual function"}
	calledTerminate     = Reason{report.KindAbort, "it called std::terminate"}
	terminatedInHandler = Reason{report.KindAbort, "it called std::terminate while it handled an exception[ of type {name}]"}
)

// termination finds the ways in which the C++ runtime ends a program.
func termination(e *evidence) *Finding {
	switch {
	case e.fault.Exception == exceptionMSVC:
		return &Finding{Reason: uncaught, Name: e.msvcType(e.parameter(2))}
	case e.fault.Exception == exceptionGCC:
		// libgcc passes its _Unwind_Exception to RaiseException on x64.
		return &Finding{Reason: uncaught, Name: e.itaniumType(e.parameter(0) - e.snapshot.Convention().Exception.Unwind)}
	case !e.aborted():
		return nil
	case e.isInside("__cxa_pure_virtual", "_purecall", "purecall"):
		return pureCall.found()
	case e.fault.Exception != 0 && e.isInside("terminate", "__std_terminate", "__scrt_unhandled_exception_filter"):
		if throwInfo, ok := e.dispatchedThrowInfo(); ok {
			return &Finding{Reason: uncaught, Name: e.msvcType(throwInfo)}
		}
		return calledTerminate.found()
	}
	return e.itaniumTermination()
}

func (e *evidence) itaniumTermination() *Finding {
	terminated := e.isInside("std::terminate", "__cxxabiv1::__terminate", "__gnu_cxx::__verbose_terminate_handler")
	byProgram := terminated && e.terminatesItself()
	for header := range e.exceptionsBeingHandled {
		switch {
		case byProgram:
			return &Finding{Reason: terminatedInHandler, Name: e.itaniumType(header)}
		case terminated || e.isRunning(e.word(header, terminateHandlerField)):
			return &Finding{Reason: uncaught, Name: e.itaniumType(header)}
		}
	}
	switch {
	case !terminated:
		return nil
	case !byProgram && e.isInside("__cxa_throw", "__cxa_call_terminate", "__clang_call_terminate", "std::rethrow_exception"):
		return uncaught.found()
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
