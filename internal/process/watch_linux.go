package process

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/blocking"
	"github.com/backtrail/backtrail/internal/process/oom"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/process/signals"
	"github.com/backtrail/backtrail/internal/process/throws"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// burst is how many events are served in the kernel's order before every thread gets a turn.
const burst = 64

// stepper sees each ptrace stop before the watcher does.
type stepper interface {
	// stopped reports whether it has dealt with the event, by resuming the thread or by taking the event.
	stopped(w *watcher, e ptrace.Event) (taken bool)
}

// watcher follows a program, its threads and its children. All of it runs on the tracer's thread.
type watcher struct {
	*Command
	inbox    *signals.Inbox
	relay    *signals.Relay
	calls    *blocking.Finisher
	recorder *throws.Recorder
	oom      *oom.Counter
	// pid is the program's.
	pid     int
	threads map[int]*tracee
	// unwatched holds the children that we have let go of, for the timeout to end.
	unwatched []*os.Process
	// noticed holds the programs that a notice was given about.
	noticed map[string]bool
	// debuggers holds the threads that may call ptrace, and breakers the processes that have taken us for their debugger.
	debuggers map[int]*debugger
	breakers  map[int]*breaker
	// suspects holds the threads that have lately had a fault handled.
	suspects map[int]*tracee

	// killing is set once it is we who end the processes.
	killing bool
	ended   bool
	exit    Exit
}

func run(ctx context.Context, path string, command *Command) (Exit, error) {
	if err := checkHost(); err != nil {
		return Exit{}, err
	}
	start := signals.Inherited()
	inbox, err := signals.OpenInbox()
	if err != nil {
		return Exit{}, err
	}
	defer inbox.Close()
	defer context.AfterFunc(ctx, func() { inbox.Post(unix.SIGCHLD) })()
	w := &watcher{
		Command: command, inbox: inbox, calls: blocking.NewFinisher(),
		recorder: throws.NewRecorder(), oom: oom.NewCounter(os.DirFS("/")), suspects: map[int]*tracee{},
		threads: map[int]*tracee{}, noticed: map[string]bool{}, debuggers: map[int]*debugger{}, breakers: map[int]*breaker{},
	}
	err = ptrace.AsTracer(func() error { return w.watch(ctx, path, start) })
	return w.exit, err
}

func checkHost() error {
	if ptrace.Host() == nil {
		return fmt.Errorf("running programs cannot be watched on %s; `backtrail core` and `backtrail decode` work here", runtime.GOARCH)
	}
	return nil
}

func (w *watcher) watch(ctx context.Context, path string, start signals.Inheritance) error {
	// We may have been started with signals blocked. This thread must hear them all.
	signals.SetMask(signals.Set{})
	c, err := fork(path, w.Command, start)
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", w.Args[0], err)
	}
	w.pid, w.relay = c.pid, signals.NewRelay(c.pid)
	if why := privilegeOf(path, c.pid); why != "" {
		w.noticeUnwatched(path, why)
	} else if err := ptrace.Watch(c.pid); err != nil {
		w.noticeUnwatched(path, whyNotTraced(c.pid, err))
	}
	w.started(c.pid)
	unix.Close(c.gate)
	err = w.loop(ctx)
	w.leave()
	if failure := c.execError(); failure != nil {
		return startError(w.Args[0], failure)
	}
	return err
}

// loop serves events and signals until the program has ended.
func (w *watcher) loop(ctx context.Context) error {
	deadline := time.Now().Add(w.Timeout)
	for {
		wait := time.Duration(0)
		if idle := w.serve(); w.ended {
			return nil
		} else if idle {
			wait = w.relay.Follow()
		}
		if ctx.Err() != nil {
			w.killAll()
			return ctx.Err()
		}
		if left := time.Until(deadline); w.Timeout > 0 && left <= 0 {
			w.timeOut()
			return nil
		} else if w.Timeout > 0 {
			wait = min(wait, left)
		}
		for _, info := range w.inbox.Receive(min(wait, w.calls.Tick(), w.checkHandlers(), w.oom.Tick())) {
			w.relay.Pass(&info, func() bool { w.serve(); return !w.ended })
		}
	}
}

