package process

import (
	"bytes"
	"os"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/process/throws"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// statusOfPanic is what a Rust program exits with when a panic comes out of main.
const statusOfPanic = 101

// noticePanic tells of --throws, without which a panic leaves nothing to report. It must see a process's end before that is taken.
func (w *watcher) noticePanic(e ptrace.Event) {
	t := w.threads[e.TID]
	// Cargo has the same status for a failed build or test.
	if e.Status != statusOfPanic || e.TID != w.pid || w.Throws || w.stepper != nil || w.Observer != nil || t == nil || names.Base(t.program) == "cargo" {
		return
	}
	elf.Peek(t.program, func(file *elf.File) {
		if bytes.Contains(sectionBytes(file, ".rodata"), []byte("RUST_BACKTRACE")) {
			w.notice("%s exited with status %d, as Rust does after a panic; `backtrail run --throws` reports one, with its stack and variables", names.Base(t.program), e.Status)
		}
	})
}

// hookProgram is for a process that has just loaded one.
func (w *watcher) hookProgram(pid int) {
	if w.Throws {
		w.noticeUnhooked(pid, w.recorder.Executed(pid))
	}
}

// hookLibraries reports whether a signal only says that some have been loaded.
func (w *watcher) hookLibraries(e ptrace.Event) bool {
	if !w.Throws {
		return false
	}
	asked, err := w.recorder.Answer(e)
	w.noticeUnhooked(e.TID, err)
	return asked
}

// hookThread is for one that has not run yet.
func (w *watcher) hookThread(tid int) {
	if w.Throws && !isLeader(tid) {
		throws.AddStack(tid, func(tid int) bool { return w.threads[tid] != nil })
	}
}

func (w *watcher) noticeUnhooked(tid int, why error) {
	if why == nil {
		return
	}
	// One that is being killed has nothing more to record.
	if e, _ := ptrace.Peek(tid); e.TID == 0 || e.Kind == ptrace.Exit || e.Kind == ptrace.Gone {
		return
	}
	path, _ := os.Readlink(procfs.Path(tid, "exe"))
	w.noticeOnce(path, "does not record all its throws: "+why.Error())
}

func (w *watcher) addThrows(s *snapshot.Snapshot) {
	if s.RecordsThrows = w.Throws; w.Throws {
		s.Throws = throws.Read(s)
	}
}
