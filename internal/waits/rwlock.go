package waits

import "github.com/backtrail/backtrail/report"

// The words of a pthread_rwlock_t, since glibc 2.25. Two of padding follow, and then the writer's ID.
const (
	readersWord, writersWord, phaseFutex, writersFutex, paddingWord = 0, 1, 2, 3, 4

	// The low bits of the first word are flags, and the rest counts the readers.
	writePhase, writeLocked, readersWait, readerShift = 1, 2, 4, 3
	// futexUsed is set in either futex while a thread waits on it.
	futexUsed = 2
)

// readRWLock finds glibc's rwlock around a futex. Only a writer is recorded as its owner.
func (f *finder) readRWLock(t *Thread, x futex) bool {
	if x.inherits() {
		return false
	}
	if x.expected|1 == futexUsed|1 {
		return f.readRWLockAt(t, x.address-4*phaseFutex, x) || f.readRWLockAt(t, x.address-4*writersFutex, x)
	}
	// Readers wait on the first word where writers are preferred.
	return x.expected&readersWait != 0 && t.Kind == report.WaitRWLock && f.readRWLockAt(t, x.address, x)
}

func (f *finder) readRWLockAt(t *Thread, address uint64, x futex) bool {
	var words [8]uint32
	if address%uint64(f.Arch.PointerSize) != 0 || !f.words(address, words[:]) {
		return false
	}
	state, writerWord := words[readersWord], 6
	if f.Arch.PointerSize == 4 {
		writerWord = 7
	}
	writer, readers := words[writerWord], state>>readerShift
	if words[paddingWord] != 0 || words[paddingWord+1] != 0 || words[writersWord] > maxID || writer > maxID || readers > maxID ||
		words[phaseFutex] > futexUsed|1 || words[writersFutex] > futexUsed|1 || words[phaseFutex]&1 != state&writePhase {
		return false
	}
	// Every wait is behind a writer, which holds the lock or is itself waiting for readers to leave.
	if state&writeLocked == 0 || words[writersFutex]&1 == 0 {
		return false
	}
	switch {
	case state&writePhase == 0 && readers > 0 && writer == 0:
		t.Readers = int(readers)
	case state&writePhase != 0 && writer != 0:
		t.claim = claim{int(writer), address + 4*uint64(writerWord), writer, !x.isPrivate()}
	case t.Kind != report.WaitRWLock:
		return false
	}
	t.Kind, t.Address = report.WaitRWLock, report.Address(address)
	return true
}
