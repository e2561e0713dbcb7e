package module

import (
	"cmp"
	stdelf "debug/elf"
	"slices"
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// codeFacts is what has been learnt from an image's instructions, each part on first use.
type codeFacts struct {
	stretchesOnce, importsOnce, graphOnce sync.Once

	stretches []*cpu.Code
	// imports names the function that each slot of a GOT or IAT is bound to.
	imports map[uint64]string
	// taken marks the addresses of each stretch that are used as data.
	taken []bitmap
	// jumps holds the direct jumps that may leave a function, in order of their targets.
	jumps []cpu.Jump
}

// codeAt returns the executable stretch that holds an address, or nil.
func (m *Image) codeAt(address uint64) *cpu.Code {
	for _, code := range m.stretches() {
		if address-code.Address < uint64(len(code.Bytes)) {
			return code
		}
	}
	return nil
}

func (m *Image) stretches() []*cpu.Code {
	m.code.stretchesOnce.Do(func() {
		for i := range m.Segments {
			if s := &m.Segments[i]; m.Arch != nil && s.Executable && len(s.Data) > 0 {
				m.code.stretches = append(m.code.stretches, m.newCode(s))
			}
		}
	})
	return m.code.stretches
}

func (m *Image) newCode(s *Segment) *cpu.Code {
	code := &cpu.Code{Arch: m.Arch, Address: s.Address, Bytes: s.Data, Bounds: m.functionBounds, Name: m.calleeName}
	if m.ELF == nil {
		code.CalleesPop = m.Arch == cpu.I386
		return code
	}
	code.Entry = m.Entry
	if got := cmp.Or(m.ELF.Section(".got.plt"), m.ELF.Section(".got")); got != nil {
		code.GOT = got.Address
	}
	// A segment may also hold headers and constants, which must not be read as code.
	size := uint64(len(s.Data))
	low, high := size, uint64(0)
	for i := range m.ELF.Sections {
		section := &m.ELF.Sections[i]
		if into := section.Address - s.Address; section.Flags&stdelf.SHF_EXECINSTR != 0 && into < size {
			low, high = min(low, into), max(high, into+min(section.Size, size-into))
		}
	}
	if low < high {
		code.Address, code.Bytes = s.Address+low, s.Data[low:high]
	}
	return code
}

// functionBounds is Extent, which also tells a function from a part of one.
func (m *Image) functionBounds(address uint64) (cpu.Function, bool) {
	start, end, ok := m.Extent(address)
	if !ok || m.InPLT(address) {
		return cpu.Function{}, false
	}
	f := cpu.Function{Start: start, End: end}
	if s, ok := m.Symbols().At(start); ok {
		name, _, isCold := strings.Cut(s.Name, ".cold")
		if f.Part = isCold || s.Address != start && m.PE != nil; isCold {
			if owners := m.Symbols().Named(name); len(owners) == 1 {
				f.Owner = owners[0].Address
			}
		}
	}
	if m.Arch.LR != cpu.None {
		return f, true
	}
	if r, ok := m.Rule(start); ok && !r.Signal {
		f.Part = f.Part || r.CFA.Register != m.Arch.SP || r.CFA.Offset != int64(m.PointerSize)
	}
	return f, true
}

// InPLT reports whether an address is among the stubs, which run into one another.
func (m *Image) InPLT(address uint64) bool {
	return m.ELF != nil && slices.ContainsFunc(elf.PLTSections, func(name string) bool {
		plt := m.ELF.Section(name)
		return plt != nil && address-plt.Address < plt.Size
	})
}

// calleeName returns the name of the function that starts at an address, or that a slot there is bound to.
func (m *Image) calleeName(address uint64) string {
	if m.codeAt(address) == nil {
		return m.slotName(m.slotAddress(address))
	}
	if s, ok := m.Symbols().At(address); ok && s.Address == address {
		return s.Name
	}
	return ""
}

// RuleFromCode returns the frame rule that a function's own instructions give for a pc.
// In a thread's root function, the return address is Undefined.
func (m *Image) RuleFromCode(pc cpu.PC, thumb bool) (rule.Rule, bool) {
	if code := m.codeAt(pc.Lookup()); code != nil {
		return code.Rule(pc, thumb)
	}
	return rule.Rule{}, false
}

// RuleInEpilogue is cpu.Code's.
func (m *Image) RuleInEpilogue(address uint64, thumb bool) (rule.Rule, bool) {
	if code := m.codeAt(address); code != nil {
		return code.RuleInEpilogue(address, thumb)
	}
	return rule.Rule{}, false
}

// Readings is cpu.Code's.
func (m *Image) Readings(pc cpu.PC, thumb bool) []rule.Rule {
	if code := m.codeAt(pc.Lookup()); code != nil {
		return code.Readings(pc, thumb)
	}
	return nil
}

// StartsThread is cpu.Code's.
func (m *Image) StartsThread(address uint64, thumb bool) (starts, parentToo bool) {
	if code := m.codeAt(address); code != nil && m.ELF != nil {
		return code.StartsThread(address, thumb)
	}
	return false, false
}

// CFAOffset returns how far the CFA is above a register at a pc, if the instructions fix that.
func (m *Image) CFAOffset(pc cpu.PC, thumb bool, register cpu.Register) (int64, bool) {
	if code := m.codeAt(pc.Lookup()); code != nil {
		return code.CFAOffset(pc, thumb, register)
	}
	return 0, false
}

// FrameSize returns the CFA less the stack pointer at a pc, even where there is a
// frame pointer. It is not fixed after alloca, or once the stack is realigned.
func (m *Image) FrameSize(pc cpu.PC, thumb bool) (size uint64, ok bool) {
	if m.Arch == nil {
		return 0, false
	}
	offset, ok := m.CFAOffset(pc, thumb, m.Arch.SP)
	return uint64(offset), ok && offset >= 0
}

// FunctionAround is Extent, which falls back on the instructions in stripped code without tables.
func (m *Image) FunctionAround(address uint64, thumb bool) (cpu.Function, bool) {
	if code := m.codeAt(address); code != nil && !m.InPLT(address) {
		return code.FunctionAround(address, thumb)
	}
	return cpu.Function{}, false
}

// ConstantArgument returns the first argument of a call, where the code before it proves that.
func (m *Image) ConstantArgument(returnAddress uint64, thumb bool) (uint64, bool) {
	if code := m.codeAt(returnAddress - 1); code != nil {
		return code.ConstantArgument(returnAddress, thumb)
	}
	return 0, false
}

// Restores reports whether a register may be written between an address and its function's return.
func (m *Image) Restores(register cpu.Register, address uint64, thumb bool) bool {
	code := m.codeAt(address)
	return code == nil || code.Restores(register, address, thumb)
}

// CallsBefore returns the calls that could end just before a return address, the likeliest first.
func (m *Image) CallsBefore(returnAddress uint64, thumb bool) []cpu.Call {
	if code := m.codeAt(returnAddress - 1); code != nil {
		return m.placeSlots(code.CallsBefore(returnAddress, thumb))
	}
	return nil
}

// Branches returns a function's calls, and the jumps that leave it.
func (m *Image) Branches(start, end uint64, thumb bool) []cpu.Call {
	if code := m.codeAt(start); code != nil {
		return m.placeSlots(code.Branches(start, end, thumb))
	}
	return nil
}

// Stub returns where a PLT stub, import thunk or veneer jumps: through a slot, or directly.
func (m *Image) Stub(address uint64, thumb bool) (cpu.Call, bool) {
	if code := m.codeAt(address); code != nil {
		if jump, ok := code.Stub(address, thumb); ok {
			return m.placeSlots([]cpu.Call{jump})[0], true
		}
	}
	return cpu.Call{}, false
}

func (m *Image) placeSlots(calls []cpu.Call) []cpu.Call {
	for i := range calls {
		if calls[i].Kind == cpu.Slot {
			calls[i].Target = m.slotAddress(calls[i].Target)
		}
	}
	return calls
}

// slotAddress turns an address as an instruction gives it into the image's own.
// 32-bit Windows code counts from the base that it was linked for.
func (m *Image) slotAddress(address uint64) uint64 {
	if m.PE != nil && m.Arch == cpu.I386 {
		return address - m.PE.Base
	}
	return address
}
