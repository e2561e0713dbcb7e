package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// There is no PTRACE_O_EXITKILL: if we are killed, the program runs on.
	watchOptions = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK |
		unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT
	// burst is how many events are served in the kernel's order before every thread gets a turn.
	burst = 64
)

// stepper sees each ptrace stop before the watcher does.
type stepper interface {
	// stopped reports whether it has dealt with the event, by resuming the thread or by taking the event.
	stopped(w *watcher, e event) (taken bool)
}

// watcher follows a program, its threads and its children. All of it runs on the tracer's thread.
type watcher struct {
	*Command
	inbox *inbox
	relay relay
	// pid is the program's.
	pid     int
	threads map[int]*tracee
	// unwatched holds the children that we have let go of, for the timeout to end.
	unwatched []*os.Process
	// noticed holds the programs that a notice was given about.
	noticed map[string]bool

	ended  bool
	status int
}

func run(ctx context.Context, path string, command *Command) (status int, err error) {
	if err := checkHost(); err != nil {
		return 0, err
	}
	start := inherited()
	in, err := openInbox()
	if err != nil {
		return 0, err
	}
	defer in.close()
	defer context.AfterFunc(ctx, func() { in.post(unix.SIGCHLD) })()
	err = asTracer(func() (err error) {
		// We may have been started with signals blocked. This thread must hear them all.
		setMask(0)
		status, err = watch(ctx, path, command.Args, command, start, in)
		if errors.Is(err, unix.ENOEXEC) {
			if args := asShellScript(path, command.Args); args != nil {
				status, err = watch(ctx, args[0], args, command, start, in)
			}
		}
		return err
	})
	if failure, ok := errors.AsType[execFailure](err); ok {
		return 0, startError(command.Args[0], failure.error)
	}
	return status, err
}

// execFailure is the error of the execve that should have started the program.
type execFailure struct{ error }

func (e execFailure) Unwrap() error { return e.error }

func watch(ctx context.Context, path string, args []string, command *Command, start inheritance, in *inbox) (int, error) {
	c, err := fork(path, args, command, start)
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", args[0], err)
	}
	w := &watcher{
		Command: command, inbox: in, pid: c.pid, threads: map[int]*tracee{}, noticed: map[string]bool{},
		relay: relay{pid: c.pid, delivered: map[unix.Signal]delivery{}, awaited: map[unix.Signal]bool{}},
	}
	if why := privilegeOf(path, c.pid); why != "" {
		w.noticeUnwatched(path, why)
	} else if err := ptrace(unix.PTRACE_SEIZE, c.pid, watchOptions); err != nil {
		w.noticeUnwatched(path, whyNotTraced(c.pid, err))
	}
	command.started(c.pid)
	unix.Close(c.gate)
	err = w.loop(ctx)
	w.observeSurvivors()
	if failure := c.execError(); failure != nil {
		return 0, execFailure{failure}
	}
	return w.status, err
}

// loop serves events and signals until the program has ended.
func (w *watcher) loop(ctx context.Context) error {
	deadline := time.Now().Add(w.Timeout)
	for {
		wait := time.Duration(0)
		if idle := w.serve(); w.ended {
			return nil
		} else if idle {
			wait = w.relay.follow()
		}
		if ctx.Err() != nil {
			w.killAll()
			return ctx.Err()
		}
		if left := time.Until(deadline); w.Timeout > 0 && left <= 0 {
			w.timeOut()
			return nil
		} else if w.Timeout > 0 && (wait < 0 || left < wait) {
			wait = left
		}
		for _, info := range w.inbox.receive(wait) {
			w.relay.pass(&info, func() bool { w.serve(); return !w.ended })
		}
	}
}

// serve handles the events that are ready, and reports whether it ran out of them.
func (w *watcher) serve() (idle bool) {
	for range burst {
		if !w.serveOne(anyThread) {
			return true
		}
	}
	// The kernel always looks at the newest thread first, and a busy one could starve the rest.
	for _, tid := range slices.Collect(maps.Keys(w.threads)) {
		w.serveOne(tid)
	}
	return false
}

func (w *watcher) serveOne(tid int) bool {
	e, err := peek(tid)
	if err != nil {
		delete(w.threads, tid)
	}
	if e.tid == 0 {
		return false
	}
	if e.kind != eventSignal {
		if e, _ = take(e.tid); e.tid == 0 {
			return true
		}
	}
	w.handle(e)
	return true
}

func (w *watcher) handle(e event) {
	switch e.kind {
	case eventGone:
		delete(w.threads, e.tid)
		if e.tid == w.pid {
			w.ended, w.status = true, e.status
		}
		return
	case eventStopped:
		w.relay.noteStop(e.signal)
		return
	}
	if w.threads[e.tid] == nil || e.kind == eventExec {
		w.threads[e.tid] = &tracee{}
	}
	w.observe(e)
	if w.stepper != nil && w.stepper.stopped(w, e) {
		return
	}
	switch e.kind {
	case eventSignal:
		w.onSignal(e)
	case eventTrap:
		w.onTrap(e)
	case eventExec:
		w.onExec(e.tid)
	case eventExit:
		w.onExit(e.tid)
	default:
		resume(e)
	}
}

// snapshotOf shows one stopped thread to use, while the others run.
func (w *watcher) snapshotOf(tid int, use func(*snapshot.Snapshot)) error {
	p, err := w.read(&frozen{pid: statusOf(tid).number("Tgid"), stops: []event{{tid: tid}}}, tid)
	if err != nil {
		return err
	}
	defer p.file.Close()
	use(p.Snapshot)
	return nil
}

func resume(e event) { _ = ptrace(unix.PTRACE_CONT, e.tid, uintptr(e.delivers())) }

func (w *watcher) isProgram(tid int) bool { return tid == w.pid || unix.Tgkill(w.pid, tid, 0) == nil }

func (w *watcher) onSignal(e event) {
	info, err := signalInfo(e.tid)
	if err != nil {
		return
	}
	if w.isProgram(e.tid) {
		w.relay.noteDelivery(info)
	}
	if snapshot.DumpsCore(int(e.signal)) && w.onCrashSignal(e, info) {
		return
	}
	restartWait(e.tid)
	resume(e)
}

func (w *watcher) onTrap(e event) {
	stoppedBy, request := e.signal, unix.PTRACE_LISTEN
	if e.signal == unix.SIGTRAP {
		stoppedBy, request = 0, unix.PTRACE_CONT
	}
	if stoppedBy != w.relay.stoppedBy && w.isProgram(e.tid) {
		w.relay.noteStop(stoppedBy)
	}
	_ = ptrace(request, e.tid, 0)
}
