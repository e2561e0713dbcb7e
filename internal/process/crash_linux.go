package process

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/process/signals"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// maxFaults bounds the faults that are kept of a thread. A crash reporter probes memory from only a few places.
const maxFaults = 128

// tracee is what we remember of a thread.
type tracee struct {
	// handled holds the crash signals that its handlers took, the oldest first, and one for each
	// place in its code and stack. Only a walk of the stack can tell which it never got past.
	handled []*snapshot.Fault
	// faulted is when it last went wrong, and reported is set if that has had its report.
	faulted  time.Time
	reported bool

	// These are kept of a process's first thread.
	program    string
	brokenPipe brokenPipe
}

// usual returns the number by which a snapshot knows one of this machine's signals.
func usual(s unix.Signal) int { return ptrace.Host().Linux.UsualSignal(int(s)) }

// isFatal reports whether a crash signal will end its process. The kernel has
// already put back the default action of a fault that is blocked or ignored.
func isFatal(status procfs.Status, info *signals.Info) bool {
	s := unix.Signal(info.Signal)
	isInit := status.InnerPID() == 1
	return status != "" && !status.Has("SigCgt", s) && !status.Has("SigIgn", s) && (!isInit || info.Code > 0)
}

// onCrashSignal sends a signal on its way, after a report if it is fatal.
func (w *watcher) onCrashSignal(e ptrace.Event, info *signals.Info) {
	fault := snapshot.FaultFromSiginfo(ptrace.Host(), e.TID, info.Bytes())
	status := procfs.StatusOf(e.TID)
	if !isFatal(status, info) {
		w.noteHandled(fault, status)
		w.resume(e.TID, e.Signal)
		return
	}
	if e.Signal == unix.SIGTRAP && w.stepOverBreak(e.TID, info, status) {
		w.resume(e.TID, 0)
		return
	}
	f := ptrace.Freeze(status.PID(), nil)
	// Until they stopped, the other threads could still end the process or set a handler.
	if now, _ := ptrace.Peek(e.TID); now != e {
		return
	}
	if !isFatal(procfs.StatusOf(e.TID), info) {
		w.resume(e.TID, e.Signal)
		return
	}
	if fault = w.origin(fault, f); !w.isReported(fault.Thread) {
		w.report(f, fault)
	}
	// The others stay where they are until the signal kills them, so the core agrees with the report.
	for _, stop := range f.Stops {
		if stop.TID != e.TID && stop.Kind != ptrace.Exit {
			w.hold(stop)
		}
	}
	// The kernel spares the first process of a container for as long as it is traced.
	ptrace.Detach(e.TID, e.Signal)
	w.forget(e.TID)
}

// hold keeps a thread stopped, by taking its event.
func (w *watcher) hold(stop ptrace.Event) {
	if e, _ := ptrace.Take(stop.TID); e.TID != 0 && e != stop {
		w.handle(e)
	}
}

func (t *tracee) remember(fault *snapshot.Fault) {
	registers, err := ptrace.ReadRegisters(fault.Thread)
	if err != nil {
		return
	}
	fault.Registers = &registers.Registers
	t.handled = slices.DeleteFunc(t.handled, func(old *snapshot.Fault) bool { return isAt(&registers, old) })
	t.handled = append(t.handled[max(len(t.handled)+1-maxFaults, 0):], fault)
}

// history links the handled faults through Earlier, and returns the newest, or nil.
func (t *tracee) history() (newest *snapshot.Fault) {
	for _, fault := range t.handled {
		fault.Earlier, newest = newest, fault
	}
	return newest
}

// backAt returns the handled fault of a signal at which the thread stands again, or nil.
func (t *tracee) backAt(signal int) *snapshot.Fault {
	for fault := t.history(); fault != nil; fault = fault.Earlier {
		if fault.Signal != signal {
			continue
		}
		if registers, err := ptrace.ReadRegisters(fault.Thread); err == nil && isAt(&registers, fault) {
			return fault
		}
	}
	return nil
}

func isAt(now *ptrace.Registers, fault *snapshot.Fault) bool {
	return now.PC() == fault.Registers.Value(now.Arch.PC) && now.SP() == fault.Registers.Value(now.Arch.SP)
}

// origin looks behind a fatal signal for a fault that a handler took and passed on.
func (w *watcher) origin(fatal *snapshot.Fault, f *ptrace.Frozen) *snapshot.Fault {
	own := w.threads[fatal.Thread]
	fatal.Earlier = own.history()
	selfSent := fatal.Code <= 0 && fatal.Sender == procfs.StatusOf(fatal.Thread).InnerPID()
	if selfSent {
		// In a container the process knows itself by another number.
		fatal.Sender = f.PID
	}
	// A signal raised in its own handler arrives once that has returned, and the
	// kernel sends one of its own when there is no stack left to run a handler on.
	if fault := own.backAt(fatal.Signal); fault != nil && (selfSent || fatal.Code == snapshot.CodeKernel) {
		return fault
	}
	if !selfSent || fatal.Code == signals.SentByTkill {
		return fatal
	}
	// One that a handler sends with kill may arrive in any thread.
	isSameFault := func(fault *snapshot.Fault) bool { return fault.Signal == fatal.Signal && fault.Code > 0 }
	for _, stop := range f.Stops {
		thread := w.threads[stop.TID]
		if thread == nil || thread == own || !slices.ContainsFunc(thread.handled, isSameFault) {
			continue
		}
		if fault := thread.backAt(fatal.Signal); fault != nil {
			return fault
		}
		if procfs.StatusOf(stop.TID).Has("SigBlk", unix.Signal(ptrace.Host().Linux.OwnSignal(fatal.Signal))) {
			fatal.Thread, fatal.Earlier = stop.TID, thread.history()
		}
	}
	return fatal
}

// onExit catches the deaths that the kernel shows no tracer beforehand, such as that by a seccomp filter.
func (w *watcher) onExit(tid int) {
	message, _ := unix.PtraceGetEventMsg(tid)
	if death := unix.WaitStatus(message); !death.Signaled() || !snapshot.DumpsCore(usual(death.Signal())) {
		w.checkExit(tid, death)
	} else if procfs.IsDumping(tid) {
		w.report(ptrace.Alone(tid), &snapshot.Fault{Thread: tid, Signal: usual(death.Signal()), Code: snapshot.CodeKernel})
	}
	ptrace.Continue(tid, 0)
}

// report hands over a frozen process, after any additions to its snapshot.
func (w *watcher) report(f *ptrace.Frozen, fault *snapshot.Fault, additions ...func(*snapshot.Snapshot)) {
	err := w.show(f, fault.Thread, func(s *snapshot.Snapshot) {
		s.Fault = fault
		for _, add := range additions {
			add(s)
		}
		w.inbox.Unattended(func() { w.crashed(s) })
	})
	if err != nil {
		w.notice("cannot read process %d: %v", f.PID, err)
	}
}

// show gives use a snapshot of the stopped threads of a process, with one of them first.
func (w *watcher) show(f *ptrace.Frozen, first int, use func(*snapshot.Snapshot)) error {
	c, err := live.Open(f.PID, first)
	if errors.Is(err, fs.ErrPermission) {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"%s has made itself undumpable, so only root may read its stack; try again with sudo.", c.Program))
	}
	defer c.Close()
	if err := addThreads(c, f); err != nil {
		return err
	}
	c.Finish(first, w.Finder)
	w.addThrows(c.Snapshot)
	use(c.Snapshot)
	return nil
}
