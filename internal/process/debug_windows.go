package process

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/mapped"
)

// The calls that x/sys lacks. None is looked up until it is used.
var (
	kernel32                  = windows.NewLazySystemDLL("kernel32.dll")
	waitForDebugEvent         = kernel32.NewProc("WaitForDebugEvent")
	continueDebugEvent        = kernel32.NewProc("ContinueDebugEvent")
	debugActiveProcess        = kernel32.NewProc("DebugActiveProcess")
	debugActiveProcessStop    = kernel32.NewProc("DebugActiveProcessStop")
	debugSetProcessKillOnExit = kernel32.NewProc("DebugSetProcessKillOnExit")
	suspendThread             = kernel32.NewProc("SuspendThread")
	getThreadContext          = kernel32.NewProc("GetThreadContext")
	setThreadContext          = kernel32.NewProc("SetThreadContext")
	wow64GetThreadContext     = kernel32.NewProc("Wow64GetThreadContext")
	wow64SetThreadContext     = kernel32.NewProc("Wow64SetThreadContext")
	flushInstructionCache     = kernel32.NewProc("FlushInstructionCache")
	queryThread               = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtQueryInformationThread")
	getThreadDescription      = windows.NewLazySystemDLL("kernelbase.dll").NewProc("GetThreadDescription")
)

// The kinds of DEBUG_EVENT.
const (
	exceptionEvent     = 1
	createProcessEvent = 3
	exitProcessEvent   = 5
	loadDLLEvent       = 6
)

// The answers to an event.
const (
	handled    = 0x00010002 // DBG_CONTINUE
	notHandled = 0x80010001 // DBG_EXCEPTION_NOT_HANDLED
)

// Exception codes.
const (
	breakpoint      = 0x80000003
	wow64Breakpoint = 0x4000001f
	invalidHandle   = 0xc0000008
	notClosable     = 0xc0000235
	fatalAppExit    = 0x40000015
	setThreadName   = 0x406d1388
)

// debugEvent is a DEBUG_EVENT. The methods read its union.
type debugEvent struct {
	kind, pid, tid uint32
	union          [20]uint64
}

// exception is an EXCEPTION_DEBUG_INFO.
type exception struct {
	code, _     uint32
	_, address  uint64
	count       uint32
	values      [15]uint64
	firstChance uint32
}

func (e *debugEvent) exception() *exception { return (*exception)(unsafe.Pointer(&e.union)) }
func (e *debugEvent) exitCode() uint32      { return uint32(e.union[0]) }
func (e *debugEvent) dllBase() uint64       { return e.union[1] }

func (x *exception) parameters() []uint64 { return x.values[:min(x.count, uint32(len(x.values)))] }
func (x *exception) isBreakpoint() bool   { return x.code == breakpoint || x.code == wow64Breakpoint }

// stepper is not used on Windows.
type stepper any //nolint:unused // Command has the field on every system.

func checkHost() error {
	if host := cpus.Named(runtime.GOARCH); host == nil || host.Tracing.WOW64 == nil {
		return errors.New("on Windows, only the amd64 build can watch running programs")
	}
	return nil
}

// outcome turns the results of a call that returns a BOOL into an error.
func outcome(ok, _ uintptr, err error) error {
	if uint32(ok) != 0 {
		return nil
	}
	return err
}

// asDebugger runs work on one thread, as the debugging API demands.
func asDebugger(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return mapped.Guard(work)
}

// spareDebuggees lets the processes that we debug run on if we are killed.
func spareDebuggees() { _, _, _ = debugSetProcessKillOnExit.Call(0) }

// nextEvent returns nil if none comes in time. The event's process stands still until it is answered.
func nextEvent(wait time.Duration) *debugEvent {
	e := new(debugEvent)
	if outcome(waitForDebugEvent.Call(uintptr(unsafe.Pointer(e)), uintptr(max(wait.Milliseconds(), 0)))) != nil {
		return nil
	}
	// The handle of the image's file is ours, and would keep the file from being replaced.
	if file := windows.Handle(e.union[0]); (e.kind == createProcessEvent || e.kind == loadDLLEvent) && file != 0 {
		_ = windows.CloseHandle(file)
	}
	return e
}

func (e *debugEvent) answer(verdict uintptr) {
	_, _, _ = continueDebugEvent.Call(uintptr(e.pid), uintptr(e.tid), verdict)
}

func detach(pid uint32) { _, _, _ = debugActiveProcessStop.Call(uintptr(pid)) }
