package module

import (
	"cmp"
	"slices"
	"sort"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/parallel"
)

// JumpsInto returns where the jumps are that enter a stretch of code from outside it.
func (m *Image) JumpsInto(start, end uint64) []uint64 {
	return m.branchesInto(start, end, func(j cpu.Jump) bool { return !j.Call && (j.From < start || j.From >= end) })
}

// CallsTo returns where the direct calls of a function are.
func (m *Image) CallsTo(function uint64) []uint64 {
	return m.branchesInto(function, function+1, func(j cpu.Jump) bool { return j.Call })
}

func (m *Image) branchesInto(start, end uint64, wanted func(cpu.Jump) bool) []uint64 {
	m.readCallGraph()
	jumps := m.code.jumps
	var sources []uint64
	for i := sort.Search(len(jumps), func(i int) bool { return jumps[i].To >= start }); i < len(jumps) && jumps[i].To < end; i++ {
		if wanted(jumps[i]) {
			sources = append(sources, jumps[i].From)
		}
	}
	return sources
}

// readCallGraph makes the two passes over all the code. Whoever needs one soon needs the other.
func (m *Image) readCallGraph() {
	m.code.graphOnce.Do(func() { parallel.Do(m.findTakenAddresses, m.findJumps) })
}

func (m *Image) findJumps() {
	for _, code := range m.stretches() {
		m.code.jumps = code.Jumps(m.code.jumps)
	}
	slices.SortFunc(m.code.jumps, func(a, b cpu.Jump) int { return cmp.Compare(a.To, b.To) })
}
