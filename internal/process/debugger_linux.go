package process

import (
	"bytes"
	stdelf "debug/elf"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// A thread has only one tracer, so we step aside for gdb, strace and their like. To see
// their ptrace calls coming we stop them at each system call, but not for ever: most
// programs that could call ptrace never do. gdb 13 makes some 4,000 stops before it attaches.
const (
	stopsAfterExec = 30_000
	stopsAfterFork = 1_000
)

// ptraceFunctions are ptrace itself, and the function through which elfutils' programs call it.
var ptraceFunctions = []string{"ptrace", "dwfl_linux_proc_attach"}

// debugger is a program that may call ptrace, with its threads and the children that have not run another.
type debugger struct {
	// stops is how many more times it is stopped at a system call, before we conclude that it will not call ptrace.
	stops int
}

func (d *debugger) isFollowed() bool { return d != nil && d.stops > 0 }

// mayTrace reports whether a program imports such a function, or is static and holds one.
func mayTrace(file *elf.File) bool {
	kind, names := stdelf.SHT_DYNSYM, sectionBytes(file, ".dynstr")
	if file.Segment(stdelf.PT_INTERP) == nil {
		kind, names = stdelf.SHT_SYMTAB, sectionBytes(file, ".strtab")
	}
	// Few programs get past this search, which also finds the end of a name such as httptrace.
	if !slices.ContainsFunc(ptraceFunctions, func(name string) bool { return bytes.Contains(names, []byte(name+"\x00")) }) {
		return false
	}
	symbols := file.Symbols(kind)
	for i := range symbols.Len() {
		// Go puts its package before a name.
		name := symbols.Name(symbols.At(i))
		if slices.Contains(ptraceFunctions, string(name[bytes.LastIndexByte(name, '.')+1:])) {
			return true
		}
	}
	return false
}

func (w *watcher) onNewThread(creator int) {
	if d := w.debuggers[creator]; d != nil {
		d.stops = max(d.stops, stopsAfterFork)
		if tid := ptrace.NewThread(creator); w.threads[tid] == nil {
			w.debuggers[tid] = d
		}
	}
	w.resume(creator, 0)
}

// inheritEarly makes a new thread part of the debugger that created it. That is usually
// done at the creator's clone event, but the kernel may report the new thread first.
func (w *watcher) inheritEarly(tid int) {
	if w.debuggers[tid] != nil {
		return
	}
	for creator, d := range w.debuggers {
		if ptrace.NewThread(creator) == tid {
			d.stops = max(d.stops, stopsAfterFork)
			w.debuggers[tid] = d
			return
		}
	}
}

// onSystemCall lets go of whatever a debugger is about to trace.
func (w *watcher) onSystemCall(tid int) {
	var call ptrace.Call
	if d := w.debuggers[tid]; d != nil {
		d.stops--
		if registers, err := ptrace.ReadRegisters(tid); err == nil {
			call = registers.Call()
		}
	}
	switch request := call.Arguments[0]; {
	case call.Name != "ptrace":
	case request == unix.PTRACE_TRACEME:
		w.letGo(tid)
		return
	case request == unix.PTRACE_ATTACH || request == unix.PTRACE_SEIZE:
		if target := procfs.StatusOf(int(int32(call.Arguments[1]))); target.Tracer() == unix.Gettid() && target.PID() != procfs.StatusOf(tid).PID() {
			w.release(target.PID())
		}
	}
	w.resume(tid, 0)
}

// release lets go of a process that is running.
func (w *watcher) release(pid int) {
	f := ptrace.Freeze(pid, nil)
	w.calls.HandOver(f.Stops)
	for _, tid := range f.Threads() {
		w.forget(tid)
	}
	w.keepForTimeout(pid)
}
