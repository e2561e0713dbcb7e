package report

import (
	"encoding/binary"

	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/unwind"
)

// threadsPerWalker is how many threads share one walker, and so what it has learnt of the code.
const threadsPerWalker = 48

// walk sets each thread's stack.
func (b *builder) walk() {
	threads := b.snapshot.Threads
	b.stacks = make([]unwind.Stack, len(threads))
	for i, thread := range threads {
		b.stacks[i].Thread = thread
	}
	if len(threads) == 0 {
		return
	}
	b.walkRange(0, 1)
	if fault := b.snapshot.Fault; b.options.CrashedThreadOnly && fault != nil && !fault.Timeout {
		return
	}
	// Loading debug info takes longest, so the first stack's starts while the rest are walked.
	jobs := []func(){func() { b.symbolize(b.stacks[:1]) }}
	for first := 1; first < len(threads); first += threadsPerWalker {
		jobs = append(jobs, func() { b.walkRange(first, min(first+threadsPerWalker, len(threads))) })
	}
	parallel.Do(jobs...)
}

func (b *builder) walkRange(first, end int) {
	walker := unwind.New(b.snapshot)
	for i := first; i < end; i++ {
		b.stacks[i] = walker.Walk(b.stacks[i].Thread)
	}
}

// likenessOf returns a key that the threads with the same frames share.
func likenessOf(stack *unwind.Stack) string {
	key := append(make([]byte, 0, 16*len(stack.Frames)), stack.End...)
	for i := range stack.Frames {
		frame := &stack.Frames[i]
		for _, number := range [...]uint64{frame.PC.Address(), uint64(frame.Cycle.Times), frame.LostBytes} {
			key = binary.AppendUvarint(key, number)
		}
	}
	return string(key)
}
