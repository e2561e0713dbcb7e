package blocking

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/process/ptrace"
)

// maxIdleRuns ends the runs of a call that fails with EINTR of its own accord, as one on a FUSE file may.
const maxIdleRuns = 100

// unfinished is a call that was cut short. Its thread is sent back to the call's
// instruction to do the rest, and then given its registers back with the whole result.
type unfinished struct {
	call
	behaviour
	// registers are as the call left them. next is what the thread is to run.
	registers ptrace.Registers
	next      ptrace.Call
	// done is the count so far.
	done uint64
	// running is set between the two stops of the next call.
	running bool
	// idleRuns counts the times that the call has ended early with no signal or stop to explain it.
	idleRuns int

	limit timeout
	// since is when the call began to wait, or last made progress.
	since time.Time
}

// cutShort returns the call that a thread is leaving too soon, or nil.
func cutShort(tid int) *unfinished {
	registers, err := ptrace.ReadRegisters(tid)
	if err != nil || registers.Result() <= 0 && registers.Result() != -int64(unix.EINTR) {
		return nil
	}
	u := &unfinished{registers: registers, next: registers.Call()}
	u.call = call{u.next, tid, registers.Arch}.unwrapped()
	var suffers bool
	if u.behaviour, suffers = behaviourOf(u.call); !suffers || registers.Result() > 0 && !u.add(registers.Result()) {
		return nil
	}
	return u
}

// add counts what was done, and reports whether more is left.
func (u *unfinished) add(count int64) (more bool) {
	u.done += uint64(count)
	if u.rest != nil {
		u.next, more = u.rest(u.call, u.done)
	}
	return more
}

// begin takes over a call that has been waiting since some time.
func (u *unfinished) begin(since time.Time) {
	if u.since = since; u.timeout != nil {
		u.limit = u.timeout(u.call)
	}
	u.rewind()
}

// rewind has the thread make the next call. That has the whole timeout, so we must end it at the deadline.
func (u *unfinished) rewind() {
	registers := u.registers
	registers.SetCall(u.next)
	u.setStackArguments(u.next)
	registers.Put(u.arch.PC, registers.PC()-uint64(len(registers.CallInstruction())))
	_ = registers.Write()
}

// setStackArguments is for the calls whose rest differs in one of the last two arguments. Others have no room for those.
func (u *unfinished) setStackArguments(call ptrace.Call) {
	if u.Name == "splice" || u.Name == "copy_file_range" {
		_ = u.registers.SetStackArguments(call.Arguments)
	}
}

// left returns the time until the deadline.
func (u *unfinished) left() time.Duration {
	if u.limit.after <= 0 {
		return math.MaxInt64
	}
	return u.limit.after - time.Since(u.since)
}

// returned takes the result of the next call, and reports whether it was the last.
func (u *unfinished) returned() (over bool) {
	// These are ERESTARTSYS and ERESTART_RESTARTBLOCK, the first and last of the kernel's own results.
	const firstRestart, lastRestart = 512, 516
	registers, err := ptrace.ReadRegisters(u.tid)
	if err != nil {
		return true
	}
	result := registers.Result()
	woken := -result == int64(unix.EINTR) || -result >= firstRestart && -result <= lastRestart
	switch u.idleRuns++; {
	case result > 0 && u.add(result):
		u.idleRuns, u.since = 0, time.Now()
	case !woken:
		u.end(result)
		return true
	case u.left() <= 0:
		u.end(-int64(u.limit.errno))
		return true
	case u.idleRuns > maxIdleRuns:
		u.interrupt()
		return true
	}
	u.rewind()
	return false
}

// end returns from the call with its count, or else with a result.
func (u *unfinished) end(result int64) {
	if u.done > 0 {
		result = int64(u.done)
	}
	u.setStackArguments(u.Call)
	_ = u.registers.Return(result)
}

// interrupt ends the call as a signal's handler does.
func (u *unfinished) interrupt() { u.end(-int64(unix.EINTR)) }

// isEchoOf reports whether this is no new call: a signal handler has returned to just after an earlier one, which it interrupted.
func (u *unfinished) isEchoOf(earlier *unfinished) bool {
	now, then := &u.registers, &earlier.registers
	return !now.KnowsCall() && now.PC() == then.PC() && now.SP() == then.SP() && u.Arguments[0] != earlier.Arguments[0]
}
