package minidump

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// A 64-bit tool dumps a 32-bit process as the 64-bit process that hosts it.
const (
	// The bits of ContextFlags that name the CPU, and where each CPU's context has them.
	contextX86, contextAMD64 = 0x10000, 0x100000
	amd64FlagsAt             = 48
	// codeSegment32 is cs while a thread runs 32-bit code.
	codeSegment32, amd64CodeSegmentAt = 0x23, 56
	// cpuAreaSlot is TlsSlots[1] of a 64-bit TEB. It points to four bytes and then
	// the x86 context of a thread that has left 32-bit code.
	cpuAreaSlot    = 0x1488
	x86ContextSize = 716
)

func wordAt(context []byte, offset uint64) uint32 {
	c := cursor.At(context, cursor.Little, offset)
	return c.U32()
}

// isAMD64Context tells the two kinds apart. An x86 one can be as long, with its extended state.
func isAMD64Context(context []byte) bool {
	const amd64ContextSize, cpuMask = 1232, 0x07ffff00
	return len(context) >= amd64ContextSize && wordAt(context, amd64FlagsAt)&cpuMask == contextAMD64
}

func runs32BitCode(context []byte) bool {
	if isAMD64Context(context) {
		return uint16(wordAt(context, amd64CodeSegmentAt)) == codeSegment32
	}
	return len(context) == x86ContextSize && wordAt(context, 0)&contextX86 != 0
}

func (r *reader) isWOW64() bool {
	return r.file.Exception != nil && runs32BitCode(r.file.Exception.Context) ||
		slices.ContainsFunc(r.file.Threads, func(t minidump.Thread) bool { return runs32BitCode(t.Context) }) ||
		slices.ContainsFunc(r.file.Modules, func(m minidump.Module) bool {
			return strings.EqualFold(module.BaseName(m.Path), "wow64cpu.dll")
		})
}

// decodeWOW64 finds the x86 registers of a thread that has an x64 context.
func (r *reader) decodeWOW64(listed minidump.Thread) *snapshot.Thread {
	if !runs32BitCode(listed.Context) {
		area, ok := r.Uint(listed.TEB+cpuAreaSlot, 8)
		if !ok {
			return nil
		}
		return snapshot.ThreadFromContext(cpu.I386, int(listed.ID), snapshot.Read(r.Memory, area+4, x86ContextSize))
	}
	wide := snapshot.ThreadFromContext(cpu.AMD64, int(listed.ID), listed.Context)
	thread := &snapshot.Thread{ID: wide.ID, Vector: map[cpu.Register][]byte{}}
	// The x64 numbers of eax, ecx, edx, ebx, esp, ebp, esi, edi, eip and eflags.
	for i, register := range []cpu.Register{0, 2, 1, 3, 7, 6, 4, 5, 16, 33} {
		thread.Registers.Put(cpu.Register(i), cpu.I386.Wrap(wide.Registers.Value(register)))
	}
	const wideXMM0, narrowXMM0 = 17, 21
	for i := range cpu.Register(8) {
		if value := wide.Vector[wideXMM0+i]; value != nil {
			thread.Vector[narrowXMM0+i] = value
		}
	}
	return thread
}

func (r *reader) wow64Remedy() string {
	if r.Arch != cpu.I386 || !slices.ContainsFunc(r.file.Threads, func(t minidump.Thread) bool { return isAMD64Context(t.Context) }) {
		return ""
	}
	return " A 64-bit tool dumped this 32-bit process: take a full-memory dump, or use a 32-bit tool."
}
