package ptrace

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/signals"
)

// errKilled means that a thread is ending, and no longer does as it is told.
var errKilled = errors.New("it has ended")

// LeaveExec takes a process from its Exec event to its first instruction, and stops it there.
// Before that, the result of execve would overwrite a register.
func LeaveExec(pid int) error {
	// PTRACE_SYSCALL would not stop there on ARM.
	if err := Interrupt(pid); err != nil {
		return err
	}
	Continue(pid, 0)
	e, err := Await(pid)
	if err != nil || e.Kind != Trap {
		return errors.Join(errKilled, err)
	}
	if e.IsJobStop() {
		// Job control has stopped the process, and it must stay stopped after the caller resumes it.
		return Interrupt(pid)
	}
	return nil
}

// FollowsCall reports whether the instruction before the pc makes a system call.
func (r *Registers) FollowsCall() bool {
	instruction := r.CallInstruction()
	return r.Code(r.PC()-uint64(len(instruction)), len(instruction)) == instruction
}

// MakeCall has a stopped thread make a system call, and puts it back as it was. Any signal that it was
// about to get is dropped. Unless it has just made a call of its own, no other thread may be running.
func MakeCall(tid int, number uint64, arguments ...uint64) (result uint64, err error) {
	before, err := ReadRegisters(tid)
	if err != nil {
		return 0, err
	}
	mask, all := signals.Set{}, signals.All()
	if err := cmp.Or(requestWith(unix.PTRACE_GETSIGMASK, tid, signals.SetSize, &mask), requestWith(unix.PTRACE_SETSIGMASK, tid, signals.SetSize, &all)); err != nil {
		return 0, err
	}
	defer func() {
		err = cmp.Or(err, before.Write(), requestWith(unix.PTRACE_SETSIGMASK, tid, signals.SetSize, &mask))
	}()

	call, instruction := before, before.CallInstruction()
	if pc := before.Arch.PlaceOf(before.PC()).Address; before.FollowsCall() {
		call.Put(call.Arch.PC, pc-uint64(len(instruction)))
	} else {
		defer unix.PtracePokeText(tid, uintptr(pc), []byte(before.Code(pc, len(instruction)))) //nolint:errcheck // It fails only if the next does.
		if _, err := unix.PtracePokeText(tid, uintptr(pc), []byte(instruction)); err != nil {
			return 0, err
		}
	}
	call.Put(call.Arch.Linux.CallNumber, number)
	var six [6]uint64
	for i, argument := range arguments {
		call.Put(call.Arch.Tracing.CallArguments[i], argument)
		six[i] = argument
	}
	const roomForArguments = 32
	call.Put(call.Arch.SP, call.SP()-roomForArguments)
	if err := cmp.Or(call.SetStackArguments(six), call.Write()); err != nil {
		return 0, err
	}
	if err := runThroughCall(tid); err != nil {
		return 0, err
	}
	after, err := ReadRegisters(tid)
	if err != nil {
		return 0, err
	}
	if errno := -after.Result(); errno > 0 && errno < 4096 {
		return 0, unix.Errno(errno)
	}
	return after.Value(after.Arch.Linux.CallResult), nil
}

// runThroughCall runs a thread, whose signals are blocked, to the end of its next system call.
// A stop that comes in between is put off until then.
func runThroughCall(tid int) error {
	owed, trapped := unix.Signal(0), false
	for stops := 0; stops < 2; {
		ContinueToCall(tid, owed)
		e, err := Await(tid)
		switch owed = 0; {
		case err == nil && e.Kind == SystemCall:
			stops++
		case err == nil && e.Kind == Trap:
			trapped = true
		case err == nil && e.Kind == Signal && e.Signal == unix.SIGSTOP:
			owed = e.Signal
		default:
			return errors.Join(errKilled, err)
		}
	}
	if trapped {
		return Interrupt(tid)
	}
	return nil
}
