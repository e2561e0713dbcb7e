package waits

import (
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// readCondition finds glibc's condition variable around a futex. It has two futexes, after a count of
// waiters, at an offset that changed in glibc 2.41. A waiter keeps the variable's address on its stack.
func (f *finder) readCondition(t *Thread, stack *unwind.Stack, x futex) bool {
	const waiterShift, stackReach = 3, 512
	if x.command() != futexWaitBitset && x.command() != futexWait {
		return false
	}
	sp := stack.Thread.Registers.Value(f.Arch.SP)
	for _, offset := range [...]uint64{40, 44, 32, 36} {
		address, count := x.address-offset, f.word(x.address-offset%8-4)>>waiterShift
		if count == 0 || count > maxID || address%uint64(f.Arch.PointerSize) != 0 {
			continue
		}
		// Without a name for the function, the count of references to the futex must agree too.
		if references := f.word(x.address-24) >> 1; t.Kind == report.WaitFutex && (offset < 40 || x.expected != 0 || references == 0 || references > count) {
			continue
		}
		if f.holdsNumber(sp, sp+stackReach, address, f.Arch.PointerSize) {
			t.Kind, t.Address = report.WaitCondition, report.Address(address)
			return true
		}
	}
	return false
}
