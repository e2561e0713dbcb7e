package explain

import (
	"bytes"
	"encoding/binary"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/format/msvcname"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
)

func uncaught(ofType string) Cause {
	return Cause{Kind: UncaughtException, Summary: "it threw an exception" + ofType + " that nothing caught"}
}

// describeGCCType reads the exception that libgcc passes to RaiseException on x64.
func (c *crash) describeGCCType() string {
	if header := c.parameter(0) - exceptionLayoutOf(c.snapshot).unwind; c.exceptionClass(header) != "" {
		return c.describeType(header)
	}
	return ""
}

// describeMSVCType names a thrown type. The parameters are a magic number, the object, its
// ThrowInfo and, on x64, the base that the addresses in that count from.
func (c *crash) describeMSVCType(parameters []uint64) string {
	const typeListOffset, descriptorOffset = 12, 4
	if len(parameters) < 3 {
		return ""
	}
	throwInfo, m := parameters[2], c.snapshot.ModuleAt(parameters[2])
	if m == nil {
		return ""
	}
	// The descriptor is in writable data, which small dumps leave out, but nothing changes its name.
	image := m.Image()
	follow := func(address uint64) uint64 {
		var word [4]byte
		copy(word[:], image.Bytes(address))
		return image.FromVirtual(uint64(binary.LittleEndian.Uint32(word[:])))
	}
	mostDerived := follow(follow(throwInfo-m.Bias+typeListOffset) + 4)
	name, _, _ := bytes.Cut(image.Bytes(follow(mostDerived+descriptorOffset)+2*uint64(c.snapshot.Arch.PointerSize)), []byte{0})
	if text, ok := msvcname.TypeName(string(name[:min(len(name), maxAbortMessage)])); ok {
		return " of type " + text
	}
	// With only the PDB, the ThrowInfo's own symbol has the type: _TI2?AVerror@@.
	s, _ := image.Symbols().At(throwInfo - m.Bias)
	if rest, ok := strings.CutPrefix(s.Name, "_TI"); ok && s.Address == throwInfo-m.Bias {
		if text, ok := msvcname.TypeName("." + strings.TrimLeft(strings.TrimLeft(rest, "CVU"), "0123456789")); ok {
			return " of type " + text
		}
	}
	return ""
}

// dispatchedMSVCException returns the parameters of the C++ exception whose record is on the stack, or nil.
func (c *crash) dispatchedMSVCException() []uint64 {
	const mostSearched, magic, magicMask = 64 << 10, 0x19930520, ^uint64(3)
	word := uint64(c.snapshot.Arch.PointerSize)
	for record := c.frames[0].SP; record-c.frames[0].SP < mostSearched; record += word {
		// After the code and the flags come two pointers and a count.
		parameters := record + 8 + 3*word
		if code, _ := c.snapshot.Uint(record, 4); code == exceptionMSVC && c.field(parameters, 0)&magicMask == magic {
			return []uint64{c.field(parameters, 0), c.field(parameters, 1), c.field(parameters, 2)}
		}
	}
	return nil
}

// failedAssertion reports whether one of the innermost frames is calling the C library's
// assert, and returns the condition if it can be read. The library's own frames may be unnamed.
func (c *crash) failedAssertion() (condition string, failed bool) {
	for _, frame := range c.innermost() {
		if callee := calledFrom(&frame); callee == "_assert" || callee == "_wassert" {
			// MinGW's _assert passes a copy on to _wassert, so the outer call is the one to read.
			condition, failed = c.readCondition(&frame, callee == "_wassert"), true
		}
	}
	return condition, failed || c.isInside("_assert", "_wassert")
}

// calledFrom returns the name of the function that a frame is calling, if the instruction tells.
func calledFrom(frame *unwind.Frame) string {
	if frame.Module == nil || !frame.PC.IsReturn() {
		return ""
	}
	image := frame.Module.Image()
	for _, call := range image.Code().CallsBefore(frame.PC.Less(frame.Module.Bias).Place()) {
		if call.Kind == cpu.Indirect {
			call.Kind, call.Target.Address = cpu.Slot, slotLoadedBefore(image, call.Address)
		}
		if name, ok := image.Import(call.Target.Address); ok {
			return name
		}
		// MinGW's headers call some of its own functions through a slot, as if they were imports.
		if s, ok := image.Symbols().At(call.Target.Address); ok && s.Address == call.Target.Address {
			if name, isSlot := strings.CutPrefix(strings.TrimLeft(s.Name, "_"), "imp_"); isSlot {
				return "_" + strings.TrimLeft(name, "_")
			}
			return s.Name
		}
	}
	return ""
}

// slotLoadedBefore returns the slot that the instruction before an address loads into the
// accumulator, or zero. That is how unoptimized GCC calls an import.
func slotLoadedBefore(image *module.Image, address uint64) uint64 {
	load := map[*cpu.Arch]string{x86.AMD64: "\x48\x8b\x05", x86.I386: "\xa1"}[image.Arch]
	operand, ok := bytes.CutPrefix(image.Bytes(address-uint64(len(load))-4), []byte(load))
	switch {
	case !ok || len(operand) < 4:
		return 0
	case image.Arch == x86.AMD64:
		return address + uint64(int32(binary.LittleEndian.Uint32(operand)))
	}
	return image.FromVirtual(uint64(binary.LittleEndian.Uint32(operand)))
}

// readCondition reads the first argument of a frame's call: on x86 it is on the
// stack, and on x64 it is still in rcx, or an instruction just before the call put it there.
func (c *crash) readCondition(frame *unwind.Frame, wide bool) string {
	address := c.field(frame.SP, 0)
	if entry := &c.frames[0]; c.snapshot.Arch == x86.AMD64 && entry.SP+8 == frame.SP {
		const rcx = 2
		address = entry.State.Registers.Value(rcx)
	} else if c.snapshot.Arch == x86.AMD64 {
		address = c.constantInRCX(frame.PC.Address())
	}
	text := snapshot.Read(c.snapshot, address, maxAbortMessage)
	if wide {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(text)
	}
	if condition, _, whole := bytes.Cut(text, []byte{0}); whole && c.snapshot.ModuleAt(address) == frame.Module {
		return string(condition)
	}
	return ""
}

// constantInRCX returns the address that the instructions before a call put in rcx, directly or through rax, or zero.
func (c *crash) constantInRCX(returnAddress uint64) uint64 {
	const setUp, leaSize = 40, 7
	code := snapshot.Read(c.snapshot, returnAddress-setUp, setUp)
	for end := len(code); end >= leaSize; end-- {
		lea := string(code[end-leaSize : end-4])
		if lea == "\x48\x8d\x0d" || lea == "\x48\x8d\x05" && bytes.HasPrefix(code[end:], []byte("\x48\x89\xc1")) {
			return returnAddress - setUp + uint64(end) + uint64(int32(binary.LittleEndian.Uint32(code[end-4:])))
		}
	}
	return 0
}
