package waits

import (
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// windowsCalls has the system calls that block, without their Nt or Zw, and what each waits for where it says.
var windowsCalls = map[string]string{
	"DelayExecution": report.WaitSleep,
	"ReadFile":       report.WaitIO, "WriteFile": report.WaitIO, "DeviceIoControlFile": report.WaitIO, "FsControlFile": report.WaitIO,
	"RemoveIoCompletion": report.WaitIO, "RemoveIoCompletionEx": report.WaitIO,
	"WaitForSingleObject": "", "WaitForMultipleObjects": "", "SignalAndWaitForSingleObject": "", "WaitForAlertByThreadId": "",
	"WaitForKeyedEvent": "", "WaitForWorkViaWorkerFactory": "", "AlpcSendWaitReceivePort": "", "ReplyWaitReceivePort": "",
	"UserGetMessage": "", "UserWaitMessage": "", "UserMsgWaitForMultipleObjectsEx": "",
}

// readWindowsWait goes by the names that ntdll.dll exports, since the numbers of system calls change with each release.
func (f *finder) readWindowsWait(t *Thread, stack *unwind.Stack) {
	if len(stack.Frames) == 0 || stack.Frames[0].Module == nil {
		return
	}
	for _, name := range stack.Frames[0].Names() {
		name, _, _ = strings.Cut(strings.TrimLeft(name, "_"), "@")
		if kind, blocks := windowsCalls[strings.TrimPrefix(strings.TrimPrefix(name, "Nt"), "Zw")]; blocks {
			t.State, t.Kind, t.Timed = report.StateWaiting, kind, kind == report.WaitSleep
		}
	}
	if t.State == "" {
		// Any other function of these two may be a system call too.
		if library := strings.ToLower(names.Base(stack.Frames[0].Module.Path)); library != "ntdll.dll" && library != "win32u.dll" {
			t.State = report.StateRunning
		}
		return
	}
	if at := f.siteOf(stack); at.isLibc {
		if t.Kind, t.Timed = at.kind, false; at.kind == report.WaitMutex {
			f.findSection(t, stack, at.frame)
		}
	}
}

// findSection finds the critical section that a thread is entering, given the frame of the function that it called.
// Those that it holds may be in its registers too, but it cannot be waiting for one of them.
func (f *finder) findSection(t *Thread, stack *unwind.Stack, entry int) {
	isAwaited := func(address uint64) bool {
		owner := f.ownerOfSection(address).id
		return owner != 0 && owner != stack.Thread.ID
	}
	address := f.firstArgument(stack, entry)
	if !isAwaited(address) {
		address = soleInRegisters(stack.Frames[:entry+1], isAwaited)
	}
	if address != 0 {
		t.Address, t.claim = report.Address(address), f.ownerOfSection(address)
	}
}

// ownerOfSection reads an RTL_CRITICAL_SECTION, if it is held and a thread waits for it. See <winnt.h>.
func (f *finder) ownerOfSection(address uint64) claim {
	size := uint64(f.Arch.PointerSize)
	debugInfo, ok := f.Pointer(address)
	lock, depth := int32(f.word(address+size)), int32(f.word(address+size+4))
	owner, _ := f.Pointer(address + size + 8)
	// Windows XP and Wine count up from -1. Later versions count down in fours, and clear the lowest bit.
	hasWaiters := lock >= depth && lock-depth < maxID || lock&1 == 0 && lock < -4 && lock > -4*maxID
	if !ok || address%size != 0 || depth <= 0 || depth > maxID || !hasWaiters || owner%4 != 0 || owner > 16*maxID {
		return claim{}
	}
	// Its debugging record, if it has one, points back at it.
	if back, held := f.Pointer(debugInfo + size); held && back != address && back != 0 {
		return claim{}
	}
	return claim{id: int(owner), at: address + size + 8, value: uint32(owner)}
}
