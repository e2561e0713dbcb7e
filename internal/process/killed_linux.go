package process

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/process/signals"
	"github.com/backtrail/backtrail/internal/procfs"
)

// SIGKILL and SIGPIPE end a program without a word, and are no crash. Each gets one line.

// noticeKilled must see a process's end before that is taken, while /proc still knows of it.
func (w *watcher) noticeKilled(e ptrace.Event) {
	if e.Signal != unix.SIGKILL && e.Signal != unix.SIGPIPE || w.killing {
		return
	}
	t := cmp.Or(w.threads[e.TID], &tracee{})
	// The kernel has the name that it was started by, but cuts that short.
	who := procfs.Name(e.TID)
	if whole := names.Base(t.program); strings.HasPrefix(whole, who) {
		who = whole
	}
	who += " (process " + strconv.Itoa(e.TID) + ")"
	switch {
	case t.reported:
	case e.Signal == unix.SIGKILL && w.oom.Killed(e.TID):
		w.notice("%s was killed by the OOM killer (SIGKILL): its cgroup, or the system, ran out of memory", who)
	case e.Signal == unix.SIGKILL:
		w.notice("%s was killed by SIGKILL", who)
	case e.TID == w.pid || t.brokenPipe.isNews:
		w.notice("%s was killed by SIGPIPE%s", who, t.brokenPipe.cause)
	}
}

// brokenPipe is why a process was last sent SIGPIPE.
type brokenPipe struct {
	// cause follows the signal's name.
	cause string
	// isNews is false if it may be the usual end of a command in a pipeline.
	isNews bool
}

// writers are the calls whose first argument is the descriptor that they write to.
var writers = []string{"write", "writev", "send", "sendto", "sendmsg", "sendmmsg", "sendfile", "sendfile64"}

func (w *watcher) noteBrokenPipe(tid int, info *signals.Info) {
	status := procfs.StatusOf(tid)
	registers, err := ptrace.ReadRegisters(tid)
	leader := w.threads[status.PID()]
	if err != nil || leader == nil || status.Has("SigIgn", unix.SIGPIPE) {
		return
	}
	switch call := registers.Call(); {
	case int(info.PID) != status.InnerPID():
		leader.brokenPipe = brokenPipe{", which another process sent", true}
	case slices.Contains(writers, call.Name) || call.Name == "socketcall":
		leader.brokenPipe = brokenPipeIn(tid, call)
	}
}

func brokenPipeIn(tid int, call ptrace.Call) brokenPipe {
	if call.Name == "socketcall" {
		return brokenPipe{": it wrote to a socket whose other end was closed", true}
	}
	fileOf := func(descriptor int) string {
		file, _ := os.Readlink(procfs.Path(tid, "fd/"+strconv.Itoa(descriptor)))
		return file
	}
	descriptor := int(int32(call.Arguments[0]))
	switch fileOf(descriptor) {
	case fileOf(unix.Stdout):
		return brokenPipe{cause: ": the reader of its standard output had gone"}
	case fileOf(unix.Stderr):
		return brokenPipe{cause: ": the reader of its standard error had gone"}
	}
	return brokenPipe{": it wrote to descriptor " + strconv.Itoa(descriptor) + ", " + fileOf(descriptor) + ", whose other end was closed", true}
}
