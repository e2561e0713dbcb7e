package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/diagnose/culprit"
	"github.com/backtrail/backtrail/internal/diagnose/heap"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/system"
	"github.com/backtrail/backtrail/report"
)

// The remarks on a bad pointer, each of which follows the sentence of its fault.
var (
	loadedFromFreed = Reason{report.PointerFreed, "the pointer was loaded from a freed block[ of {count} bytes]"}
	pointerIsText   = Reason{report.PointerText, `the pointer is the text "{text}", as when a string has overwritten it`}
	pointerIsFill   = Reason{report.PointerFill, "the pointer is {name}, a known fill for {text}"}
	pastMapping     = Reason{report.PointerPastEnd, "that is just past the end of {name}"}
)

// fills are the patterns that tools put where a program should not read, and what each marks.
var fills = map[uint32]string{
	0xfeeefeee: "freed memory",             // the Windows heap
	0xbaadf00d: "uninitialized memory",     // the same
	0xabababab: "the bytes past a block",   // the same
	0xdddddddd: "freed memory",             // Microsoft's debug heap, and Python's
	0xcdcdcdcd: "uninitialized memory",     // the same
	0xfdfdfdfd: "the bytes around a block", // the same
	0xcccccccc: "uninitialized variables",  // MSVC's /RTCs
	0x5a5a5a5a: "freed memory",             // jemalloc
	0xa5a5a5a5: "uninitialized memory",     // the same
	0xbebebebe: "uninitialized memory",     // AddressSanitizer
	0xaaaaaaaa: "uninitialized variables",  // clang's -ftrivial-auto-var-init
	0xfefefefe: "uninitialized variables",  // GCC's
	0xdeadbeef: "memory that must not be used",
}

// badPointer adds to a refused access or jump what its pointer was.
func badPointer(e *evidence) *Finding {
	if !e.isMemoryFault() {
		return nil
	}
	f := e.next()
	if f == nil || !slices.Contains([]string{report.KindBadAccess, report.KindNullDereference, report.KindBadJump}, f.Kind) || f.Returned {
		return f
	}
	p, null := e.faultingPointer(f), f.Kind == report.KindNullDereference
	if f.Remark = e.freedSource(p); f.Remark == nil && !null && f.HasAddress && e.snapshot.ModuleAt(f.Address) == nil {
		f.Remark = e.lookOf(p, f)
	}
	return f
}

// pointer is one that a fault went through.
type pointer struct {
	value uint64
	// source is where it was loaded from, or zero unless the instructions prove that.
	source uint64
}

// faultingPointer follows the pointer back through the instructions that are sure to have led to the fault.
func (e *evidence) faultingPointer(f *Finding) pointer {
	arch, frame, registers := e.snapshot.Arch, 0, *e.registers()
	register := cpu.None
	if f.Access == report.AccessExecute {
		if !e.wasCalled() {
			return pointer{value: f.Address}
		}
		// The call may have pushed its return address; all else is as it was.
		frame, register = 1, arch.PC
		registers.Put(arch.SP, e.frames[1].SP)
	}
	for _, access := range arch.Accesses(&e.instruction) {
		if at, known := access.Address(arch, &registers); frame == 0 && known && f.Address-at < 64 && access.Base != cpu.None {
			register = access.Base
		}
	}
	value, known := registers.Get(register)
	if !known {
		return pointer{value: f.Address}
	}
	block := culprit.SureBlock(e.inside.LeadUp(&e.frames[frame]))
	if frame == 0 && len(block) > 0 {
		block = block[:len(block)-1] // the instruction at fault did nothing
	}
	if source, loaded, ok := culprit.Source(e.snapshot, block, &registers, register); ok {
		return pointer{loaded, source}
	}
	return pointer{value: value}
}

