package live

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// redZone is how far below the stack pointer a leaf function may keep data.
	redZone = 128
	// maxStackCopy bounds the copy of a stack whose top is not known. A
	// coroutine's may lie anywhere in a heap of any size.
	maxStackCopy = 8 << 20
	// maxMainStackCopy bounds that of the main thread's stack.
	maxMainStackCopy = 256 << 20
)

// missesThreadOf reports whether a thread's stack or code is newer than our copy of the memory map.
func (m *memory) missesThreadOf(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Threads, func(thread *snapshot.Thread) bool {
		return !m.readable(thread.Registers.Value(s.Arch.SP)) || !m.readable(thread.Registers.Value(s.Arch.PC))
	})
}

// copyStacks keeps the live part of every thread's stack, so that the process can run again.
func (m *memory) copyStacks(s *snapshot.Snapshot) {
	var blocks []snapshot.Block
	for _, stack := range liveStacks(s) {
		data := make([]byte, stack.End-stack.Start)
		n, _ := m.source.ReadAt(data, int64(stack.Start))
		blocks = append(blocks, snapshot.Block{Address: stack.Start, Data: data[:n]})
	}
	m.stacks = snapshot.NewBlocks(blocks)
}

// liveStacks returns the stretches from each stack pointer to the top of its stack, with none overlapping.
func liveStacks(s *snapshot.Snapshot) []snapshot.Region {
	var stacks []snapshot.Region
	for _, thread := range s.Threads {
		sp := thread.Registers.Value(s.Arch.SP)
		region := s.RegionAt(sp)
		if region == nil {
			continue
		}
		limit := uint64(maxStackCopy)
		if region.Path == "[stack]" {
			limit = maxMainStackCopy
		}
		stacks = append(stacks, snapshot.Region{Start: sp - min(redZone, sp-region.Start), End: sp + min(limit, region.End-sp)})
	}
	slices.SortFunc(stacks, func(a, b snapshot.Region) int { return cmp.Compare(a.Start, b.Start) })
	merged := stacks[:0]
	for _, stack := range stacks {
		if last := len(merged) - 1; last >= 0 && stack.Start < merged[last].End {
			merged[last].End = max(merged[last].End, stack.End)
		} else {
			merged = append(merged, stack)
		}
	}
	return merged
}
