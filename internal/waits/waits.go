// Package waits finds what each thread of a snapshot waits for, who holds that, and which threads are deadlocked.
//
// On Linux a blocked thread's system call and its arguments are in its registers. If that is a wait on a futex,
// the functions that the thread is in say what the futex is part of, and the C library's layout of that gives its
// owner. Where no function has a name, the layout must speak for itself. None of it needs debug information.
// See futex(2), and glibc's <bits/struct_mutex.h> and <bits/struct_rwlock.h>.
package waits

import (
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// Process is what a process's threads are doing.
type Process struct {
	// Threads has an entry for each stack.
	Threads []Thread
	// Cycles holds each deadlock's threads, by index. Each waits for the next, and the last for the first.
	Cycles [][]int
	// Stalled means that every thread waits for another to wake it.
	Stalled bool
}

// Thread is what one thread is doing.
type Thread struct {
	// State is a constant such as report.StateWaiting, or empty if it is not known.
	State string
	// Wait's Kind is empty if it is not known what the thread waits for. Locks have no Name yet.
	report.Wait

	// claim is the owner as the lock records it, and holder is that thread's index, or nobody.
	claim  claim
	holder int
	// inherits marks a wait for a priority-inheriting mutex.
	inherits bool
	// futex is the one that it sleeps on, or zero.
	futex futex
}

// nobody stands in place of a thread's index.
const nobody = -1

// claim is a word of memory that names a thread, by the ID that its own process knows.
type claim struct {
	id int
	// The word is at an address, and has a value.
	at    uint64
	value uint32
	// shared means that the thread may be another process's.
	shared bool
}

// IsAbandoned reports whether the thread will wait for ever, for a lock whose owner has exited.
func (t *Thread) IsAbandoned() bool { return t.OwnerExited && !t.Timed }

// finder reads one snapshot.
type finder struct {
	*snapshot.Snapshot
	stacks []unwind.Stack
	// sites holds what the functions at each place in the code say of a wait there.
	sites map[place]site
	// bySP lists the stacks' indexes, from the lowest in memory.
	bySP   func() []int
	roster func() roster
}

// Of finds what the threads are doing, given the stack of each in the snapshot's order. A stack may have no frames.
func Of(s *snapshot.Snapshot, stacks []unwind.Stack) *Process {
	f := &finder{Snapshot: s, stacks: stacks, sites: map[place]site{}}
	f.bySP, f.roster = sync.OnceValue(f.sortBySP), sync.OnceValue(f.readRoster)
	p := &Process{Threads: make([]Thread, len(stacks))}
	for i := range stacks {
		t := &p.Threads[i]
		if t.holder = nobody; s.System.HasFutexes() {
			f.readCall(t, &stacks[i])
		} else {
			f.readWindowsWait(t, &stacks[i])
		}
		f.findOwner(t)
	}
	p.Cycles = cyclesOf(p.Threads)
	f.confirm(p)
	p.Stalled = f.isStalled(p)
	return p
}

// MayBeStuck tells whether to walk every thread of a process that has crashed. It walks none itself.
func MayBeStuck(s *snapshot.Snapshot) bool {
	still := *s
	still.Live = snapshot.Live{}
	stacks := make([]unwind.Stack, len(s.Threads))
	for i, thread := range s.Threads {
		stacks[i].Thread = thread
	}
	p := Of(&still, stacks)
	return len(p.Cycles) > 0 || p.Stalled || slices.ContainsFunc(p.Threads, func(t Thread) bool { return t.OwnerExited || t.OwnerElsewhere || t.inherits })
}

// words fills an array with the 32-bit words at an address, and reports whether they are all there.
func (f *finder) words(address uint64, words []uint32) bool {
	data := snapshot.Read(f, address, 4*len(words))
	if len(data) < 4*len(words) {
		return false
	}
	for i := range words {
		words[i] = uint32(f.Arch.Order.Uint(data[4*i:][:4]))
	}
	return true
}

// word returns one such word, or zero.
func (f *finder) word(address uint64) uint32 {
	word, _ := f.Uint(address, 4)
	return uint32(word)
}

// holdsID reports whether a thread's ID is one of the words of a stretch of memory.
func (f *finder) holdsID(start, end uint64, id int) bool {
	for data := snapshot.Read(f, start, int(end-start)); len(data) >= 4; data = data[4:] {
		if f.Arch.Order.Uint(data[:4]) == uint64(id) {
			return true
		}
	}
	return false
}
