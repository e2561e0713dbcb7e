package minidump

import (
	"slices"

	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// pauses are the exception codes that stand for a dump of a process that has not crashed.
var pauses = []uint32{
	0x0517a7ed, // Crashpad, when the program asks for a dump
	0x0cca11ed, // Crashpad, when another process does
	0xcfffffff, // Windows Error Reporting, for a hang
	0x80000007, // a debugger that could not break in, or attached without doing so
	0x40010005, // Ctrl-C under a debugger
	0x40010008, // Ctrl-Break
	0x40010006, // OutputDebugStringA
	0x4001000a, // OutputDebugStringW
	0x406d1388, // a thread that tells a debugger its name
}

// windowsFault returns the dump's exception, unless that only stands for the wish to have a dump.
func (r *reader) windowsFault() *snapshot.Fault {
	e := r.exception()
	if e == nil || slices.Contains(pauses, e.Code) || r.isBreakpadRequest(e) {
		return nil
	}
	fault := snapshot.FaultFromException(r.Arch, int(e.Thread), e.Code, e.Parameters)
	fault.MayBePause = r.file.Stream(minidump.RuntimeInfo) == nil
	if a := r.file.Assertion; a != nil {
		fault.Check = &snapshot.FailedCheck{
			PureCall: a.Type == minidump.PureVirtualCall, InvalidParameter: a.Type == minidump.InvalidParameter,
			Condition: a.Expression, Function: a.Function,
		}
	}
	return fault
}

// isBreakpadRequest recognizes the record that Breakpad's WriteMinidump makes up. When
// Windows raises that code, it marks the exception itself as one that cannot be continued.
func (r *reader) isBreakpadRequest(e *minidump.Exception) bool {
	const noncontinuableException, noncontinuable = 0xc0000025, 1
	return e.Code == noncontinuableException && e.Flags&noncontinuable == 0 && len(e.Parameters) == 0 && r.file.Assertion == nil
}
