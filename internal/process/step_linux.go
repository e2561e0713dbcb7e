package process

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// The values of si_code with which x86 reports a single step, from <asm-generic/siginfo.h>.
const trapBreakpoint, trapTrace = 1, 2

// Follow has a guide stop and step the program.
func (c *Command) Follow(guide Guide) error {
	if host := ptrace.Host(); host == nil || host.Tracing.Breakpoint == 0 {
		return fmt.Errorf("programs can be stepped on x86-64 and i386, not on %s", runtime.GOARCH)
	}
	c.stepper = &guided{guide: guide, processes: map[int]*breakpoints{}, threads: map[int]*pace{}}
	return nil
}

// guided moves threads as a guide says.
type guided struct {
	guide     Guide
	processes map[int]*breakpoints
	threads   map[int]*pace
	done      bool
}

// pace is how one thread is moving.
type pace struct {
	tid  int
	code *breakpoints
	// It is to stop at any of goals, once its stack pointer is back up to goalSP.
	goals  []uint64
	goalSP uint64
	// stepping is set while it runs the one instruction at from: for the guide if
	// asked is set, and otherwise only to pass a breakpoint.
	stepping, asked bool
	from            uint64
	// interrupted is set if the trap of a step may yet arrive.
	interrupted bool
}

func (g *guided) stopped(w *watcher, e ptrace.Event) bool {
	if e.Kind == ptrace.Exec {
		g.onExec(w, e.TID)
		return false
	}
	t := g.paceOf(e.TID)
	if e.Kind == ptrace.Signal && e.Signal == unix.SIGTRAP && g.onTrap(w, t) {
		return true
	}
	if e.Kind == ptrace.Fork || e.Kind == ptrace.Vfork {
		// The child's own first stop may come after its parent has gone.
		if child := ptrace.NewThread(e.TID); !procfs.StatusOf(child).Ended() {
			g.paceOf(child)
		}
	}
	if t.stepping {
		// The step was interrupted, and the watcher will let the thread run, perhaps through a
		// signal handler. A breakpoint catches it when it returns to this instruction.
		t.stepping, t.interrupted = false, true
		if registers, err := ptrace.ReadRegisters(t.tid); err == nil && t.asked {
			g.aim(t, []uint64{registers.PC()}, registers.SP())
		}
		g.update(t.code, t.from)
	}
	if e.Kind == ptrace.Signal && snapshot.DumpsCore(int(e.Signal)) {
		g.onCrashSignal(t)
	}
	if e.Kind == ptrace.Exit {
		g.aim(t, nil, 0)
		g.onExit(w, t)
	}
	return false
}

// onCrashSignal takes the breakpoints out of a process that is about to die, so that its report shows its own code.
func (g *guided) onCrashSignal(t *pace) {
	if info, err := ptrace.SignalInfo(t.tid); err != nil || !isFatal(procfs.StatusOf(t.tid), info) {
		return
	}
	for _, other := range g.threads {
		if other.code == t.code {
			other.goals = nil
		}
	}
	t.code.wanted, t.code.hooks = nil, nil
	g.updateAll(t.code)
}

func (g *guided) onExit(w *watcher, t *pace) {
	delete(g.threads, t.tid)
	for _, other := range g.threads {
		if other.code == t.code {
			return
		}
	}
	if delete(g.processes, t.code.pid); t.code.pid == w.pid {
		g.finish() // children that outlive the program must find no breakpoint
	}
}

func (g *guided) onExec(w *watcher, pid int) {
	for tid, t := range g.threads {
		if t.code.pid == pid {
			delete(g.threads, tid)
		}
	}
	g.processes[pid] = newBreakpoints(pid)
	// The watcher is about to let go of a program that would not work under ptrace.
	if !g.done && examine(pid).whyUnwatched() == "" {
		g.plan(w, g.paceOf(pid))
	}
}

// paceOf returns a thread's pace. A new process has its parent's code, breakpoints and all.
func (g *guided) paceOf(tid int) *pace {
	if t := g.threads[tid]; t != nil {
		return t
	}
	status := procfs.StatusOf(tid)
	pid := status.PID()
	if g.processes[pid] == nil {
		g.processes[pid] = g.processes[status.Number("PPid")].copyFor(pid)
		g.updateAll(g.processes[pid])
	}
	g.threads[tid] = &pace{tid: tid, code: g.processes[pid]}
	return g.threads[tid]
}