// freedSource finds the freed chunk that a pointer came from.
func (e *evidence) freedSource(p pointer) *Finding {
	if e.snapshot.System != system.Linux {
		return nil
	}
	allocator := heap.New(e.snapshot)
	// The stack is no heap, and is where most null pointers come from.
	if p.source != 0 && e.snapshot.RegionAt(p.source) != e.snapshot.RegionAt(e.sp()) {
		if chunk, ok := allocator.Freed(p.source); ok {
			return &Finding{Reason: loadedFromFreed, Number: chunk.Size}
		}
		return nil
	}
	// The pointer may be a member's address, which was computed from one that the thread still holds.
	const largestOffset = 256
	candidates := []uint64{p.value}
	for held := range e.wordsNearFault {
		if p.value-held < largestOffset && !slices.Contains(candidates, held) {
			candidates = append(candidates, held)
		}
	}
	if slices.ContainsFunc(candidates, func(value uint64) bool { return e.wasWrittenByFree(allocator, value) }) {
		return loadedFromFreed.found()
	}
	return nil
}

// wasWrittenByFree reports whether a value is one that freeing has put in a chunk. It can have come from nowhere else.
func (e *evidence) wasWrittenByFree(allocator *heap.Heap, value uint64) bool {
	if value < nullReach || e.snapshot.RegionAt(value) != nil {
		return false
	}
	// The link of a list's last chunk is the number of its own page. One that is in use again may have kept it.
	freed := false
	for at := value << 12; at>>12 == value && e.isWritable(at); at += 2 * uint64(e.snapshot.Arch.PointerSize) {
		if e.word(at, 0) == value {
			if freed = allocator.Wrote(at, value); !freed {
				return false
			}
		}
	}
	for held := range e.wordsNearFault {
		freed = freed || allocator.Wrote(held, value)
	}
	return freed
}

// wordsNearFault yields the registers at the fault, and what the innermost frames hold.
func (e *evidence) wordsNearFault(yield func(uint64) bool) {
	const mostWords = 1024
	count := 0
	for word := range e.heldWords {
		if count++; count > mostWords || !yield(word) {
			return
		}
	}
}

// lookOf tells a pointer by its value.
func (e *evidence) lookOf(p pointer, f *Finding) *Finding {
	arch := e.snapshot.Arch
	if remark := e.pastEnd(f.Address); remark != nil && f.Access != report.AccessExecute {
		return remark
	}
	if e.snapshot.RegionAt(p.value) != nil {
		return nil
	}
	low, high := uint32(p.value), uint32(p.value>>32)
	if meaning, ok := fills[low]; ok && (arch.PointerSize == 4 || high == low || high == 0 && low == 0xdeadbeef) {
		return &Finding{Reason: pointerIsFill, Name: fmt.Sprintf("%#x", p.value), Text: meaning}
	}
	if text := string(arch.Order.AppendUint(nil, p.value, arch.PointerSize)); e.isText(text, p) {
		return &Finding{Reason: pointerIsText, Text: strings.TrimRight(text, "\x00")}
	}
	return nil
}

// isText reports whether a pointer's bytes are too like text for chance. Of real pointers, many
// have four or six printable bytes, so a short one must be of one letter or have come from among more text.
func (e *evidence) isText(text string, p pointer) bool {
	const enough = 7
	printable := func(text string) bool {
		return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	}
	text = strings.TrimRight(text, "\x00")
	if len(text) < 4 || !printable(text) {
		return false
	}
	if len(text) >= enough || strings.Count(text, text[:1]) == len(text) {
		return true
	}
	before := snapshot.Read(e.snapshot, p.source-8, 8)
	return len(before) == 8 && printable(string(before))
}

// pastEnd finds the mapping that an address has just run off.
func (e *evidence) pastEnd(address uint64) *Finding {
	const nearby = 256
	end := address &^ (module.PageSize - 1)
	region := e.snapshot.RegionAt(end - 1)
	if next := e.snapshot.RegionAt(address); region == nil || region.End != end || !region.Readable || address-end >= nearby || next != nil && next.Readable {
		return nil
	}
	if place := e.placeOf(end - 1); place.Kind != report.RegionAnonymous {
		return &Finding{Reason: pastMapping, Name: place.describe()}
	}
	return &Finding{Reason: pastMapping, Name: "a mapping"}
}
