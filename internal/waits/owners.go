package waits

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/backtrail/backtrail/internal/names"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// roster has the IDs by which a process knows its threads. In a PID namespace they are not the report's.
type roster struct {
	// ids is by the index of a thread's stack, and indexes is its inverse.
	ids     []int
	indexes map[int]int
	// isSure is false if they are only assumed to be the report's.
	isSure bool
}

// findOwner turns a lock's claim into a thread, or finds that it names none.
func (f *finder) findOwner(t *Thread) {
	id := t.claim.id
	if id == 0 {
		return
	}
	if holder, ok := f.roster().indexes[id]; ok {
		t.holder, t.Owner = holder, f.stacks[holder].Thread.ID
		return
	}
	switch {
	case t.Kind == report.WaitJoin || !f.roster().isSure || id > maxID && f.System.HasFutexes():
	case f.Live.Exists != nil && !t.claim.shared && !f.Live.Exists(id):
		t.Owner, t.OwnerExited = id, true
	case !f.HasEveryThread:
	// The child of a fork inherits the locks of its parent's threads, which are older than it is.
	case t.claim.shared || f.Live.Exists != nil || f.System.HasFutexes() && f.isOlderThanProcess(id):
		t.Owner, t.OwnerElsewhere = id, true
	default:
		t.Owner, t.OwnerExited = id, true
	}
}

// isOlderThanProcess takes a low ID for an old one, unless a thread's shows that IDs have since wrapped around and passed it.
func (f *finder) isOlderThanProcess(id int) bool {
	process := f.innerProcess()
	return id < process && !slices.ContainsFunc(f.roster().ids, func(own int) bool { return id < own && own < process })
}

func (f *finder) innerProcess() int {
	for i := range f.stacks {
		if f.stacks[i].Thread.ID == f.Process {
			return f.roster().ids[i]
		}
	}
	return f.Process
}

func (f *finder) readRoster() roster {
	r := roster{ids: make([]int, len(f.stacks)), indexes: make(map[int]int, len(f.stacks)), isSure: true}
	for i := range f.stacks {
		r.ids[i] = f.stacks[i].Thread.Task.InnerID
	}
	// gcore and Breakpad give the IDs that they see from outside.
	if f.System.HasFutexes() && !slices.ContainsFunc(r.ids, func(id int) bool { return id != 0 }) {
		r.isSure = f.readGlibcThreads(r.ids) || f.someStackHoldsItsID()
	}
	for i := range r.ids {
		r.ids[i] = cmp.Or(r.ids[i], f.stacks[i].Thread.ID)
		r.indexes[r.ids[i]] = i
	}
	return r
}

// readGlibcThreads takes the IDs from glibc's lists of threads, and reports whether it found them all.
// Since version 2.34 it exports their layout for libthread_db, as a size, a count and an offset for each field.
func (f *finder) readGlibcThreads(ids []int) bool {
	field := func(name string) uint64 { return uint64(f.word(f.glibcSymbol("_thread_db_"+name) + 8)) }
	loader, ok := f.Pointer(f.glibcSymbol("__nptl_rtld_global"))
	if !ok {
		return false
	}
	toID, last := field("pthread_tid")-field("pthread_list"), 0
	main := slices.IndexFunc(f.Threads, func(t *snapshot.Thread) bool { return t.ID == f.Process })
	for _, head := range []uint64{loader + field("rtld_global__dl_stack_used"), loader + field("rtld_global__dl_stack_user")} {
		node, ok := f.Pointer(head)
		// Threads that have ended stay in the list until they are joined.
		for steps := 0; ok && node != head && steps < maxListed; steps++ {
			last = int(f.word(node + toID))
			if holder := f.stackAround(node); holder != nobody && holder != main && ids[holder] == 0 {
				ids[holder] = last
			}
			node, ok = f.Pointer(node)
		}
	}
	// The main thread was the first to be added to the second list, and its record is on no stack.
	if main >= 0 && main < len(ids) && !slices.Contains(ids, last) {
		ids[main] = last
	}
	return !slices.Contains(ids, 0)
}

// maxListed ends the walk of a list that is damaged.
const maxListed = 100_000

// glibcSymbol returns the address of one of the C library's variables, or zero.
func (f *finder) glibcSymbol(name string) uint64 {
	for _, m := range f.Modules {
		if strings.HasPrefix(names.Base(m.Path), "libc.so") {
			if found := m.Image().Symbols().Named(name); len(found) > 0 {
				return found[0].Address + m.Bias
			}
		}
	}
	return 0
}

// someStackHoldsItsID shows that the process knows its threads by the report's IDs, since a C library keeps each at the top of its stack.
func (f *finder) someStackHoldsItsID() bool {
	const reach = 4096
	return slices.ContainsFunc(f.Threads, func(t *snapshot.Thread) bool {
		region := f.RegionAt(t.Registers.Value(f.Arch.SP))
		return region != nil && t.ID != f.Process && f.holdsID(region.End-reach, region.End, t.ID)
	})
}

func (f *finder) spOf(index int) uint64 { return f.stacks[index].Thread.Registers.Value(f.Arch.SP) }

func (f *finder) sortBySP() []int {
	indexes := make([]int, len(f.stacks))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Compare(f.spOf(a), f.spOf(b)) })
	return indexes
}

// stackAround returns the thread whose stack pointer is the nearest below an address in the same region, or nobody.
func (f *finder) stackAround(address uint64) int {
	indexes := f.bySP()
	above := sort.Search(len(indexes), func(i int) bool { return f.spOf(indexes[i]) > address })
	if region := f.RegionAt(address); above == 0 || region == nil || f.spOf(indexes[above-1]) < region.Start {
		return nobody
	}
	return indexes[above-1]
}
