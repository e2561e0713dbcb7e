package live

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
)

// onExec lets go of a program that would not work under ptrace.
func (w *watcher) onExec(pid int) {
	exe := procPath(pid, "exe")
	path, err := os.Readlink(exe)
	if errors.Is(err, fs.ErrPermission) {
		w.letGo(pid, threadName(pid), "its file is not readable; if it is set-uid, it has lost its rights")
	} else if why := privilegeOf(exe, pid); why != "" {
		if err := execAgain(pid, path); err != nil {
			why += fmt.Sprintf(", and its rights could not be given back (%v)", err)
		}
		w.letGo(pid, path, why)
	} else if checksLeaks(exe, procText(pid, "environ")) {
		w.letGo(pid, path, "LeakSanitizer does not work under ptrace; set ASAN_OPTIONS=detect_leaks=0 to have it watched")
	} else {
		_ = ptrace(unix.PTRACE_CONT, pid, 0)
	}
}

func (w *watcher) letGo(pid int, path, why string) {
	w.noticeUnwatched(path, why)
	// The handle goes on meaning this process after its ID is used again.
	if process, err := os.FindProcess(pid); err == nil && w.Timeout > 0 {
		w.forgetEnded()
		w.unwatched = append(w.unwatched, process)
	} else if err == nil {
		_ = process.Release()
	}
	delete(w.threads, pid)
	_ = ptrace(unix.PTRACE_DETACH, pid, 0)
}

func (w *watcher) noticeUnwatched(path, why string) {
	if !w.noticed[path] {
		w.noticed[path] = true
		w.notice("%s runs unwatched: %s", path, why)
	}
}

func whyNotTraced(pid int, err error) string {
	if tracer := statusOf(pid).number("TracerPid"); tracer != 0 {
		return fmt.Sprintf("process %d (%s) is tracing it already", tracer, threadName(tracer))
	}
	return fmt.Sprintf("ptrace is refused here (%v); see kernel.yama.ptrace_scope, or give a container --cap-add=SYS_PTRACE", err)
}

// archOf returns the CPU that a process's program is for.
func archOf(pid int) *cpu.Arch {
	arch := hostArch()
	elf.Peek(procPath(pid, "exe"), func(file *elf.File) {
		if own := cpu.ForMachine(file.Machine, file.Order); own != nil {
			arch = own
		}
	})
	return arch
}
