package live

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// breakInPatience is how long to wait for the thread that Windows starts in a
// process to greet its debugger. A deadlocked loader holds it up for ever.
const breakInPatience = 2 * time.Second

func attach(ctx context.Context, pid int, finder *module.Finder) (*snapshot.Snapshot, error) {
	if err := errors.Join(checkHost(), ctx.Err()); err != nil {
		return nil, err
	}
	p, err := openProcess(uint32(pid), 0)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, noSuchProcess(pid)
	}
	var c *capture
	if err == nil {
		// The snapshot reads through the handle for as long as it lives.
		runtime.AddCleanup(p, func(handle windows.Handle) { _ = windows.CloseHandle(handle) }, p.handle)
		c = p.newCapture()
		err = asDebugger(c.sample)
	}
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		err = errors.New("access is denied; close any debugger that is attached to it, or try again as an administrator")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read process %d: %w", pid, err)
	}
	c.finish(nil, finder)
	return c.Snapshot, nil
}

// sample copies registers and stacks while the first debugging event holds the
// process. Threads that we suspended ourselves would stay so if we were killed.
func (c *capture) sample() error {
	pid := c.process.pid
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
	err := c.addThreads(tids)
	if c.memory.missesThreadOf(c.Snapshot) {
		c.readMap()
	}
	c.memory.copyStacks(c.Snapshot)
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
