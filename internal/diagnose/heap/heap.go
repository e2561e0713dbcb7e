// Package heap proves that an address is in a chunk which glibc's allocator has freed. See malloc/malloc.c.
//
// It needs no symbols, and walks no heap from its start: it tries each place below the address as a
// chunk's header, and takes one only if the allocator's own lists bear out that the chunk is free.
package heap

import (
	"math/bits"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/snapshot"
)

const (
	// maxReach bounds how far below an address its chunk may start.
	maxReach = 1 << 20
	// maxLinks bounds the links that are followed in all lists together, and maxSearches the searches of the allocator's variables.
	maxLinks, maxSearches = 1 << 20, 16

	// The low bits of a chunk's size.
	previousInUse, isMapped, otherArena = 1, 2, 4

	fastBins, tcacheBins = 10, 64
)

// The words of a chunk. The program's own bytes start at the first link.
const (
	previousSizeField = iota
	sizeField
	forwardField
	backField
	keyField = backField
)

// Chunk is a freed block, by the address that malloc gave for it and the room that it has.
type Chunk struct{ Address, Size uint64 }

// Heap is the allocator of one process. It is for one goroutine.
type Heap struct {
	snap *snapshot.Snapshot
	word uint64
	// library holds malloc's variables.
	library *module.Module
	// links and searches are what is left of their budgets.
	links, searches int
}

// New reads nothing until it is asked.
func New(s *snapshot.Snapshot) *Heap {
	h := &Heap{snap: s, word: uint64(s.Arch.PointerSize), links: maxLinks, searches: maxSearches}
	for _, m := range s.Modules {
		if module.IsGlibc(m.Path) || m.Main && h.library == nil {
			h.library = m
		}
	}
	return h
}

// Freed returns the freed chunk that holds an address.
func (h *Heap) Freed(address uint64) (Chunk, bool) {
	region := h.snap.RegionAt(address)
	if region == nil || !region.Writable || region.Path != "" && region.Path != "[heap]" {
		return Chunk{}, false
	}
	header := 2 * h.word
	for chunk := address&^(header-1) - header; chunk >= region.Start && address-chunk < maxReach; chunk -= header {
		if h.isFree(chunk, address, region) {
			return Chunk{chunk + header, h.size(chunk) - h.word}, true
		}
	}
	return Chunk{}, false
}

// Wrote reports whether the block at an address is free, and a value is one of the two words that freeing put there.
func (h *Heap) Wrote(address, value uint64) bool {
	chunk, region := address-2*h.word, h.snap.RegionAt(address)
	return (h.field(address, 0) == value || h.field(address, 1) == value) && region != nil && h.isFree(chunk, address, region)
}

func (h *Heap) isFree(chunk, address uint64, region *snapshot.Region) bool {
	return h.covers(chunk, address, region) && (h.inBin(chunk) || h.inTcache(chunk) || h.inFastBin(chunk))
}

// covers reports whether a place has the size of a chunk that holds an address. A chunk has the use of the next one's first word.
func (h *Heap) covers(chunk, address uint64, region *snapshot.Region) bool {
	size := h.size(chunk)
	return size >= 4*h.word && size%(2*h.word) == 0 && size < region.End-chunk && address < chunk+size+h.word &&
		h.field(chunk, sizeField)&isMapped == 0
}

func (h *Heap) field(structure uint64, index int) uint64 {
	word, _ := h.snap.Pointer(structure + uint64(index)*h.word)
	return word
}

func (h *Heap) size(chunk uint64) uint64 { return h.field(chunk, sizeField) &^ 7 }

// inBin reports whether a chunk is in the unsorted, a small or a large bin: its neighbours there, and the next in memory, say so.
func (h *Heap) inBin(chunk uint64) bool {
	next := chunk + h.size(chunk)
	return h.field(next, previousSizeField) == h.size(chunk) && h.field(next, sizeField)&previousInUse == 0 &&
		h.field(h.field(chunk, forwardField), backField) == chunk && h.field(h.field(chunk, backField), forwardField) == chunk
}

// inTcache reports whether a chunk is in some thread's cache. Such a one has a key, which malloc clears.
func (h *Heap) inTcache(chunk uint64) bool {
	key, header := h.field(chunk, keyField), 2*h.word
	if key == 0 {
		return false
	}
	if h.snap.RegionAt(key) != nil && h.isInCache(key, chunk) {
		return true
	}
	// From 2.34 the key is a random number, the same for all threads, and each link is scrambled with its own address.
	next := h.field(chunk, forwardField) ^ (chunk+header)>>12
	linked := next == 0 || h.size(next-header) == h.size(chunk) && h.field(next-header, keyField) == key
	return linked && bits.OnesCount64(key) >= int(h.word) && h.isVariable(key)
}

// isInCache follows the lists of a tcache_perthread_struct, which is what the key points to before 2.34.
func (h *Heap) isInCache(cache, chunk uint64) bool {
	header := 2 * h.word
	// Its counts have one byte each before 2.30, and two since.
	for _, counts := range []uint64{tcacheBins, 2 * tcacheBins} {
		if h.size(cache-header)-(counts+tcacheBins*h.word) > 16 {
			continue
		}
		for bin := range tcacheBins {
			if h.reaches(h.field(cache+counts, bin), chunk+header, header) {
				return true
			}
		}
	}
	return false
}

// inFastBin reports whether one of an arena's fast bins leads to a chunk.
func (h *Heap) inFastBin(chunk uint64) bool {
	size, header := h.size(chunk), 2*h.word
	bin := size/header - 2
	if bin > fastBins {
		return false
	}
	leads := func(slot uint64) bool {
		// The arena's top chunk follows its fast bins, of which x86 has one more, and ends a page.
		top := slot + (fastBins-bin)*h.word
		return h.size(h.field(slot, 0)) == size && (h.isTop(h.field(top, 0)) || h.isTop(h.field(top, 1))) && h.reaches(h.field(slot, 0), chunk, 0)
	}
	if h.field(chunk, sizeField)&otherArena != 0 {
		// Such an arena's heaps are aligned to their greatest size, and start with a pointer to it. It starts with two or three ints.
		alignment := map[uint64]uint64{4: 1 << 20, 8: 64 << 20}[h.word]
		arena := h.field(chunk&^(alignment-1), 0) + bin*h.word
		return leads(arena+8) || leads(arena+8+h.word)
	}
	for slot, head := range h.variables {
		if head != 0 && head%header == 0 && leads(slot) {
			return true
		}
	}
	return false
}

func (h *Heap) isTop(chunk uint64) bool {
	return h.size(chunk) > 0 && (chunk+h.size(chunk))%module.PageSize < 16 && h.field(chunk, sizeField)&previousInUse != 0
}

// reaches reports whether a singly linked list of chunks of one size has an entry. Its links point some way into each chunk.
func (h *Heap) reaches(at, entry, offset uint64) bool {
	for size := h.size(entry - offset); at != 0 && h.links > 0 && h.size(at-offset) == size; h.links-- {
		if at == entry {
			return true
		}
		// Links are scrambled from 2.32.
		link := at - offset + 2*h.word
		if at = h.field(link, 0); h.size(at-offset) != size {
			at ^= link >> 12
		}
	}
	return false
}

// variables yields the words among which the allocator's own are, for as long as the budget lasts.
func (h *Heap) variables(yield func(address, value uint64) bool) {
	if h.library == nil || h.searches == 0 {
		return
	}
	h.searches--
	h.snap.Variables(h.library)(yield)
}

func (h *Heap) isVariable(value uint64) bool {
	for _, held := range h.variables {
		if held == value {
			return true
		}
	}
	return false
}
