package live

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// tracee is what we remember of a thread.
type tracee struct {
	// handled is the last crash signal that its handler took, which may yet be its
	// death. If that one was sent, Earlier is the last that an instruction raised.
	handled *snapshot.Fault
}

// isFatal reports whether a crash signal will end its process. The kernel has
// already put back the default action of a fault that is blocked or ignored.
func isFatal(status status, info *siginfo) bool {
	s := unix.Signal(info.signal)
	isInit := status.innerPID() == 1
	return status != "" && !status.has("SigCgt", s) && !status.has("SigIgn", s) && (!isInit || info.code > 0)
}

// onCrashSignal reports a signal that is fatal, and sends it on its way. It returns false for any other.
func (w *watcher) onCrashSignal(e event, info *siginfo) bool {
	fault := snapshot.FaultFromSiginfo(hostArch(), e.tid, info.bytes())
	status := statusOf(e.tid)
	if !isFatal(status, info) {
		w.remember(fault)
		return false
	}
	f := freeze(status.number("Tgid"))
	// Until they stopped, the other threads could still end the process or set a handler.
	if now, _ := peek(e.tid); now != e {
		return true
	}
	if !isFatal(statusOf(e.tid), info) {
		return false
	}
	w.report(f, w.origin(fault, f))
	// The others stay where they are until the signal kills them, so the core agrees with the report.
	for _, stop := range f.stops {
		if stop.tid != e.tid && stop.kind != eventExit {
			w.hold(stop)
		}
	}
	// The kernel spares the first process of a container for as long as it is traced.
	_ = ptrace(unix.PTRACE_DETACH, e.tid, uintptr(e.signal))
	delete(w.threads, e.tid)
	return true
}

// hold keeps a thread stopped, by taking its event.
func (w *watcher) hold(stop event) {
	if e, _ := take(stop.tid); e.tid != 0 && e != stop {
		w.handle(e)
	}
}

func (w *watcher) remember(fault *snapshot.Fault) {
	set, err := readGeneralSet(fault.Thread)
	if err != nil {
		return
	}
	fault.Registers = new(set.registers())
	thread := w.threads[fault.Thread]
	if fault.Code <= 0 {
		fault.Earlier = thread.lastFault()
	}
	thread.handled = fault
}

// lastFault returns the last handled signal that an instruction raised, or nil.
func (t *tracee) lastFault() *snapshot.Fault {
	if t.handled != nil && t.handled.Code <= 0 {
		return t.handled.Earlier
	}
	return t.handled
}

// origin looks behind a fatal signal for a fault that a handler took and passed on.
func (w *watcher) origin(fatal *snapshot.Fault, f *frozen) *snapshot.Fault {
	own := w.threads[fatal.Thread]
	fatal.Earlier = own.handled
	selfSent := fatal.Code <= 0 && fatal.Sender == statusOf(fatal.Thread).innerPID()
	if selfSent {
		// In a container the process knows itself by another number.
		fatal.Sender = f.pid
	}
	// A signal raised in its own handler arrives once that has returned, and the
	// kernel sends one of its own when there is no stack left to run a handler on.
	if fault := own.handled; (selfSent || fatal.Code == snapshot.CodeKernel) && isBackAt(fault, fatal.Signal) {
		return fault
	}
	// One that a handler sends with kill may arrive in any thread.
	for _, stop := range f.stops {
		thread := w.threads[stop.tid]
		if !selfSent || fatal.Code == sentByTkill || thread == nil || stop.tid == fatal.Thread {
			continue
		}
		if fault := thread.lastFault(); isBackAt(fault, fatal.Signal) {
			return fault
		} else if fault != nil && fault.Signal == fatal.Signal && statusOf(stop.tid).has("SigBlk", unix.Signal(fault.Signal)) {
			fatal.Thread, fatal.Earlier = stop.tid, fault
		}
	}
	return fatal
}

// isBackAt reports whether a thread stands where it took a signal before.
func isBackAt(fault *snapshot.Fault, signal int) bool {
	if fault == nil || fault.Signal != signal {
		return false
	}
	set, err := readGeneralSet(fault.Thread)
	if err != nil {
		return false
	}
	now, then := set.registers(), fault.Registers
	return now.Value(set.arch.PC) == then.Value(set.arch.PC) && now.Value(set.arch.SP) == then.Value(set.arch.SP)
}

// onExit catches the deaths that the kernel shows no tracer beforehand, such as that by a seccomp filter.
func (w *watcher) onExit(tid int) {
	message, _ := unix.PtraceGetEventMsg(tid)
	if death := unix.WaitStatus(message); death.Signaled() && snapshot.DumpsCore(int(death.Signal())) && isDumping(tid) {
		f := &frozen{pid: statusOf(tid).number("Tgid"), stops: []event{{tid: tid}}}
		w.report(f, &snapshot.Fault{Thread: tid, Signal: int(death.Signal()), Code: snapshot.CodeKernel})
	}
	_ = ptrace(unix.PTRACE_CONT, tid, 0)
}

func (w *watcher) report(f *frozen, fault *snapshot.Fault) {
	p, err := w.read(f, fault.Thread)
	if err != nil {
		w.notice("cannot read process %d: %v", f.pid, err)
		return
	}
	defer p.file.Close()
	p.Fault = fault
	w.inbox.unattended(func() { w.crashed(p.Snapshot) })
}

// read makes a snapshot of the stopped threads of a process. The caller closes its file.
func (w *watcher) read(f *frozen, first int) (*process, error) {
	p, err := openProcess(f.pid, first)
	if errors.Is(err, fs.ErrPermission) {
		p.Warnings = append(p.Warnings, fmt.Sprintf(
			"%s has made itself undumpable, so only root may read its stack; try again with sudo.", p.Program))
	}
	if err := p.addThreads(f); err != nil {
		p.file.Close()
		return nil, err
	}
	p.finish(first, nil, w.Finder)
	return p, nil
}
