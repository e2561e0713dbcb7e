package minidump

import (
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/names"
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

// host and guest are the CPUs of the process that was dumped, and of the program in it.
var host, guest = x86.AMD64, x86.I386

// noticeWOW64 changes to the program's CPU, if the dump names that of its host.
func (r *reader) noticeWOW64() {
	if r.Arch == host && r.isWOW64() {
		r.Arch = guest
	}
}

// isHosted reports whether a thread of a 32-bit program was dumped as a 64-bit one.
func (r *reader) isHosted(listed minidump.Thread) bool {
	return r.Arch == guest && isAMD64Context(listed.Context)
}

func (r *reader) isWOW64() bool {
	return r.file.Exception != nil && runs32BitCode(r.file.Exception.Context) ||
		slices.ContainsFunc(r.file.Threads, func(t minidump.Thread) bool { return runs32BitCode(t.Context) }) ||
		slices.ContainsFunc(r.file.Modules, func(m minidump.Module) bool {
			return strings.EqualFold(names.Base(m.Path), "wow64cpu.dll")
		})
}

// decodeWOW64 finds the x86 registers of a thread that has an x64 context.
func (r *reader) decodeWOW64(listed minidump.Thread) *snapshot.Thread {
	if !runs32BitCode(listed.Context) {
		area, ok := r.Uint(listed.TEB+cpuAreaSlot, 8)
		if !ok {
			return nil
		}
		return snapshot.ThreadFromContext(guest, int(listed.ID), snapshot.Read(r.Memory, area+4, x86ContextSize))
	}
	thread := snapshot.ThreadFromContext(host, int(listed.ID), listed.Context)
	thread.Registers, thread.Vector = x86.Narrow(&thread.Registers, thread.Vector)
	return thread
}

func (r *reader) wow64Remedy() string {
	if !slices.ContainsFunc(r.file.Threads, r.isHosted) {
		return ""
	}
	return " A 64-bit tool dumped this 32-bit process: take a full-memory dump, or use a 32-bit tool."
}
