package process

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/process/ptrace"
	"github.com/backtrail/backtrail/internal/procfs"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/snapshot/live"
)

// errEnded means that the process went away while we looked at it.
var errEnded = errors.New("it has ended")

// addThreads copies the registers of a frozen process.
func addThreads(c *live.Capture, f *ptrace.Frozen) error {
	for _, e := range f.Stops {
		registers, err := ptrace.ReadRegisters(e.TID)
		if errors.Is(err, unix.ESRCH) {
			continue
		} else if err != nil {
			return err
		}
		c.Arch = registers.Arch
		c.Threads = append(c.Threads, &snapshot.Thread{
			ID: e.TID, Task: taskOf(&registers), Registers: registers.Registers, Vector: registers.Vectors(), Pointer: registers.ThreadPointer(),
		})
	}
	for _, tid := range f.Blocked {
		c.Arch = cmp.Or(c.Arch, archOf(tid))
		thread := &snapshot.Thread{ID: tid}
		if sleep, ok := ptrace.SleepOf(tid, c.Arch); ok {
			thread = sleepingThread(tid, c.Arch, sleep)
		}
		c.Threads = append(c.Threads, thread)
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"Thread %d is in a wait that cannot be interrupted, so only its pc and stack pointer are known.", tid))
	}
	if len(c.Threads) == 0 {
		return errEnded
	}
	c.HasEveryThread = !f.Partial
	return nil
}

// sleepingThread returns the registers that the kernel tells of a thread that is not stopped.
func sleepingThread(tid int, arch *cpu.Arch, sleep procfs.Sleep) *snapshot.Thread {
	thread := &snapshot.Thread{ID: tid}
	thread.Registers.Put(arch.SP, sleep.SP)
	thread.Registers.Put(arch.PC, sleep.PC)
	if sleep.Number < 0 {
		return thread
	}
	thread.Task.Asleep = sleepingCall(arch, sleep)
	for i, register := range arch.Tracing.CallArguments {
		thread.Registers.Put(register, arch.Wrap(sleep.Arguments[i]))
	}
	// The instruction that made the call tells which instruction set the thread runs.
	if arch.ModeFlag != 0 {
		compact := arch.Tracing.CallInstructions[cpu.Compact]
		thread.Registers.Put(arch.Flags, 0)
		if string(procfs.Memory(tid, sleep.PC-uint64(len(compact)), len(compact))) == compact {
			thread.Registers.Put(arch.Flags, arch.ModeFlag)
		}
	}
	if arch.Tracing.NumberWord == 0 {
		thread.Registers.Put(arch.Linux.CallNumber, uint64(sleep.Number))
	}
	return thread
}

// archOf returns the CPU that a process's program is for.
func archOf(pid int) *cpu.Arch {
	arch := ptrace.Host()
	elf.Peek(procfs.Path(pid, "exe"), func(file *elf.File) { arch = cmp.Or(cpus.ForELF(file), arch) })
	return arch
}
