package module

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/cpu/cpus"
)

// ShowsCalls reports whether CallSite can tell anything: the file has its code, for a CPU whose calls we know.
func (m *Image) ShowsCalls() bool {
	return (m.Arch != nil || m.foreignCalls() != nil) && m.HasCode()
}

func (m *Image) foreignCalls() cpus.ForeignCalls {
	if file := elfOf(m); file != nil {
		return cpus.ForeignCallsOf(file.Machine, file.Flags)
	}
	return nil
}

// CallsBefore returns the calls that could end just before a return address, in any of the CPU's instruction sets.
func (m *Image) CallsBefore(returnAddress uint64) (calls []cpu.Call) {
	for _, mode := range m.Arch.Modes() {
		calls = append(calls, m.Code().CallsBefore(cpu.Place{Address: m.Arch.PlaceOf(returnAddress).Address, Mode: mode})...)
	}
	return calls
}

// CallSite returns an address inside the call that a return address follows, or false if it follows none.
func (m *Image) CallSite(returnAddress uint64) (uint64, bool) {
	if m.Arch != nil {
		return m.Arch.PlaceOf(returnAddress).Address - 1 - m.Arch.DelaySlot, len(m.CallsBefore(returnAddress)) > 0
	}
	match, s := m.foreignCalls(), m.Segment(returnAddress-1)
	if match == nil || s == nil || !s.Executable || returnAddress-s.Address > uint64(len(s.Data)) || returnAddress%2 != 0 {
		return returnAddress - 1, false
	}
	size := match(&cpus.Preceding{Code: s.Data[:returnAddress-s.Address], Order: elfOf(m).Order})
	return returnAddress - uint64(max(size, 1)), size > 0
}
