package waits

import (
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// maxID is the kernel's PID_MAX_LIMIT.
const maxID = 1 << 22

// The bits of a glibc mutex's kind, from nptl/pthreadP.h.
const (
	typeMask, typeRecursive = 3, 1

	kindRobust, kindInherits, kindProtects, kindShared, kindElision = 16, 32, 64, 128, 256 | 512
)

// The lock word of an ordinary mutex, below any priority ceiling.
const (
	contended   = 2
	ceilingMask = 0xfff80000
)

// glibcMutex is the start of a pthread_mutex_t.
type glibcMutex struct{ lock, count, owner, users, kind uint32 }

// glibcMutexAt fails if the fields do not agree with one another.
func (f *finder) glibcMutexAt(address uint64) (m glibcMutex, ok bool) {
	var words [5]uint32
	if address%4 != 0 || !f.words(address, words[:]) {
		return m, false
	}
	m = glibcMutex{words[0], words[1], words[2], words[3], words[4]}
	if f.Arch.PointerSize == 4 {
		m.users, m.kind = m.kind, m.users
	}
	isOrdinary := m.kind&(kindRobust|kindInherits|kindProtects) == 0
	switch {
	case m.kind&^(typeMask|kindRobust|kindInherits|kindProtects|kindShared|kindElision) != 0, m.users > maxID:
		return m, false
	case m.kind&typeMask != typeRecursive && (m.count > 1 || m.count == 1 && isOrdinary):
		return m, false
	}
	return m, m.hasIDInLock() || m.lock&^ceilingMask <= contended && m.owner <= maxID && (m.lock <= contended || !isOrdinary)
}

func (m glibcMutex) hasIDInLock() bool { return m.kind&(kindRobust|kindInherits) != 0 }

// claim returns the mutex's owner, if it has one. It has none for a moment as it changes hands.
func (m glibcMutex) claim(address uint64) claim {
	switch shared := m.kind&kindShared != 0; {
	case m.hasIDInLock():
		return claim{int(m.lock & futexIDMask), address, m.lock, shared}
	case m.lock&^ceilingMask != 0 && m.users > 0:
		return claim{int(m.owner), address + 8, m.owner, shared}
	}
	return claim{}
}

// readGlibcMutex takes a futex for a mutex only if glibc would wait in just that way for a mutex of its kind.
func (f *finder) readGlibcMutex(t *Thread, x futex) bool {
	isContended := x.expected&^ceilingMask == contended && (x.command() == futexWait || x.timed)
	if !isContended && !x.inherits() && x.expected&futexWaiters == 0 {
		return false
	}
	m, ok := f.glibcMutexAt(x.address)
	switch {
	case !ok || x.inherits() != (m.kind&kindInherits != 0):
		return false
	case m.kind&kindInherits != 0:
	case m.kind&kindRobust != 0:
		ok = x.expected&futexWaiters != 0 && !x.isPrivate()
	default:
		ok = isContended && x.isPrivate() == (m.kind&kindShared == 0)
	}
	owner := m.claim(x.address)
	// A word that is 2, with zeros after it, could be anything.
	if !ok || owner.id == 0 && t.Kind != report.WaitMutex {
		return false
	}
	t.Kind, t.claim = report.WaitMutex, owner
	return true
}

// readMuslMutex reads a type, a lock word and a count of waiters. Only a mutex of some other type than the default has an owner.
func (f *finder) readMuslMutex(t *Thread, x futex) bool {
	const ownedTypes, inherits, shared, busy = 15, 8, 128, 16
	var words [3]uint32
	if x.expected&futexWaiters == 0 && !x.inherits() || !f.words(x.address-4, words[:]) {
		return false
	}
	kind, lock, waiters := words[0], words[1], words[2]
	if kind&^(ownedTypes|shared) != 0 || x.inherits() != (kind&inherits != 0) || x.isPrivate() != (kind&shared == 0) ||
		waiters == 0 && !x.inherits() || waiters > maxID || kind&ownedTypes == 0 && x.expected != futexWaiters|busy {
		return false
	}
	t.Kind, t.Address = report.WaitMutex, report.Address(x.address-4)
	if kind&ownedTypes != 0 {
		t.claim = claim{int(lock & futexIDMask), x.address, lock, kind&shared != 0}
	}
	return true
}

// readRefusedMutex finds a priority-inheriting mutex that the kernel would not wait for, since that closes a cycle or its
// owner is gone. glibc then waits for ever on a zero on its own stack, and only the caller is sure to know which mutex it was.
func (f *finder) readRefusedMutex(t *Thread, stack *unwind.Stack, entry int, x futex) bool {
	if x.expected != 0 || x.inherits() {
		return false
	}
	ownerOf := func(address uint64) claim {
		if m, ok := f.glibcMutexAt(address); ok && m.kind&kindInherits != 0 && m.lock&futexIDMask == m.owner {
			return m.claim(address)
		}
		return claim{}
	}
	address := f.firstArgument(stack, entry)
	if ownerOf(address).id == 0 {
		// The mutexes that the thread holds may be in its registers too.
		address = soleInRegisters(stack.Frames[:entry+1], func(address uint64) bool {
			owner := ownerOf(address)
			holder, ok := f.roster().indexes[owner.id]
			return owner.value&futexWaiters != 0 && (!ok || f.stacks[holder].Thread != stack.Thread)
		})
	}
	t.Address, t.claim = report.Address(address), ownerOf(address)
	return address != 0
}
