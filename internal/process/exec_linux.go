package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
)

// program is what we must know of one that a process has just loaded.
type program struct {
	path string
	// privilege and obstacle say why it would not work under ptrace: for its rights, or for any other reason.
	privilege, obstacle string
	mayTrace            bool
}

func examine(pid int) program {
	exe := procfs.Path(pid, "exe")
	path, err := os.Readlink(exe)
	if errors.Is(err, fs.ErrPermission) {
		return program{path: procfs.Name(pid), obstacle: "its file is not readable; if it is set-uid, it has lost its rights"}
	}
	p := program{path: path, privilege: privilegeOf(exe, pid)}
	elf.Peek(exe, func(file *elf.File) {
		if p.mayTrace = mayTrace(file); checksLeaks(file, procfs.Text(pid, "environ")) {
			p.obstacle = "LeakSanitizer does not work under ptrace; set ASAN_OPTIONS=detect_leaks=0 to have it watched"
		}
	})
	return p
}

func (p program) whyUnwatched() string { return cmp.Or(p.privilege, p.obstacle) }

// sectionBytes returns those of a section, as the file holds them.
func sectionBytes(file *elf.File, name string) []byte {
	if section := file.Section(name); section != nil {
		return file.Range(section.Offset, section.Size)
	}
	return nil
}

// onExec lets go of a program that would not work under ptrace.
func (w *watcher) onExec(pid int) {
	delete(w.debuggers, pid)
	w.forgetBreaker(pid)
	p := examine(pid)
	w.threads[pid].program = p.path
	why := p.whyUnwatched()
	if why == "" {
		if p.mayTrace {
			w.debuggers[pid] = &debugger{stopsAfterExec}
		}
		w.hookProgram(pid)
		w.resume(pid, 0)
		return
	}
	if p.privilege != "" {
		if err := execAgain(pid, p.path); err != nil {
			why += fmt.Sprintf(", and its rights could not be given back (%v)", err)
		}
	}
	w.noticeUnwatched(p.path, why)
	w.letGo(pid)
}

// letGo detaches from a thread that is stopped.
func (w *watcher) letGo(tid int) {
	w.keepForTimeout(procfs.StatusOf(tid).PID())
	w.forget(tid)
	ptrace.Detach(tid, 0)
}

func (w *watcher) noticeUnwatched(path, why string) {
	w.noticeOnce(path, "runs unwatched: "+why)
}

// noticeOnce says something of a program, unless something has been said already.
func (w *watcher) noticeOnce(path, what string) {
	if !w.noticed[path] {
		w.noticed[path] = true
		w.notice("%s %s", path, what)
	}
}

func whyNotTraced(pid int, err error) string {
	if tracer := procfs.StatusOf(pid).Tracer(); tracer != 0 {
		return fmt.Sprintf("process %d (%s) is tracing it already", tracer, procfs.Name(tracer))
	}
	return fmt.Sprintf("ptrace is refused here (%v); see kernel.yama.ptrace_scope, or give a container --cap-add=SYS_PTRACE", err)
}
