package module

import "github.com/backtrail/backtrail/internal/cpu"

// CallsBefore returns the calls that could end just before a return address, the likeliest first.
func (m *Image) CallsBefore(returnAddress uint64, thumb bool) []cpu.Call {
	s := m.Segment(returnAddress - 1)
	if m.Arch == nil || s == nil || !s.Executable || returnAddress-s.Address > uint64(len(s.Data)) {
		return nil
	}
	return m.Arch.CallsBefore(s.Data[:returnAddress-s.Address], returnAddress, thumb)
}
