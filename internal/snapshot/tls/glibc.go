package tls

import (
	"strings"
	"sync"

	"github.com/backtrail/backtrail/internal/module"
	"github.com/backtrail/backtrail/internal/names"
)

// Bounds on the lists that are followed through memory.
const (
	maxThreads = 1 << 16
	maxSlots   = 1 << 14
)

// glibc reads its records by the descriptions that it keeps for debuggers, in symbols named
// _thread_db_*. Each is the size of a struct, or a field's size, length and offset. See nptl_db/structs.def.
type glibc struct {
	*Storage
	recordSize uint64
	// threadPointers is keyed by thread ID, and slots by a module's bias.
	threadPointers func() map[int]uint64
	slots          func() map[uint64]slot
}

// slot is the loader's record of a module that has a block.
type slot struct{ number, generation, linkMap uint64 }

// isLibpthread knows the library that held the descriptions before glibc 2.34.
func isLibpthread(path string) bool { return strings.HasPrefix(names.Base(path), "libpthread") }

// findGlibc returns nil if there are no descriptions.
func (s *Storage) findGlibc() *glibc {
	g := &glibc{Storage: s}
	if g.recordSize, _ = s.snap.Uint(g.symbol("_thread_db_sizeof_pthread"), 4); g.recordSize == 0 {
		return nil
	}
	g.threadPointers, g.slots = sync.OnceValue(g.listThreads), sync.OnceValue(g.listSlots)
	return g
}

// symbol returns zero for one that is missing.
func (g *glibc) symbol(name string) uint64 {
	for _, m := range g.cLibrary() {
		if found := m.Image().Symbols().Named(name); len(found) > 0 {
			return found[0].Address + m.Bias
		}
	}
	return 0
}

// offset returns that of a field, such as pthread_tid.
func (g *glibc) offset(field string) (uint64, bool) {
	description := g.symbol("_thread_db_" + field)
	offset, ok := g.snap.Uint(description+8, 4)
	return offset, ok && description != 0
}

// global returns the address of one of the loader's variables, which a static program has by itself.
func (g *glibc) global(name string) uint64 {
	if offset, ok := g.offset("rtld_global_" + name); ok && g.symbol("_rtld_global") != 0 {
		return g.symbol("_rtld_global") + offset
	}
	return g.symbol(name)
}

func (g *glibc) listThreads() map[int]uint64 {
	pointers := map[int]uint64{}
	link, hasLink := g.offset("pthread_list")
	id, hasID := g.offset("pthread_tid")
	if !hasLink || !hasID {
		return nil
	}
	for _, head := range []uint64{g.global("_dl_stack_user"), g.global("_dl_stack_used"), g.symbol("__stack_user"), g.symbol("stack_used")} {
		for node, count := g.follow(head, 0), 0; node != 0 && node != head && count < maxThreads; node, count = g.follow(node, 0), count+1 {
			pointer := node - link
			tid, _ := g.snap.Uint(pointer+id, 4)
			if !g.snap.Arch.Linux.Threads.Below {
				pointer = g.pointerAfter(pointer + g.recordSize)
			}
			pointers[int(tid)] = pointer
		}
	}
	return pointers
}

// pointerAfter returns the thread pointer of a record that ends at an address. Where the
// vector's word is below that pointer, some zeros that vary with the version come before it.
func (g *glibc) pointerAfter(end uint64) uint64 {
	const mostPadding = 64
	vectorWord := g.snap.Arch.Linux.Threads.VectorWord
	if vectorWord == 0 {
		return end
	}
	for at := end; at < end+mostPadding; at += g.word {
		if g.follow(at, 0) != 0 {
			return at - uint64(vectorWord)*g.word
		}
	}
	return 0
}

// listSlots reads a chain of arrays. Each has its length and the next array, and then a generation and a link map for each module.
func (g *glibc) listSlots() map[uint64]slot {
	slots, number := map[uint64]slot{}, uint64(0)
	for array := g.follow(g.global("_dl_tls_dtv_slotinfo_list"), 0); array != 0 && number < maxSlots; array = g.follow(array, g.word) {
		for i := range min(max(g.follow(array, 0), 1), maxSlots) {
			entry := array + 2*g.word*(i+1)
			if linkMap := g.follow(entry, g.word); linkMap != 0 {
				slots[g.follow(linkMap, 0)] = slot{number, g.follow(entry, 0), linkMap}
			}
			number++
		}
	}
	return slots
}

func (g *glibc) slotOf(m *module.Module) (slot, bool) {
	if g == nil {
		return slot{}, false
	}
	found, ok := g.slots()[m.Bias]
	return found, ok
}

// block asks the thread's vector, unless that is older than the module. One that was given
// room beside the program's block may be in use with no entry there.
func (g *glibc) block(pointer uint64, s slot) (uint64, error) {
	abi, unset := &g.snap.Arch.Linux.Threads, g.snap.Arch.Wrap(^uint64(0))
	vector := g.follow(pointer, uint64(abi.VectorWord)*g.word)
	generation, ok := g.snap.Pointer(vector)
	if !ok {
		return 0, nil
	}
	if block := g.follow(vector, 2*g.word*s.number); generation >= s.generation && block != unset {
		return block, nil
	}
	field, ok := g.offset("link_map_l_tls_offset")
	switch offset := g.follow(s.linkMap, field); {
	case !ok:
		return 0, nil
	case offset == 0 || offset >= unset-1:
		return 0, ErrUnused
	case abi.Below:
		return pointer - offset, nil
	default:
		return pointer + offset, nil
	}
}
