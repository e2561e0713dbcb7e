package ptrace

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/procfs"
)

// Call is a system call. Its Name is empty if the CPU's table lacks it.
type Call struct {
	Name      string
	Arguments [6]uint64
}

// Call returns the system call that the thread is entering or leaving, if it is.
// Unless KnowsCall, it is misled by a thread that a signal handler has returned to the same place.
func (r *Registers) Call() Call {
	tracing := &r.Arch.Tracing
	number := r.Value(r.Arch.Linux.CallNumber)
	if r.KnowsCall() {
		number = r.word(tracing.NumberWord)
	}
	call := Call{Name: tracing.CallName(int64(number))}
	if call.Name == "" {
		return Call{}
	}
	instruction := r.CallInstruction()
	code := r.Code(r.PC()-uint64(len(instruction)), len(instruction))
	if code != instruction && (code != "" || !r.KnowsCall()) {
		return Call{}
	}
	for i, register := range tracing.CallArguments {
		call.Arguments[i] = r.Value(register)
	}
	if tracing.FirstArgumentWord != 0 {
		call.Arguments[0] = r.word(tracing.FirstArgumentWord)
	} else if tracing.NumberNote != 0 {
		sleep, ok := r.sleepIn(number)
		if !ok {
			return Call{}
		}
		call.Arguments = sleep.Arguments
	}
	return call
}

// KnowsCall reports whether the kernel itself tells if the thread is in a system call.
func (r *Registers) KnowsCall() bool { return r.Arch.Tracing.NumberWord != 0 }

// sleepIn has /proc show the arguments of a call that the kernel has forgotten, by reminding it for a moment.
func (r *Registers) sleepIn(number uint64) (procfs.Sleep, bool) {
	note := r.Arch.Tracing.NumberNote
	previous, err := transferSet(unix.PTRACE_GETREGSET, r.TID, note, make([]byte, 4))
	if err != nil {
		return procfs.Sleep{}, false
	}
	_, _ = transferSet(unix.PTRACE_SETREGSET, r.TID, note, binary.NativeEndian.AppendUint32(nil, uint32(number)))
	sleep, ok := procfs.SleepOf(r.TID)
	_, _ = transferSet(unix.PTRACE_SETREGSET, r.TID, note, previous)
	return sleep, ok && sleep.Number >= 0
}

// CallInstruction returns the instruction with which the thread would make a system call.
func (r *Registers) CallInstruction() string { return r.Arch.Tracing.CallInstructions[r.Mode()] }

// SetCall loads the registers for a call that the CPU's table has.
func (r *Registers) SetCall(call Call) {
	r.Put(r.Arch.Linux.CallNumber, uint64(slices.Index(r.Arch.Tracing.CallNames, call.Name)))
	for i, register := range r.Arch.Tracing.CallArguments {
		r.Put(register, call.Arguments[i])
	}
}

// Result returns that of the call that the thread is leaving: a count, or an errno negated.
func (r *Registers) Result() int64 {
	unused := 64 - 8*r.Arch.PointerSize
	return int64(r.Value(r.Arch.Linux.CallResult)) << unused >> unused
}
