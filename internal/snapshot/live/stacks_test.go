//go:build linux || windows

package live

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/cpu/cpus"
	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// guarded is memory with pages that cannot be read.
type guarded struct {
	data   []byte
	guards []bool
}

func (g guarded) ReadAt(into []byte, address int64) (int, error) {
	n := copy(into, g.data[address:g.nextGuard(uint64(address))])
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}

func (g guarded) nextGuard(address uint64) uint64 {
	for address < uint64(len(g.data)) && !g.guards[address/module.PageSize] {
		address = address&^(module.PageSize-1) + module.PageSize
	}
	return address
}

// Whatever the process does after its stacks are copied, each thread's stack reads as it was.
func TestCopiedStacksDoNotChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const pages = 40
		s := &snapshot.Snapshot{Arch: cpus.All[0]}
		for page := uint64(0); page < pages; {
			end := rapid.Uint64Range(page+1, pages).Draw(t, "end")
			s.Regions = append(s.Regions, snapshot.Region{Start: page * module.PageSize, End: end * module.PageSize, Readable: true})
			page = end
		}
		for id, sp := range rapid.SliceOfN(rapid.Uint64Range(0, pages*module.PageSize-1), 1, 8).Draw(t, "sps") {
			thread := &snapshot.Thread{ID: id}
			thread.Registers.Put(s.Arch.SP, sp)
			s.Threads = append(s.Threads, thread)
		}
		before := make([]byte, pages*module.PageSize)
		for i := range before {
			before[i] = byte(i%251 + 1)
		}
		process := guarded{slices.Clone(before), make([]bool, pages)}
		for _, page := range rapid.SliceOfN(rapid.IntRange(0, pages-1), 0, 8).Draw(t, "guards") {
			process.guards[page] = true
		}
		m := &memory{source: process, readable: func(address uint64) bool { return s.RegionAt(address) != nil }}
		early := rapid.IntRange(0, len(s.Threads)).Draw(t, "early")
		m.copyStacks(s, s.Threads[:early])
		m.copyStacks(s, s.Threads[early:])
		clear(process.data)

		for _, thread := range s.Threads {
			sp := thread.Registers.Value(s.Arch.SP)
			region := s.RegionAt(sp)
			start, end := max(sp, region.Start+redZone)-redZone, min(region.End, process.nextGuard(sp))
			if process.guards[start/module.PageSize] {
				start = sp
			}
			if end > sp && !bytes.Equal(snapshot.Read(m, start, int(end-start)), before[start:end]) {
				t.Fatalf("the stack at %#x has changed", sp)
			}
		}
	})
}
