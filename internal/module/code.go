package module

import (
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/codeflow"
	"github.com/backtrail/backtrail/internal/cpu"
)

// codeFacts is what has been learnt from an image's instructions, each part on first use.
type codeFacts struct {
	once, importsOnce sync.Once

	flow    *codeflow.Code
	imports map[uint64]string
}

// Code returns the image's instructions. It is empty if the file has none, or is for a CPU that we cannot unwind.
func (m *Image) Code() *codeflow.Code {
	m.code.once.Do(func() {
		source := codeflow.Source{Arch: m.Arch, Bounds: m.functionBounds, Name: m.calleeName, Pointers: m.reader().pointers}
		for i := range m.Segments {
			if s := &m.Segments[i]; m.Arch != nil && s.Executable && len(s.Data) > 0 {
				source.Stretches = append(source.Stretches, m.instructionsIn(s))
			}
		}
		m.reader().describeCode(&source)
		m.code.flow = codeflow.New(source)
	})
	return m.code.flow
}

// instructionsIn leaves out a segment's headers and constants, which must not be read as code.
func (m *Image) instructionsIn(s *Segment) cpu.Stretch {
	size := uint64(len(s.Data))
	low, high := size, uint64(0)
	for _, section := range m.Sections {
		if into := section.Address - s.Address; section.Code && into < size {
			low, high = min(low, into), max(high, into+min(section.Size, size-into))
		}
	}
	if low < high {
		return cpu.Stretch{Address: s.Address + low, Bytes: s.Data[low:high]}
	}
	return cpu.Stretch{Address: s.Address, Bytes: s.Data}
}

// functionBounds is Extent, which also tells a function from a part of one.
func (m *Image) functionBounds(address uint64) (codeflow.Function, bool) {
	start, end, ok := m.Extent(address)
	if !ok || m.InPLT(address) {
		return codeflow.Function{}, false
	}
	f := codeflow.Function{Start: start, End: end}
	if s, ok := m.Symbols().At(start); ok {
		name, _, isCold := strings.Cut(s.Name, ".cold")
		if f.Part = isCold || s.Address != start && m.Format == PE; isCold {
			if owners := m.Symbols().Named(name); len(owners) == 1 {
				f.Owner = owners[0].Address
			}
		}
	}
	if !m.Arch.CallPushes() {
		return f, true
	}
	// A table that does not start with a bare return address is a part's.
	if r, ok := m.Rule(start); ok && !r.Signal {
		f.Part = f.Part || r.CFA.Register != m.Arch.SP || r.CFA.Offset != int64(m.PointerSize)
	}
	return f, true
}

// calleeName returns the name of the function that starts at an address, or that a slot there is bound to.
func (m *Image) calleeName(address uint64) string {
	if !m.Code().Holds(address) {
		return m.importsBySlot()[address]
	}
	if s, ok := m.Symbols().At(address); ok && s.Address == address {
		return s.Name
	}
	return ""
}

// FunctionAround is Extent, which falls back on the instructions in stripped code without tables.
func (m *Image) FunctionAround(at cpu.Place) (codeflow.Function, bool) {
	if m.InPLT(at.Address) {
		return codeflow.Function{}, false
	}
	return m.Code().FunctionAround(at)
}