// leave prepares the processes that outlive the program. The end of the tracer's thread lets go of them.
func (w *watcher) leave() {
	deadline := time.Now().Add(ptrace.Patience)
	for len(w.calls.MidTransfer()) > 0 && time.Now().Before(deadline) {
		if w.serve() && len(w.calls.MidTransfer()) > 0 {
			w.inbox.Receive(min(time.Until(deadline), w.calls.Tick()))
		}
	}
	for _, tid := range w.calls.MidTransfer() {
		w.release(procfs.StatusOf(tid).PID())
	}
	w.observeSurvivors()
	for pid := range w.breakers {
		w.forgetBreaker(pid)
	}
}

// serve handles the events that are ready, and reports whether it ran out of them.
func (w *watcher) serve() (idle bool) {
	for range burst {
		if !w.serveOne(ptrace.AnyThread) {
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
	e, err := ptrace.Peek(tid)
	if err != nil {
		w.forget(tid)
	}
	if e.TID == 0 {
		return false
	}
	switch {
	case e.Kind == ptrace.Gone && isLeader(e.TID):
		w.noticeKilled(e)
		w.noticePanic(e)
		e, _ = w.calls.Collect(e.TID)
	case e.Kind != ptrace.Signal:
		e, _ = ptrace.Take(e.TID)
	}
	if e.TID != 0 {
		w.handle(e)
	}
	return true
}

func (w *watcher) handle(e ptrace.Event) {
	switch e.Kind {
	case ptrace.Gone:
		w.calls.See(e)
		w.forget(e.TID)
		if e.TID == w.pid {
			w.ended, w.exit = true, Exit{Status: e.Status, Interrupted: e.Signal == unix.SIGINT}
		}
		return
	case ptrace.Stopped:
		w.relay.NoteStop(e.Signal)
		return
	}
	isNew := w.threads[e.TID] == nil
	if isNew || e.Kind == ptrace.Exec {
		w.threads[e.TID] = &tracee{}
	}
	w.observe(e)
	if w.stepper != nil && w.stepper.stopped(w, e) {
		return
	}
	if isNew && e.Kind == ptrace.Trap {
		w.inheritEarly(e.TID)
		w.hookThread(e.TID)
	} else {
		w.calls.See(e)
	}
	switch e.Kind {
	case ptrace.Signal:
		w.onSignal(e)
	case ptrace.Trap:
		w.onTrap(e)
	case ptrace.Fork, ptrace.Vfork, ptrace.Clone:
		w.onNewThread(e.TID)
	case ptrace.SystemCall:
		w.onSystemCall(e.TID)
	case ptrace.Exec:
		w.onExec(e.TID)
	case ptrace.Exit:
		w.onExit(e.TID)
	}
}

func (w *watcher) forget(tid int) {
	delete(w.threads, tid)
	delete(w.suspects, tid)
	delete(w.debuggers, tid)
	w.forgetBreaker(tid)
}

// resume lets a thread run, with a signal unless that is 0. Only the few whose system calls concern us stop at them.
func (w *watcher) resume(tid int, s unix.Signal) {
	if w.calls.Follows(tid) || w.debuggers[tid].isFollowed() {
		ptrace.ContinueToCall(tid, s)
	} else {
		ptrace.Continue(tid, s)
	}
}

func (w *watcher) isProgram(tid int) bool { return tid == w.pid || unix.Tgkill(w.pid, tid, 0) == nil }

func (w *watcher) onSignal(e ptrace.Event) {
	info, err := ptrace.SignalInfo(e.TID)
	if err != nil {
		return
	}
	if w.hookLibraries(e) {
		w.resume(e.TID, 0)
		return
	}
	if w.isProgram(e.TID) {
		w.relay.NoteDelivery(info)
	}
	if e.Signal == unix.SIGPIPE {
		w.noteBrokenPipe(e.TID, info)
	}
	if snapshot.DumpsCore(usual(e.Signal)) {
		w.onCrashSignal(e, info)
	} else {
		w.resume(e.TID, e.Signal)
	}
}

func (w *watcher) onTrap(e ptrace.Event) {
	stoppedBy := unix.Signal(0)
	if e.IsJobStop() {
		stoppedBy = e.Signal
		ptrace.Listen(e.TID)
	} else {
		w.resume(e.TID, 0)
	}
	if w.isProgram(e.TID) {
		w.relay.NoteStop(stoppedBy)
	}
}
