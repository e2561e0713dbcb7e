package waits

import (
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/report"
)

// isStalled reports whether no thread is left to wake any other. That needs no owners, so it
// also finds the hangs on Rust's locks, on condition variables, on channels and on futures.
func (f *finder) isStalled(p *Process) bool {
	if !f.HasEveryThread || len(p.Threads) == 0 || len(p.Threads) != len(f.Threads) || slices.ContainsFunc(p.Threads, f.mayWakeAlone) {
		return false
	}
	// Threads stop one by one, and the last may have changed a word that an earlier one was waiting on.
	sleepOn := func(memory snapshot.Memory) bool {
		return !slices.ContainsFunc(p.Threads, func(t Thread) bool {
			word := snapshot.Read(memory, f.Arch.Untag(t.futex.address), 4)
			return len(word) != 4 || uint32(f.Arch.Order.Uint(word)) != t.futex.expected
		})
	}
	return sleepOn(f) && (f.Live.Recheck == nil || f.Live.Recheck(f.Threads, sleepOn))
}

// mayWakeAlone reports whether a thread can go on without another thread of its process.
// A semaphore is the one thing that a signal handler may rightly wake a thread with.
func (f *finder) mayWakeAlone(t Thread) bool {
	x := t.futex
	return x.address == 0 || x.timed || x.inherits() || t.Kind == report.WaitSemaphore || !x.isPrivate() && f.mayBeShared(x.address)
}

// mayBeShared reports whether another process may have the memory at an address. libstdc++
// waits as if it might, and so does a join. Linux lists anonymous shared memory as a file.
func (f *finder) mayBeShared(address uint64) bool {
	region := f.RegionAt(address)
	isOwn := region != nil && (region.Path == "" || region.Path == "[heap]" || region.Path == "[stack]" || f.ModuleAt(address) != nil)
	return !isOwn || f.Emulated
}
