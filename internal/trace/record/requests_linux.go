package record

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/backtrail/backtrail/internal/mapped"
)

// The kinds of request.
const (
	askSelection = iota + 1
	askPlan
	askLink
	tellFailure
	tellUnfollowed
)

// request starts the segment in which a program asks something; runtime/src/trace/request.c is the other side.
type request struct {
	answered atomic.Uint32
	_        uint32
	question
}

// question is the part of a request that we answer by changing it.
type question struct {
	kind, pid, flags, module   uint32
	idSize, count              uint32
	size                       uint64
	bias, end, base, low, high uint64
	id                         [64]byte
	path                       [4096]byte
}

func (q *question) pathText() string { return unix.ByteSliceToString(q.path[:]) }

// answerRequests empties the mailboxes. Each holds one more than the ID of a segment.
func (r *Recorder) answerRequests() {
	for i := range r.arena.requests {
		if id := r.arena.requests[i].Swap(0); id != 0 {
			r.answer(int(id - 1))
		}
	}
}

func (r *Recorder) answer(segment int) {
	memory, err := unix.SysvShmAttach(segment, 0, 0)
	if err != nil {
		return // The program has died.
	}
	defer func() { _ = unix.SysvShmDetach(memory) }()
	const headerSize = int(unsafe.Sizeof(request{}))
	if len(memory) < headerSize {
		return
	}
	asked, room := (*request)(unsafe.Pointer(&memory[0])), memory[headerSize:]
	// The program could change the original meanwhile.
	q := asked.question
	err = mapped.Guard(func() error {
		switch q.kind {
		case askSelection:
			r.selectFunctions(&q, room)
		case askPlan, askLink:
			r.patcher.answer(&q, room)
		case tellFailure:
			r.patcher.failed(&q)
		case tellUnfollowed:
			r.audit.noteGap(int(q.pid), q.pathText(), "was started with a cleared environment where ptrace is not allowed, so any calls in it or its children are missing")
		}
		return nil
	})
	if err != nil {
		q.count = 0
	}
	asked.question = q
	asked.answered.Store(1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&asked.answered)), futexWake, 1)
}
