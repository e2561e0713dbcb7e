package waits

import (
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// conditionFutexes are the offsets of the two futexes of a pthread_cond_t: up to glibc 2.40, and then
// from 2.41 and in the older ones that took its fix for lost wake-ups. The count of waiters comes just before them.
var conditionFutexes = [...]uint64{40, 44, 32, 36}

// readCondition finds glibc's condition variable around a futex. In case it is
// cancelled, a waiter keeps the variable's address on its stack, and then the mutex's.
func (f *finder) readCondition(t *Thread, stack *unwind.Stack, x futex) bool {
	const waiterShift, reach = 3, 512
	size := f.Arch.PointerSize
	if x.command() != futexWaitBitset && x.command() != futexWait {
		return false
	}
	for top := snapshot.Read(f, stack.Thread.Registers.Value(f.Arch.SP), reach); len(top) >= 2*size; top = top[size:] {
		address := f.Arch.Order.Uint(top[:size])
		offset := x.address - address
		if !slices.Contains(conditionFutexes[:], offset) || address%uint64(size) != 0 {
			continue
		}
		waiters := f.word(x.address-offset%8-4) >> waiterShift
		if m, ok := f.glibcMutexAt(f.Arch.Order.Uint(top[size:][:size])); ok && (m.users > 0 || m.hasIDInLock()) && waiters > 0 && waiters <= maxID {
			t.Kind, t.Address = report.WaitCondition, report.Address(address)
			return true
		}
	}
	return false
}
