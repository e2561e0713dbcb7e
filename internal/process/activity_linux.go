package process

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// addShares measures the threads that a snapshot shows to be running, now that they run again.
func addShares(s *snapshot.Snapshot) {
	var running []int
	for _, thread := range s.Threads {
		if call, _ := s.CallOf(thread); call == nil {
			running = append(running, thread.ID)
		}
	}
	shares := measureShares(running, procfs.CPUTime)
	for _, thread := range s.Threads {
		thread.Task.CPUShare = shares[thread.ID]
	}
}

// activity is what some threads were doing just before they were stopped for good.
type activity struct {
	shares map[int]float64
	sleeps map[int]procfs.Sleep
}

func observeActivity(pids []int) activity {
	var tids []int
	for _, pid := range pids {
		tids = append(tids, procfs.Threads(pid)...)
	}
	a := activity{sleeps: map[int]procfs.Sleep{}}
	running := slices.DeleteFunc(slices.Clone(tids), func(tid int) bool { return !procfs.StatusOf(tid).InState("R") })
	a.shares = measureShares(running, procfs.CPUTime)
	for _, tid := range tids {
		if sleep, asleep := ptrace.SleepOf(tid, ptrace.Host()); asleep && sleep.Number >= 0 {
			a.sleeps[tid] = sleep
		}
	}
	return a
}

// addTo gives each thread its share, and any call that the stop itself has cut short.
func (a *activity) addTo(s *snapshot.Snapshot) {
	for _, thread := range s.Threads {
		thread.Task.CPUShare = a.shares[thread.ID]
		sleep, slept := a.sleeps[thread.ID]
		isStillThere := slept && sleep.PC == thread.Registers.Value(s.Arch.PC) && sleep.SP == thread.Registers.Value(s.Arch.SP)
		if call, _ := s.CallOf(thread); call == nil && isStillThere {
			thread.Task.Asleep = sleepingCall(s.Arch, sleep)
		}
	}
}

func sleepingCall(arch *cpu.Arch, sleep procfs.Sleep) *snapshot.Call {
	call := &snapshot.Call{Name: arch.Tracing.CallName(sleep.Number)}
	for i, argument := range sleep.Arguments {
		call.Arguments[i] = arch.Wrap(argument)
	}
	return call
}

// taskOf returns what a stopped thread's registers tell of its system call.
func taskOf(registers *ptrace.Registers) (task snapshot.Task) {
	task.NoteEntry(registers.Arch, registers.Set())
	if !registers.KnowsCall() && snapshot.IsInterruption(registers.Result()) {
		// The result may have overwritten an argument, which only a tracer can get back.
		if call := registers.Call(); call.Name != "" {
			task.Asleep = &snapshot.Call{Name: call.Name, Arguments: call.Arguments}
		}
	}
	return task
}
