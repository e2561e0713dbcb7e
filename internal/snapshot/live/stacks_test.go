package live

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// Whatever the process does after its stacks are copied, each thread's stack reads as it was.
func TestCopiedStacksDoNotChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const pages = 16
		s := &snapshot.Snapshot{Arch: cpu.AMD64}
		for page := uint64(0); page < pages; {
			end := rapid.Uint64Range(page+1, pages).Draw(t, "end")
			s.Regions = append(s.Regions, snapshot.Region{Start: page * module.PageSize, End: end * module.PageSize, Readable: true})
			page = end
		}
		for _, sp := range rapid.SliceOfN(rapid.Uint64Range(0, pages*module.PageSize-1), 1, 8).Draw(t, "sps") {
			thread := &snapshot.Thread{}
			thread.Registers.Put(s.Arch.SP, sp)
			s.Threads = append(s.Threads, thread)
		}
		before := make([]byte, pages*module.PageSize)
		for i := range before {
			before[i] = byte(i%251 + 1)
		}
		process := slices.Clone(before)
		m := &memory{source: bytes.NewReader(process), readable: func(address uint64) bool { return s.RegionAt(address) != nil }}
		m.copyStacks(s)
		clear(process)

		for _, thread := range s.Threads {
			sp := thread.Registers.Value(s.Arch.SP)
			region := s.RegionAt(sp)
			start := max(sp, region.Start+redZone) - redZone
			if !bytes.Equal(snapshot.Read(m, start, int(region.End-start)), before[start:region.End]) {
				t.Fatalf("the stack at %#x has changed", sp)
			}
		}
	})
}
