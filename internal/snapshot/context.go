package snapshot

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// contextLayout says where a CONTEXT structure keeps the registers. See <winnt.h>
// and, for ARM, Breakpad's minidump_cpu_arm.h and minidump_cpu_arm64.h.
type contextLayout struct {
	// kindAt is the offset of ContextFlags, and flagsAt that of the CPU's own flags.
	kindAt, flagsAt uint64
	// wordsAt is the offset of words, which are nil if they are in DWARF's order.
	wordsAt uint64
	words   []cpu.Register
	// vectorsAt is the offset of a register set as Linux lays it out, if ContextFlags has hasVectors.
	vectorsAt  uint64
	hasVectors uint32
}

func contextLayoutOf(arch *cpu.Arch, context []byte) contextLayout {
	const oldARM64 = 0x80
	switch {
	case arch == cpu.AMD64:
		return contextLayout{48, 68, 120, []cpu.Register{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16}, 256, 0x8}
	case arch == cpu.I386:
		return contextLayout{0, 192, 156, []cpu.Register{7, 6, 3, 2, 1, 0, 5, 8, cpu.None, cpu.None, 4}, 204, 0x20}
	case arch == cpu.ARM:
		return contextLayout{0, 68, 4, nil, 80, 0x4}
	case len(context) > 3 && context[3] == oldARM64:
		return contextLayout{0, 272, 8, nil, 284, 0x4}
	}
	return contextLayout{0, 4, 8, nil, 272, 0x4}
}

// ThreadFromContext decodes the CONTEXT structure of Windows and of minidumps. It
// returns nil if that is too short. The thread's Vector holds views of it.
func ThreadFromContext(arch *cpu.Arch, id int, context []byte) *Thread {
	layout := contextLayoutOf(arch, context)
	if layout.words == nil {
		for register := range arch.PC + 1 {
			layout.words = append(layout.words, register)
		}
	}
	thread := &Thread{ID: id}
	c := cursor.At(context, cursor.Little, layout.wordsAt)
	for _, register := range layout.words {
		thread.Registers.Put(register, c.Uint(arch.PointerSize))
	}
	c.Seek(layout.flagsAt)
	thread.Registers.Put(arch.Flags, uint64(c.U32()))
	c.Seek(layout.kindAt)
	kind := c.U32()
	if c.Err() != nil {
		return nil
	}
	// On x86, the flags can say that only the registers that control the flow were taken.
	const control, integer = 1, 2
	if arch == cpu.I386 && kind&(control|integer) == control {
		thread.Registers.Keep(1<<arch.PC | 1<<arch.SP | 1<<arch.FP)
	}
	if c.Seek(layout.vectorsAt); kind&layout.hasVectors != 0 {
		thread.Vector = VectorRegisters(arch, c.Rest())
	}
	return thread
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
