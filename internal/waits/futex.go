package waits

import (
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// From <linux/futex.h>.
const (
	futexWait, futexLockPI, futexWaitBitset, futexWaitRequeuePI, futexLockPI2 = 0, 6, 9, 11, 13

	futexPrivate  = 128
	futexFlagsEnd = 512

	// A robust or priority-inheriting futex holds its owner's ID, and a flag for waiters.
	futexWaiters = 0x80000000
	futexIDMask  = 0x3fffffff
)

// futex is the arguments of a call of futex.
type futex struct {
	address   uint64
	operation uint32
	// expected is the value that the word had when the thread fell asleep.
	expected uint32
	timed    bool
}

func futexOf(call snapshot.Call) futex {
	x := futex{call.Arguments[0], uint32(call.Arguments[1]), uint32(call.Arguments[2]), call.Arguments[3] != 0 || call.HasDeadline}
	if call.LostFirst {
		x.address = 0
	}
	return x
}

func (x futex) command() uint32 { return x.operation % futexPrivate }
func (x futex) isPrivate() bool { return x.operation&futexPrivate != 0 }
func (x futex) inherits() bool  { return x.command() == futexLockPI || x.command() == futexLockPI2 }

func (x futex) isWait() bool {
	return x.command() == futexWait || x.command() == futexWaitBitset || x.command() == futexWaitRequeuePI || x.inherits()
}

// readFutex finds the lock or other object that a futex is part of.
func (f *finder) readFutex(t *Thread, stack *unwind.Stack, x futex) {
	if !x.isWait() {
		t.State, t.Call = report.StateRunning, ""
		return
	}
	at := f.siteOf(stack)
	t.futex = x
	t.Kind, t.Address, t.Timed, t.inherits = report.WaitFutex, report.Address(x.address), x.timed, x.inherits()
	if at.kind != "" {
		t.Kind = at.kind
	}
	switch {
	case x.address == 0:
	case at.isNameless:
		_ = f.readGlibcMutex(t, x) || f.readMuslMutex(t, x) || f.readRWLock(t, x) || f.readBareJoin(t, x) || f.readCondition(t, stack, x)
	case !at.isLibc:
	case at.kind == report.WaitMutex:
		_ = f.readGlibcMutex(t, x) || f.readMuslMutex(t, x) || f.readRefusedMutex(t, stack, at.frame, x)
	case at.kind == report.WaitRWLock:
		f.readRWLock(t, x)
	case at.kind == report.WaitJoin:
		f.readJoin(t, x)
	case at.kind == report.WaitCondition:
		// musl's waiter has a futex in its own frame. One that has been woken takes its mutex again before it returns.
		state := stack.Frames[at.frame].State
		isInFrame := state != nil && stack.Frames[0].SP <= x.address && x.address < state.CFA
		if isInFrame || !f.readGlibcMutex(t, x) && !f.readMuslMutex(t, x) && !f.readCondition(t, stack, x) {
			t.Address = 0
		}
	}
}

// readJoin finds the thread whose end is awaited. The futex is in the C library's record of that
// thread, which also holds its ID, and lies at the top of its stack unless it is the main one.
func (f *finder) readJoin(t *Thread, x futex) {
	const reach = 256
	if f.readBareJoin(t, x) {
		return
	}
	if holder := f.stackAround(x.address); holder != nobody && f.word(x.address) == x.expected {
		if id := f.roster().ids[holder]; f.holdsID(x.address-reach, x.address, id) {
			t.claim = claim{id: id, at: x.address, value: x.expected}
		}
	}
}

// readBareJoin recognizes glibc's way, which is to wait on the ID itself. The kernel clears that as the thread ends.
func (f *finder) readBareJoin(t *Thread, x futex) bool {
	if x.isPrivate() || x.inherits() || x.expected == 0 || f.word(x.address) != x.expected {
		return false
	}
	joined, ok := f.roster().indexes[int(x.expected)]
	isMain := ok && f.stacks[joined].Thread.ID == f.Process
	if !ok || f.stackAround(x.address) != joined && (!isMain || t.Kind != report.WaitJoin) {
		return false
	}
	t.Kind, t.claim = report.WaitJoin, claim{id: int(x.expected), at: x.address, value: x.expected}
	return true
}
