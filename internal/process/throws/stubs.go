//go:build linux

package throws

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/process/signals"
)

const (
	// askSignal does nothing unless it is handled.
	askSignal        = unix.SIGURG
	unblock, setMask = unix.SIG_UNBLOCK, unix.SIG_SETMASK
	signalSetSize    = signals.SetSize
)

// slot is the variable that points to the record that is being made.
const slot = v4

// recordException is the stub of __cxa_throw, whose first argument is the object.
func recordException(w *writer, function *target, done label) {
	w.loadFirstArgument(v4)
	w.claimSlot(done)
	w.loadFirstArgument(v0)
	w.store(v0, object)
	w.store(w.constant(0), vtable)
	w.finishRecord(function)
}

// recordUnthrown is the stub of __cxa_init_primary_exception, by which std::make_exception_ptr
// makes an exception without throwing it. __cxa_throw calls that too, and has made the record already.
func recordUnthrown(w *writer, function *target, done label) {
	w.loadReturnAddress(v0)
	w.Subtract(v0, w.constant(function.thrower.Address))
	w.jumpIf(v0, cpu.Below, w.constant(function.thrower.size), done)
	recordException(w, function, done)
}

// askTracer is the stub of a function that runs when libraries have been loaded. It stops
// the thread with a signal, which the tracer takes away once it has hooked them.
func askTracer(w *writer, _ *target, done label) {
	calls := &w.arch.Tracing.Hooks.Calls
	w.Set(v4, w.ring)
	w.load(v0, v4, asking)
	w.jumpIf(v0, cpu.NotEqual, w.constant(0), done)
	w.Store(w.constant(1), v4, int(w.words(asking)))
	w.call(calls.SignalMask, unblock, w.ring+w.words(askedSignal), w.ring+w.words(ownMask), signalSetSize)
	w.call(calls.ThreadID)
	w.Move(v5, v0)
	w.call(calls.ProcessID)
	w.Move(v1, v5)
	w.Set(v2, uint64(askSignal))
	w.SystemCall(calls.KillThread)
	w.call(calls.SignalMask, setMask, w.ring+w.words(ownMask), 0, signalSetSize)
}

// claimSlot finds the slot with the key in v4, or else takes the oldest, and locks it. It keeps v5.
func (w *writer) claimSlot(busy label) {
	wordBits := bits.TrailingZeros(uint(w.arch.PointerSize))
	absent, found, locked := w.newLabel(), w.newLabel(), w.newLabel()

	// v0 runs over the keys that are in use.
	w.load(v1, w.constant(w.ring), evenTaken)
	w.load(v2, w.constant(w.ring), oddTaken)
	w.Add(v1, v2)
	w.atMost(v1, w.constant(slotCount/2))
	w.ShiftLeft(v1, wordBits+1)
	w.Set(v0, w.ring+keysOffset)
	w.Add(v1, v0)
	w.Set(v3, w.words(1))
	next := w.here()
	w.jumpIf(v0, cpu.NotBelow, v1, absent)
	w.Load(v2, v0, 0)
	w.jumpIf(v2, cpu.Equal, v4, found)
	w.Add(v0, v3)
	w.jump(next)

	w.place(absent)
	w.takeOldest()
	w.ShiftLeft(v0, wordBits)
	w.Add(v0, w.constant(w.ring+keysOffset))

	w.place(found)
	w.Store(v4, v0, 0)
	w.sum(slot, v0, -(w.ring + keysOffset))
	w.ShiftLeft(slot, slotBits-wordBits)
	w.Add(slot, w.constant(w.ring+slotsOffset))
	w.Move(v2, slot)
	w.count(1)
	w.jumpIf(v0, cpu.Equal, w.constant(0), locked)
	// The ring has come round to a thread that is still writing. Its key is gone, which voids its record too.
	w.Move(v2, slot)
	w.count(-1)
	w.jump(busy)
	w.place(locked)
}

// takeOldest leaves the number of a slot in v0.
func (w *writer) takeOldest() {
	common, taken := w.newLabel(), w.newLabel()
	w.loadReturnAddress(v2)
	w.ShiftLeft(v2, siteBits)
	w.StackPointer(v0)
	w.Add(v2, v0)
	w.And(v2, w.constant(sitesSize-1<<siteBits))
	w.Add(v2, w.constant(w.ring+sitesOffset))
	w.count(1)
	w.jumpIf(v0, cpu.NotBelow, w.constant(rareLimit), common)
	w.Set(v2, w.ring+w.words(evenTaken))
	w.count(1)
	w.ShiftLeft(v0, 1)
	w.jump(taken)

	w.place(common)
	w.Set(v2, w.ring+w.words(oddTaken))
	w.count(1)
	w.ShiftLeft(v0, 1)
	w.Add(v0, w.constant(1))
	w.place(taken)
	w.And(v0, w.constant(slotCount-1))
}

// finishRecord copies the stack, with the registers on top of it, and unlocks the slot.
func (w *writer) finishRecord(function *target) {
	w.Set(v2, w.ring+w.words(lastSerial))
	w.count(1)
	w.store(v0, serial)
	w.store(w.constant(function.Pointer()), hooked)
	w.findStackEnd()
	w.sum(v3, v1, mostStack)
	w.atMost(v2, v3)
	w.store(v1, savedAt)
	w.store(v2, copyEnd)
	w.copyTo(stackOffset)
	w.Move(v2, slot)
	w.count(-1)
}

// findStackEnd leaves the stack pointer in v1, and in v2 how far memory is sure to be readable from there.
func (w *writer) findStackEnd() {
	other, unknown, found := w.newLabel(), w.newLabel(), w.newLabel()
	within := func(entry cpu.Var, low, high field, otherwise label) {
		w.load(v2, entry, low)
		w.jumpIf(v1, cpu.Below, v2, otherwise)
		w.load(v2, entry, high)
		w.jumpIf(v1, cpu.Below, v2, found)
	}
	w.ThreadPointer()
	w.StackPointer(v1)
	w.Set(v3, w.ring)
	within(v3, mainLow, mainHigh, other)

	// v3 runs over the table, and v5 counts down.
	w.place(other)
	w.load(v5, v3, stackCount)
	w.Add(v3, w.constant(stacksOffset-w.words(stackWords)))
	next := w.here()
	w.jumpIf(v5, cpu.Equal, w.constant(0), unknown)
	w.Subtract(v5, w.constant(1))
	w.Add(v3, w.constant(w.words(stackWords)))
	w.load(v2, v3, stackOwner)
	w.jumpIf(v2, cpu.NotEqual, v0, next)
	within(v3, stackLow, stackHigh, unknown)

	// Of a coroutine's stack, or a signal handler's, nothing is known but the page with the return address.
	w.place(unknown)
	w.sum(v2, v1, w.words(field(len(w.arch.Tracing.Hooks.Saved)))+pageSize)
	w.roundDown(v2, pageSize)
	w.place(found)
}

// copyTo copies the memory from v1 up to v2, which must be higher, to an offset in the slot.
func (w *writer) copyTo(offset uint64) {
	w.roundDown(v1, cpu.CopyUnit)
	w.Add(v2, w.constant(cpu.CopyUnit-1))
	w.roundDown(v2, cpu.CopyUnit)
	w.Subtract(v2, v1)
	w.sum(v0, slot, offset)
	w.Copy()
}
