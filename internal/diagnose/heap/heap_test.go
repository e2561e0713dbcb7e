package heap

import (
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"github.com/backtrail/backtrail/internal/cpu/x86"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const start, size = 0x5555_0000_0000, 0x1000

// handmade returns a heap of some words by their offsets.
func handmade(words map[uint64]uint64) []byte {
	memory := make([]byte, size)
	for offset, word := range words {
		binary.LittleEndian.PutUint64(memory[offset:], word)
	}
	return memory
}

func heapOf(memory []byte) *Heap {
	return New(&snapshot.Snapshot{
		Arch: x86.AMD64, Memory: snapshot.Blocks{{Address: start, Data: memory}},
		Regions: []snapshot.Region{{Start: start, End: start + size, Readable: true, Writable: true}},
	})
}

// Each has a free chunk of 0x40 bytes at 0x400, and no word that the proof can do without.
var freed = map[string]map[uint64]uint64{
	"in a bin":                {0x408: 0x41, 0x410: start + 0x800, 0x418: start + 0x800, 0x440: 0x40, 0x810: start + 0x400, 0x818: start + 0x400},
	"in a tcache before 2.34": {0x8: 0x291, 0xa0: start + 0x410, 0x408: 0x41, 0x418: start + 0x10},
}

func TestFreedChunks(t *testing.T) {
	for name, words := range freed {
		for address, want := range map[uint64]bool{0x408: false, 0x410: true, 0x447: true, 0x448: false} {
			if chunk, ok := heapOf(handmade(words)).Freed(start + address); ok != want || ok && chunk != (Chunk{start + 0x410, 0x38}) {
				t.Errorf("%s, at %#x: %+v, %v", name, address, chunk, ok)
			}
		}
	}
}

func TestAScrambledChunkIsNotFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		damage := rapid.Uint64Min(1<<12).Draw(t, "damage")
		for name, words := range freed {
			for offset, word := range words {
				memory := handmade(words)
				binary.LittleEndian.PutUint64(memory[offset:], word^damage)
				if chunk, ok := heapOf(memory).Freed(start + 0x420); ok {
					t.Fatalf("%s, with the word at %#x damaged: %+v", name, offset, chunk)
				}
			}
		}
	})
}

func TestAListThatLoopsEnds(t *testing.T) {
	words := map[uint64]uint64{0x8: 0x291, 0xa0: start + 0x610, 0x608: 0x41, 0x610: start + 0x610, 0x408: 0x41, 0x418: start + 0x10}
	if chunk, ok := heapOf(handmade(words)).Freed(start + 0x420); ok {
		t.Errorf("a chunk that is on no list is free: %+v", chunk)
	}
}

func FuzzFreed(f *testing.F) {
	for _, words := range freed {
		f.Add(handmade(words), uint16(0x420))
	}
	f.Fuzz(func(t *testing.T, memory []byte, offset uint16) {
		address := start + uint64(offset)
		if chunk, ok := heapOf(memory).Freed(address); ok && address-chunk.Address >= chunk.Size {
			t.Errorf("%+v does not hold %#x", chunk, address)
		}
	})
}
