package module

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// ShowsCalls reports whether CallSite can tell anything: the file has its code, for a CPU whose calls we know.
func (m *Image) ShowsCalls() bool {
	return (m.Arch != nil || m.foreignCalls() != nil) &&
		slices.ContainsFunc(m.Segments, func(s Segment) bool { return s.Executable && len(s.Data) > 0 })
}

func (m *Image) foreignCalls() cpu.ForeignCalls {
	if m.ELF == nil {
		return nil
	}
	return cpu.ForeignCallsOf(m.ELF.Machine, m.ELF.Flags)
}

// CallSite returns an address inside the call that a return address follows, in
// either of ARM's states, or false if it follows none.
func (m *Image) CallSite(returnAddress uint64) (uint64, bool) {
	if m.Arch == cpu.ARM {
		returnAddress &^= 1
		return returnAddress - 1, len(m.CallsBefore(returnAddress, true)) > 0 || len(m.CallsBefore(returnAddress, false)) > 0
	}
	if m.Arch != nil {
		return returnAddress - 1, len(m.CallsBefore(returnAddress, false)) > 0
	}
	match, s := m.foreignCalls(), m.Segment(returnAddress-1)
	if match == nil || s == nil || !s.Executable || returnAddress-s.Address > uint64(len(s.Data)) || returnAddress%2 != 0 {
		return returnAddress - 1, false
	}
	size := match(&cpu.Preceding{Code: s.Data[:returnAddress-s.Address], Order: m.ELF.Order})
	return returnAddress - uint64(max(size, 1)), size > 0
}
