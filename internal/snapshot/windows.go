package snapshot

import (
	"github.com/backtrail/backtrail/internal/cpu"
)

// ThreadFromContext decodes the CONTEXT structure of Windows and of minidumps. It
// returns nil if that is too short. The thread's Vector holds views of it.
func ThreadFromContext(arch *cpu.Arch, id int, context []byte) *Thread {
	general, vectors, err := arch.ContextRegisters(context)
	if err != nil {
		return nil
	}
	return &Thread{ID: id, Registers: general, Vector: vectors}
}

// FaultFromException describes a Windows exception. It keeps the parameters, and
// cuts them to the pointer size, as 64-bit tools extend the sign of 32-bit ones.
func FaultFromException(arch *cpu.Arch, thread int, code uint32, parameters []uint64) *Fault {
	const accessViolation, inPageError, guardPage = 0xc0000005, 0xc0000006, 0x80000001
	fault := &Fault{Thread: thread, Exception: code}
	for _, parameter := range parameters {
		fault.Parameters = append(fault.Parameters, arch.Wrap(parameter))
	}
	if len(parameters) >= 2 && (code == accessViolation || code == inPageError || code == guardPage) {
		fault.Address, fault.HasAddress = fault.Parameters[1], true
	}
	return fault
}

// RegionFromWindows describes memory as VirtualQuery reports it, unless it is free.
func RegionFromWindows(start, size uint64, state, protection uint32) (Region, bool) {
	const committed, free = 0x1000, 0x10000
	const readable, writable, executable, guard = 0xee, 0xcc, 0xf0, 0x100
	if state != committed || protection&guard != 0 {
		protection = 0
	}
	return Region{
		Start: start, End: start + size,
		Readable: protection&readable != 0, Writable: protection&writable != 0, Executable: protection&executable != 0,
	}, state != free
}