// onTrap reports whether a SIGTRAP was ours.
func (g *guided) onTrap(w *watcher, t *pace) bool {
	info, err := ptrace.SignalInfo(t.tid)
	registers, readErr := ptrace.ReadRegisters(t.tid)
	if err != nil || readErr != nil {
		return false
	}
	pc, sp := registers.PC(), registers.SP()
	switch {
	case info.Code == snapshot.CodeKernel && t.code.isOurs(pc-1):
		pc--
		registers.Put(registers.Arch.PC, pc)
		_ = registers.Write()
		g.onBreakpoint(w, t, pc, sp)
	case info.Code != trapTrace && info.Code != trapBreakpoint || !t.stepping && !t.interrupted:
		return false
	case t.stepping && !t.asked && pc == t.from: // an instruction with a rep prefix
		ptrace.Step(t.tid)
	default:
		moved := t.stepping && t.asked
		t.stepping, t.interrupted = false, false
		if g.update(t.code, t.from); moved {
			g.consult(w, t, pc, sp, true)
		} else {
			ptrace.Continue(t.tid, 0)
		}
	}
	return true
}

func (g *guided) onBreakpoint(w *watcher, t *pace, pc, sp uint64) {
	switch {
	case slices.Contains(t.goals, pc) && sp >= t.goalSP:
		g.aim(t, nil, 0)
		g.consult(w, t, pc, sp, true)
	case t.code.wanted[pc]:
		g.consult(w, t, pc, sp, false)
	default:
		if t.code.hooks[pc] && !g.done {
			g.plan(w, t)
		}
		g.move(t, pc, false)
	}
}

// consult asks the guide for a thread's next move, and makes it.
func (g *guided) consult(w *watcher, t *pace, pc, sp uint64, moved bool) {
	var move Move
	if !g.done {
		g.show(w, t, func(s *snapshot.Snapshot) { move = g.guide.Stopped(s, moved) })
	}
	for _, address := range move.Drop {
		delete(t.code.wanted, address)
	}
	g.update(t.code, move.Drop...)
	if moved || move.Step || len(move.Until) > 0 {
		g.aim(t, move.Until, max(sp, move.UntilSP))
	}
	if move.Done {
		g.finish()
	}
	g.move(t, pc, move.Step)
}

// move resumes a thread, lifting any breakpoint from its instruction for as long as that takes.
func (g *guided) move(t *pace, pc uint64, step bool) {
	t.stepping, t.asked, t.from = step || g.needs(t.code, pc), step, pc
	g.update(t.code, pc)
	if t.stepping {
		ptrace.Step(t.tid)
	} else {
		ptrace.Continue(t.tid, 0)
	}
}

// aim sets the places where a thread is to stop, or none.
func (g *guided) aim(t *pace, goals []uint64, sp uint64) {
	earlier := t.goals
	t.goals, t.goalSP = goals, sp
	g.update(t.code, slices.Concat(earlier, goals)...)
}

// show gives use a snapshot in which the code has no breakpoints.
func (g *guided) show(w *watcher, t *pace, use func(*snapshot.Snapshot)) {
	// A thread that has been killed meanwhile has nothing to show.
	_ = w.show(ptrace.Alone(t.tid), t.tid, func(s *snapshot.Snapshot) {
		s.Memory = unpatched{s.Memory, t.code}
		use(s)
	})
}

// plan asks the guide for a process's breakpoints, and adds those that tell when libraries are loaded.
func (g *guided) plan(w *watcher, t *pace) {
	g.show(w, t, func(s *snapshot.Snapshot) {
		code := t.code
		code.wanted, code.hooks = map[uint64]bool{}, map[uint64]bool{}
		for _, address := range g.guide.Breakpoints(s) {
			code.wanted[address] = true
		}
		for _, address := range loaderHooks(s) {
			code.hooks[address] = true
		}
		g.updateAll(code)
	})
}

func (g *guided) finish() {
	g.done = true
	for _, code := range g.processes {
		g.updateAll(code)
	}
}
