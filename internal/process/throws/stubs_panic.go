//go:build linux

package throws

import (
	"math"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// The words of a Rust vtable, after its destructor.
const typeSize, typeAlignment field = 1, 2

// payload is the variable that points to the panic's Box<dyn Any>: the address of the payload, then its vtable.
const payload = v5

// recordPanic is the stub of _Unwind_RaiseException, which even a stripped Rust program imports.
// The payload is freed before the program exits, so the message is copied here.
func recordPanic(w *writer, function *target, done label) {
	w.findPayload(done)
	// resume_unwind raises the same payload from another frame, and must not replace its first record.
	w.load(v4, payload, 0)
	w.StackPointer(v0)
	w.Add(v4, v0)
	w.claimSlot(done)
	w.copyPayload()
	w.finishRecord(function)
}

// findPayload gives up unless the exception is a panic.
func (w *writer) findPayload(giveUp label) {
	const classSize = 8
	isPanic, noCanary, found := w.newLabel(), w.newLabel(), w.newLabel()
	w.loadFirstArgument(payload)
	w.Load(v0, payload, 0)
	// Older versions of Rust store the class as a number, and newer ones as text.
	for _, class := range [][]byte{w.arch.Order.AppendUint(nil, 0x4d4f5a00_52555354, classSize), []byte("MOZ\x00RUST")} {
		c := cursor.New(class, w.arch.Order)
		w.jumpIf(v0, cpu.Equal, w.constant(c.Uint(w.arch.PointerSize)), isPanic)
	}
	w.jump(giveUp)

	// After the class and a function come the unwinder's words, still zero, whose number varies with the version.
	w.place(isPanic)
	w.Add(payload, w.constant(classSize))
	next := w.here()
	w.Add(payload, w.constant(w.words(1)))
	w.Load(v0, payload, 0)
	w.jumpIf(v0, cpu.Equal, w.constant(0), next)

	// Since Rust 1.66 a canary comes before the box.
	w.Add(payload, w.constant(w.words(1)))
	w.needLastPage(func() { w.Move(v1, payload); w.sum(v2, v1, w.words(2)) }, noCanary)
	w.needVtable(noCanary)
	w.jump(found)
	w.place(noCanary)
	w.Subtract(payload, w.constant(w.words(1)))
	w.needVtable(giveUp)
	w.place(found)
}

func (w *writer) needVtable(otherwise label) {
	w.needReadable(func() { w.load(v1, payload, 1); w.sum(v2, v1, w.words(typeAlignment+1)) }, otherwise)
	w.load(v0, payload, 1)
	w.load(v0, v0, typeAlignment)
	w.sum(v1, v0, math.MaxUint64)
	w.jumpIf(v1, cpu.NotBelow, w.constant(pageSize), otherwise)
	w.And(v0, v1)
	w.jumpIf(v0, cpu.NotEqual, w.constant(0), otherwise)
}

// copyPayload copies its start and, if it has the size of a &str or a String, what that would hold.
func (w *writer) copyPayload() {
	done := w.newLabel()
	loadSize := func(v cpu.Var) { w.load(v, slot, vtable); w.load(v, v, typeSize) }
	w.load(v0, payload, 1)
	w.store(v0, vtable)
	w.load(v1, payload, 0)
	w.store(v1, object)
	w.store(v1, payloadEnd)
	w.store(w.constant(0), textLength)
	loadSize(v5)
	w.atMost(v5, w.constant(mostPayload))
	w.Add(v5, v1)
	w.copyIfReadable(object, payloadOffset, done)
	w.store(v5, payloadEnd)

	loadSize(v0)
	w.Subtract(v0, w.constant(w.words(2)))
	w.jumpIf(v0, cpu.NotBelow, w.constant(w.words(1)+1), done)
	// The length comes last. The pointer is one of the first two words, and larger than any length or capacity.
	w.load(v3, slot, object)
	w.Add(v0, v3)
	w.load(v5, v0, 1)
	w.store(v5, claimedLength)
	w.load(v1, v3, 0)
	w.load(v2, v3, 1)
	larger := w.newLabel()
	w.jumpIf(v2, cpu.Below, v1, larger)
	w.Move(v1, v2)
	w.place(larger)
	w.store(v1, textStart)
	w.atMost(v5, w.constant(mostText))
	w.Add(v5, v1)
	w.copyIfReadable(textStart, textOffset, done)
	w.load(v0, slot, claimedLength)
	w.store(v0, textLength)
	w.place(done)
}

// copyIfReadable copies from the address in one of the slot's fields up to v5.
func (w *writer) copyIfReadable(start field, offset uint64, otherwise label) {
	span := func() { w.load(v1, slot, start); w.Move(v2, v5) }
	span()
	w.jumpIf(v1, cpu.NotBelow, v2, otherwise)
	w.needReadable(span, otherwise)
	span()
	w.copyTo(offset)
}

// needReadable checks the memory, of at most a page, whose start and end span puts in v1 and v2.
func (w *writer) needReadable(span func(), otherwise label) {
	span()
	w.probe(otherwise)
	w.needLastPage(span, otherwise)
}

// needLastPage does the same for memory that starts just after some that is readable.
func (w *writer) needLastPage(span func(), otherwise label) {
	same := w.newLabel()
	span()
	w.Subtract(v2, w.constant(1))
	w.roundDown(v2, pageSize)
	w.jumpIf(v2, cpu.Below, v1, same)
	w.Move(v1, v2)
	w.probe(otherwise)
	w.place(same)
}

// probe checks that the page at v1 can be read, since a payload may be of any type. rt_sigprocmask
// reads its set before it refuses an unknown operation, changes nothing, and is allowed in sandboxes.
func (w *writer) probe(otherwise label) {
	const invalid = 22 // EINVAL
	w.roundDown(v1, signalSetSize)
	w.Set(v0, math.MaxInt32)
	w.Set(v2, 0)
	w.Set(v3, signalSetSize)
	w.SystemCall(w.arch.Tracing.Hooks.Calls.SignalMask)
	w.Add(v0, w.constant(invalid))
	w.jumpIf(v0, cpu.NotEqual, w.constant(0), otherwise)
}
