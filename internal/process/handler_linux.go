package process

import (
	"bytes"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// A handler that never returns from a fault hides a crash: it exits, or it hangs. Nothing tells us
// when one does return, so at such moments we suspect a thread, and a walk of its stack decides.
const (
	// stuckAfter is how long a handler may run before it is said to hang.
	stuckAfter = 5 * time.Second
	// passingVisit is longer than a handler takes to deal with a fault that it expects, as a JVM's does.
	passingVisit = 250 * time.Millisecond
)

// isOwnFault tells the signals by which a thread goes wrong from those that ask something of it.
func isOwnFault(fault *snapshot.Fault, status procfs.Status) bool {
	return snapshot.IsFault(fault.Signal) && fault.Code > 0 ||
		fault.Signal == snapshot.SIGABRT && fault.Code <= 0 && fault.Sender == status.InnerPID()
}

// noteHandled remembers a crash signal that is about to be handled.
func (w *watcher) noteHandled(fault *snapshot.Fault, status procfs.Status) {
	t := w.threads[fault.Thread]
	if t.remember(fault); isOwnFault(fault, status) && fault.Registers != nil {
		// A handler that has been reported may fault in its turn.
		t.faulted, t.reported = time.Now(), w.isReported(fault.Thread)
		w.suspects[fault.Thread] = t
	}
}

// suspicion returns what a thread would have died of, if it is still in the handler of a fault.
func (t *tracee) suspicion(tid int, ending snapshot.Ending) *snapshot.Fault {
	suspected, status := &snapshot.Fault{Thread: tid, Ending: ending}, procfs.StatusOf(tid)
	for _, fault := range t.handled {
		if isOwnFault(fault, status) {
			linked := *fault
			if linked.Earlier, suspected.Earlier = suspected.Earlier, &linked; linked.Code <= 0 {
				// In a container the process knows itself by another number.
				linked.Sender = status.PID()
			}
		}
	}
	return suspected
}

// checkHandlers looks at the threads whose last fault is old enough, and returns how soon it must be called again.
func (w *watcher) checkHandlers() time.Duration {
	wait := time.Duration(math.MaxInt64)
	for tid, t := range w.suspects {
		if left := stuckAfter - time.Since(t.faulted); left > 0 {
			wait = min(wait, left)
			continue
		}
		delete(w.suspects, tid)
		if w.threads[tid] == t && !t.reported && t.mayBeInHandler(tid) {
			w.reportStuck(ptrace.Freeze(procfs.StatusOf(tid).PID(), nil))
		}
		// The threads that were stopped are waiting to be served.
		wait = 0
	}
	return wait
}

// reportStuck reports a process if one of its threads has stayed in the handler of a fault.
func (w *watcher) reportStuck(f *ptrace.Frozen) (reported bool) {
	for _, tid := range f.Threads() {
		t := w.threads[tid]
		if t == nil || t.reported || !t.hasLingered(tid) {
			continue
		}
		if w.reportIfProven(f, t.suspicion(tid, snapshot.Ending{Kind: snapshot.Hung})) {
			return true
		}
	}
	return false
}

// checkExit looks at a thread that is ending, of no signal that dumps core.
func (w *watcher) checkExit(tid int, death unix.WaitStatus) {
	t, ending := w.threads[tid], snapshot.Ending{Kind: snapshot.Exited, Number: death.ExitStatus()}
	if death.Signaled() {
		ending = snapshot.Ending{Kind: snapshot.Killed, Number: int(death.Signal())}
	}
	mayHavePanicked := w.Throws && death.ExitStatus() == statusOfPanic && isLeader(tid)
	if !w.killing && !t.reported && (mayHavePanicked || !t.faulted.IsZero() && (endsProcess(tid) || t.hasLingered(tid))) {
		w.reportIfProven(ptrace.Alone(tid), t.suspicion(tid, ending))
	}
}

// endsProcess reports whether a thread that is ending has brought that about itself.
func endsProcess(tid int) bool {
	registers, err := ptrace.ReadRegisters(tid)
	return err == nil && slices.Contains([]string{"exit_group", "kill", "tkill", "tgkill"}, registers.Call().Name)
}

func (w *watcher) reportIfProven(f *ptrace.Frozen, suspected *snapshot.Fault) (proven bool) {
	if w.Prove == nil {
		return false
	}
	// A process that cannot be read is not proved to have crashed, so the error is dropped.
	_ = w.show(f, suspected.Thread, func(s *snapshot.Snapshot) {
		s.Fault = suspected
		w.inbox.Unattended(func() {
			if s = w.Prove(s); s != nil {
				w.crashed(s)
			}
		})
		proven = s != nil
	})
	// Its other threads may be in the same handler.
	for _, tid := range procfs.Threads(f.PID) {
		if t := w.threads[tid]; t != nil && proven {
			t.reported = true
		}
	}
	return proven
}

// isReported reports whether a thread is still in a handler that has been said to hang.
func (w *watcher) isReported(tid int) bool {
	t := w.threads[tid]
	return t != nil && t.reported && t.mayBeInHandler(tid)
}

func (t *tracee) hasLingered(tid int) bool {
	return !t.faulted.IsZero() && time.Since(t.faulted) > passingVisit && t.mayBeInHandler(tid)
}

// mayBeInHandler spares most threads the walk. It looks up the stack for the registers that the kernel saved at a fault.
func (t *tracee) mayBeInHandler(tid int) bool {
	const searched = 1 << 20
	memory, err := os.Open(procfs.Path(tid, "mem"))
	if err != nil {
		return false
	}
	defer memory.Close()
	stack := make([]byte, searched)
	size, _ := memory.ReadAt(stack, int64(stackPointerOf(tid)))
	arch := archOf(tid)
	return slices.ContainsFunc(t.handled, func(fault *snapshot.Fault) bool {
		return bytes.Contains(stack[:size], arch.Order.AppendUint(nil, fault.Registers.Value(arch.PC), arch.PointerSize)) &&
			bytes.Contains(stack[:size], arch.Order.AppendUint(nil, fault.Registers.Value(arch.SP), arch.PointerSize))
	})
}

// stackPointerOf stops a thread only if it is running.
func stackPointerOf(tid int) uint64 {
	if sleep, ok := procfs.SleepOf(tid); ok {
		return sleep.SP
	}
	pid := procfs.StatusOf(tid).PID()
	ptrace.Freeze(pid, slices.DeleteFunc(procfs.Threads(pid), func(other int) bool { return other == tid }))
	registers, err := ptrace.ReadRegisters(tid)
	if err != nil {
		return 0
	}
	return registers.SP()
}
