package module

import (
	"cmp"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
)

// JumpsInto returns where the jumps are that enter a stretch of code from outside it.
func (m *Image) JumpsInto(start, end uint64) []uint64 {
	m.code.jumpsOnce.Do(func() {
		for _, code := range m.stretches() {
			m.code.jumps = code.Jumps(m.code.jumps)
		}
		slices.SortFunc(m.code.jumps, func(a, b cpu.Jump) int { return cmp.Compare(a.To, b.To) })
	})
	jumps := m.code.jumps
	var sources []uint64
	for i := sort.Search(len(jumps), func(i int) bool { return jumps[i].To >= start }); i < len(jumps) && jumps[i].To < end; i++ {
		if from := jumps[i].From; from < start || from >= end {
			sources = append(sources, from)
		}
	}
	return sources
}
