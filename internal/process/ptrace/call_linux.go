package ptrace

import (
	"cmp"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/procfs"
)

// Call is a system call. Its Name is empty if the CPU's table lacks it.
type Call struct {
	Name      string
	Arguments [6]uint64
}

// Call returns the system call that the thread is entering or leaving, if it is.
// Where KnowsCall is false it guesses from the pc, and so sees a call in a thread that a signal handler has returned to just after one.
func (r *Registers) Call() Call {
	tracing := &r.Arch.Tracing
	number := r.Value(r.Arch.Linux.CallNumber)
	if r.KnowsCall() {
		number = r.word(tracing.NumberWord)
	} else if tracing.Flagged != nil {
		number = r.Arch.FlaggedCallNumber(&r.Registers, r.readWord)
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
	call.Arguments = r.Arch.SystemCallArguments(&r.Registers, r.readWord)
	if !r.restoreArgument(&call, number) {
		return Call{}
	}
	return call
}

// restoreArgument gets back the one that the call's result has overwritten, if any. It fails if there was no call after all.
func (r *Registers) restoreArgument(call *Call, number uint64) bool {
	switch tracing := &r.Arch.Tracing; {
	case tracing.FirstArgumentWord != 0:
		call.Arguments[0] = r.word(tracing.FirstArgumentWord)
	case tracing.NumberNote != 0:
		sleep, ok := r.sleepIn(number)
		call.Arguments = sleep.Arguments
		return ok
	case tracing.FirstArgumentInProc:
		sleep, ok := procfs.SleepOf(r.TID)
		call.Arguments[0] = r.Arch.Wrap(sleep.Arguments[0])
		return ok && sleep.Number >= 0
	case tracing.Flagged != nil:
		call.Arguments[3] = r.keptByKernel(tracing.Flagged.FourthArgument)
		return !r.isBackFromHandler()
	}
	return true
}

// keptByKernel returns a register that the register set shows as zero.
func (r *Registers) keptByKernel(register cpu.Register) uint64 {
	var value uintptr
	_ = requestWith(unix.PTRACE_PEEKUSR, r.TID, uintptr(register), &value)
	return uint64(value)
}

// isBackFromHandler reports whether a thread that stands just after a system call has come back there from a
// signal handler, and is not leaving the call. It is for MIPS, which flags a call's failure in a register of its own.
func (r *Registers) isBackFromHandler() bool {
	if r.Result() < 0 && r.keptByKernel(r.Arch.Tracing.Flagged.FailedNumber) == 0 && r.Result() > -r.Arch.Tracing.FirstCall {
		return true
	}
	// Only newer kernels keep the number of the last call.
	sleep, _ := procfs.SleepOf(r.TID)
	return r.Arch.Tracing.CallName(sleep.Number) == "" && slices.Contains(r.Arch.Linux.FinalCalls, sleep.Number)
}

// KnowsCall reports whether the kernel itself tells if the thread is in a system call.
func (r *Registers) KnowsCall() bool { return r.Arch.Tracing.NumberWord != 0 }

// sleepIn reads a stopped thread's arguments from /proc, which shows them only while the
// kernel has a call's number for the thread. So it sets the number, and then puts the old one back.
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
	number, _ := r.Arch.Tracing.NumberOf(call.Name)
	r.Put(r.Arch.Linux.CallNumber, number)
	for i, register := range r.Arch.Tracing.CallArguments {
		r.Put(register, call.Arguments[i])
	}
}

// SetStackArguments writes those of a call that have no register, if the CPU has such. The stack must have room for them.
func (r *Registers) SetStackArguments(arguments [6]uint64) error {
	for i, register := range r.Arch.Tracing.CallArguments {
		if register != cpu.None {
			continue
		}
		if _, err := unix.PtracePokeData(r.TID, uintptr(r.Arch.StackArgument(&r.Registers, i)), r.AppendWord(nil, arguments[i])); err != nil {
			return err
		}
	}
	return nil
}

// Result returns that of the call that the thread is leaving: a count, or an errno negated.
func (r *Registers) Result() int64 { return r.Arch.SystemCallResult(&r.Registers) }

// Return gives the thread these registers, with a result for the call that it is leaving.
func (r *Registers) Return(result int64) error {
	if flagged := r.Arch.Tracing.Flagged; flagged != nil {
		if r.Put(flagged.Flag, 0); result < 0 {
			r.Put(flagged.Flag, 1)
			result = -result
		} else {
			// Clear the kernel's note that the call failed, or it would take a count of 512 for ERESTARTSYS.
			_, _, _ = unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_POKEUSR, uintptr(r.TID), uintptr(flagged.FailedNumber), 0, 0, 0)
		}
	}
	r.Put(r.Arch.Linux.CallResult, uint64(result))
	return r.Write()
}

// SleepOf is procfs.SleepOf, but mends what some CPUs' kernels get wrong of the call.
func SleepOf(tid int, arch *cpu.Arch) (procfs.Sleep, bool) {
	sleep, asleep := procfs.SleepOf(tid)
	tracing := &arch.Tracing
	if !asleep || sleep.Number < 0 || !tracing.FirstArgumentInProc && tracing.Flagged == nil {
		return sleep, asleep
	}
	instruction := tracing.CallInstructions[cpu.Standard]
	if string(procfs.Memory(tid, sleep.PC-uint64(len(instruction)), len(instruction))) != instruction {
		return procfs.Sleep{Number: -1, SP: sleep.SP, PC: sleep.PC}, true
	}
	if tracing.Flagged == nil {
		return sleep, true
	}
	var registers cpu.Registers
	registers.Put(arch.PC, sleep.PC)
	registers.Put(arch.SP, sleep.SP)
	for i, register := range tracing.CallArguments {
		registers.Put(register, arch.Wrap(sleep.Arguments[i]))
	}
	read := func(address uint64) (uint64, bool) {
		word := procfs.Memory(tid, address, arch.PointerSize)
		return arch.Order.Uint(word), word != nil
	}
	sleep.Number = cmp.Or(int64(arch.FlaggedCallNumber(&registers, read)), sleep.Number)
	sleep.Arguments = arch.SystemCallArguments(&registers, read)
	return sleep, true
}
