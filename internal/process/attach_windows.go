package process

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/locate"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// breakInPatience is how long to wait for the thread that Windows starts in a
// process to greet its debugger. A deadlocked loader holds it up for ever.
const breakInPatience = 2 * time.Second

func attach(ctx context.Context, pid int, finder *locate.Finder) (*snapshot.Snapshot, error) {
	if err := errors.Join(checkHost(), ctx.Err()); err != nil {
		return nil, err
	}
	enableDebugPrivilege()
	p, err := live.OpenProcess(uint32(pid), 0)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, noSuchProcess(pid)
	}
	var c *live.Capture
	if err == nil {
		// The snapshot reads through the handle for as long as it lives.
		runtime.AddCleanup(p, func(handle windows.Handle) { _ = windows.CloseHandle(handle) }, p.Handle)
		c = p.Capture()
		err = asDebugger(func() error { return sample(c, p, func() {}) })
	}
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		err = errors.New("access is denied; close any debugger that is attached to it, or try again as an administrator")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read process %d: %w", pid, err)
	}
	nameThreads(c, nil)
	c.Live = liveOf(c, p)
	addShares(c.Snapshot, measureShares(listThreads(p.ID), cpuTime))
	c.Finish(finder)
	return c.Snapshot, nil
}

// enableDebugPrivilege lets an administrator, who has it but turned off, open services and other users' processes.
func enableDebugPrivilege() {
	var token windows.Token
	if windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_ADJUST_PRIVILEGES, &token) != nil {
		return
	}
	defer token.Close()
	privileges := windows.Tokenprivileges{PrivilegeCount: 1}
	privileges.Privileges[0].Attributes = windows.SE_PRIVILEGE_ENABLED
	if windows.LookupPrivilegeValue(nil, windows.StringToUTF16Ptr("SeDebugPrivilege"), &privileges.Privileges[0].Luid) == nil {
		_ = windows.AdjustTokenPrivileges(token, false, &privileges, 0, nil, nil)
	}
}

// sample copies registers and stacks, and calls meanwhile, while the first debugging event holds
// the process. Threads that we suspended ourselves would stay so if we were killed.
func sample(c *live.Capture, p *live.Process, meanwhile func()) error {
	pid := p.ID
	tids := listThreads(pid)
	if err := outcome(debugActiveProcess.Call(uintptr(pid))); err != nil {
		return err
	}
	spareDebuggees()
	defer detach(pid)
	e := nextEvent(breakInPatience)
	if e == nil {
		return errors.New("it does not answer the debugging API")
	}
	err := addThreads(c, p, tids)
	c.CopyStacks(c.Threads)
	meanwhile()
	for ; e != nil; e = nextEvent(breakInPatience) {
		if e.kind == exceptionEvent && !e.exception().isBreakpoint() {
			e.answer(notHandled)
			continue
		}
		if e.answer(handled); e.kind == exceptionEvent || e.kind == exitProcessEvent {
			break
		}
	}
	return err
}
