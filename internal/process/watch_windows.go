package process

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// cancelPoll is how often a watcher looks at its context.
const cancelPoll = 200 * time.Millisecond

// watcher follows a program and its children.
type watcher struct {
	*Command
	pid       uint32
	debuggees map[uint32]*debuggee

	ended  bool
	status int
	// shares holds how much of a CPU each thread had just before the timeout.
	shares map[uint32]float64
}

// debuggee is a process under watch.
type debuggee struct {
	*live.Process
	// greetings holds the kinds of breakpoint that the loader has already sent. Under WOW64 there are two.
	greetings map[uint32]bool
	// names holds the thread names that it gave a debugger by an exception.
	names map[uint32]string
	aborts
	reported bool
}

func run(ctx context.Context, path string, command *Command) (Exit, error) {
	if err := checkHost(); err != nil {
		return Exit{}, err
	}
	// The console sends Ctrl-C to the program too, which decides what it means.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	w := &watcher{Command: command, debuggees: map[uint32]*debuggee{}}
	err := asDebugger(func() error {
		program, err := os.StartProcess(path, command.Args, &os.ProcAttr{
			// Under a debugger the heap would otherwise be a slower one, with another layout.
			Env:   append(slices.Clip(command.Env), "_NO_DEBUG_HEAP=1"),
			Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
			Sys:   &syscall.SysProcAttr{CreationFlags: windows.DEBUG_PROCESS},
		})
		if err != nil {
			return &StartError{StatusCannotRun, fmt.Errorf("cannot run %s: %w", command.Args[0], withoutPath(err))}
		}
		spareDebuggees()
		w.pid = uint32(program.Pid)
		command.started(program.Pid)
		defer w.letGo()
		if err := program.Release(); err != nil {
			return err
		}
		return w.loop(ctx)
	})
	return Exit{Status: w.status}, err
}

func (w *watcher) loop(ctx context.Context) error {
	deadline := time.Now().Add(w.Timeout)
	for !w.ended {
		wait := cancelPoll
		if w.Timeout > 0 {
			wait = min(wait, time.Until(deadline))
		}
		if e := nextEvent(wait); e != nil {
			e.answer(w.handle(e))
		}
		if ctx.Err() != nil {
			w.killAll()
			return ctx.Err()
		}
		if !w.ended && w.Timeout > 0 && time.Now().After(deadline) {
			w.timeOut()
		}
	}
	return nil
}

// handle returns the answer to an event.
func (w *watcher) handle(e *debugEvent) uintptr {
	if e.kind == createProcessEvent {
		const access = windows.PROCESS_VM_WRITE | windows.PROCESS_VM_OPERATION | windows.PROCESS_TERMINATE
		if p, err := live.OpenProcess(e.pid, access); err == nil {
			w.debuggees[e.pid] = &debuggee{Process: p, greetings: map[uint32]bool{}, names: map[uint32]string{}}
		} else {
			w.notice("process %d runs unwatched: %v", e.pid, err)
		}
	}
	if e.kind == exitProcessEvent && e.pid == w.pid {
		w.ended, w.status = true, int(e.exitCode())
	}
	d := w.debuggees[e.pid]
	switch {
	case d == nil && e.kind == exceptionEvent && !e.exception().isBreakpoint():
		return notHandled
	case d == nil:
	case e.kind == exceptionEvent:
		return w.onException(d, e.tid, e.exception())
	case e.kind == loadDLLEvent:
		d.watchAborts(e.dllBase())
		d.hideDebugger(e.dllBase())
	case e.kind == exitProcessEvent:
		if d.aborted != nil && !d.reported && e.exitCode() == abortStatus {
			w.crashed(d.aborted)
		}
		d.Close()
		delete(w.debuggees, e.pid)
	}
	return handled
}

func (w *watcher) onException(d *debuggee, tid uint32, x *exception) uintptr {
	switch {
	case x.firstChance == 0:
		// Nothing handled it, so the process is about to die.
		code := x.code
		if x.isBreakpoint() {
			code = breakpoint
		}
		w.report(d, snapshot.FaultFromException(d.Arch, int(tid), code, x.parameters()))
	case x.isBreakpoint() && d.isAbort(x.address):
		w.onAbort(d, tid, x.address)
		return handled
	case x.isBreakpoint() && !d.greetings[x.code]:
		d.greetings[x.code] = true
		return handled
	case x.code == setThreadName:
		d.noteName(tid, x.parameters())
		return handled
	case x.code == invalidHandle || x.code == notClosable:
		// CloseHandle raises these only when there is a debugger.
		return handled
	}
	return notHandled
}

// noteName reads a THREADNAME_INFO: a type, a pointer to the name, and a thread or -1.
func (d *debuggee) noteName(tid uint32, info []uint64) {
	if len(info) < 3 {
		return
	}
	if named := uint32(info[2]); int32(named) != -1 {
		tid = named
	}
	// The name may end just before memory does.
	name := make([]byte, min(64, module.PageSize-info[1]%module.PageSize))
	_, _ = d.ReadAt(name, int64(d.Arch.Wrap(info[1])))
	d.names[tid] = windows.ByteSliceToString(name)
}

// read makes a snapshot of a process that stands still, or gives a notice and returns nil.
func (w *watcher) read(d *debuggee, fault *snapshot.Fault) *live.Capture {
	c := d.Capture()
	if err := addThreads(c, d.Process, firstOf(listThreads(d.ID), uint32(fault.Thread))); err != nil {
		w.notice("cannot read process %d: %v", d.ID, err)
		return nil
	}
	c.Fault = fault
	nameThreads(c, d.names)
	addShares(c.Snapshot, w.shares)
	c.Finish(w.Finder)
	return c
}

func (w *watcher) report(d *debuggee, fault *snapshot.Fault) {
	if d.reported {
		return
	}
	d.reported = true
	d.removeBreakpoints()
	if c := w.read(d, fault); c != nil {
		w.crashed(c.Snapshot)
	}
}

// timeOut shows where every process stands, the program first, and ends them all.
func (w *watcher) timeOut() {
	for _, pid := range firstOf(slices.Sorted(maps.Keys(w.debuggees)), w.pid) {
		w.shares = measureShares(listThreads(pid), cpuTime)
		tids := listThreads(pid)
		for _, tid := range tids {
			withThread(tid, func(handle windows.Handle) { _, _, _ = suspendThread.Call(uintptr(handle)) })
		}
		if d := w.debuggees[pid]; d != nil && len(tids) > 0 {
			w.report(d, &snapshot.Fault{Thread: int(tids[0]), Timeout: true})
		}
	}
	w.killAll()
	w.ended, w.status = true, StatusTimeout
}

func (w *watcher) killAll() {
	for _, d := range w.debuggees {
		_ = windows.TerminateProcess(d.Handle, StatusTimeout)
	}
}

// letGo detaches from the children that outlive the program.
func (w *watcher) letGo() {
	for e := nextEvent(0); e != nil; e = nextEvent(0) {
		e.answer(w.handle(e))
		w.release(e.pid)
	}
	for pid := range w.debuggees {
		w.release(pid)
	}
}

func (w *watcher) release(pid uint32) {
	if d := w.debuggees[pid]; d != nil {
		d.removeBreakpoints()
		d.Close()
		delete(w.debuggees, pid)
	}
	detach(pid)
}
