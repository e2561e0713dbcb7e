//go:build linux || windows

package live

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/backtrail/backtrail/internal/module"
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

// CopyStacks keeps the live part of some threads' stacks, so that they can run again. It replaces any earlier copy of theirs.
func (c *Capture) CopyStacks(threads []*snapshot.Thread) {
	isNewerThanMap := func(thread *snapshot.Thread) bool {
		return !c.readable(thread.Registers.Value(c.Arch.SP)) || !c.readable(thread.Registers.Value(c.Arch.PC))
	}
	if slices.ContainsFunc(threads, isNewerThanMap) {
		c.readMap()
	}
	c.memory.copyStacks(c.Snapshot, threads)
}

// copyStacks reads each stack by itself, since one mapping may hold many, with guard pages that the map does not show.
func (m *memory) copyStacks(s *snapshot.Snapshot, threads []*snapshot.Thread) {
	if m.copies == nil {
		m.copies = map[int]snapshot.Block{}
	}
	var buffer []byte
	for _, thread := range threads {
		delete(m.copies, thread.ID)
		sp := s.Arch.Untag(thread.Registers.Value(s.Arch.SP))
		region := s.RegionAt(sp)
		if region == nil {
			continue
		}
		limit := uint64(maxStackCopy)
		if region.Path == "[stack]" {
			limit = maxMainStackCopy
		}
		start, end := sp-min(redZone, sp-region.Start), sp+min(limit, region.End-sp)
		buffer = m.readUpTo(buffer, start, end)
		// The red zone may reach into a guard page, and after an overflow the stack pointer does too.
		for len(buffer) == 0 && start <= sp {
			start = start&^(module.PageSize-1) + module.PageSize
			buffer = m.readUpTo(buffer, start, end)
		}
		if len(buffer) > 0 {
			m.copies[thread.ID] = snapshot.Block{Address: start, Data: bytes.Clone(buffer)}
		}
	}
	// A copy that runs on into another thread's stack may be from another moment.
	blocks := slices.SortedFunc(maps.Values(m.copies), func(a, b snapshot.Block) int { return cmp.Compare(a.Address, b.Address) })
	for i := 1; i < len(blocks); i++ {
		lower := &blocks[i-1]
		lower.Data = lower.Data[:min(uint64(len(lower.Data)), blocks[i].Address-lower.Address)]
	}
	m.stacks = snapshot.NewBlocks(blocks)
}

// readUpTo fills a buffer as far as an address, or the first page that cannot be read.
func (m *memory) readUpTo(buffer []byte, start, end uint64) []byte {
	const firstRead = 64 << 10
	buffer = buffer[:0]
	for start < end {
		size := int(min(end-start, uint64(max(firstRead, len(buffer)))))
		buffer = slices.Grow(buffer, size)
		n, err := m.source.ReadAt(buffer[len(buffer):][:size], int64(start))
		if buffer, start = buffer[:len(buffer)+n], start+uint64(n); err != nil {
			break
		}
	}
	return buffer
}
