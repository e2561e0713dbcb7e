package analyze

import (
	"github.com/backtrail/backtrail/internal/diagnose"
	"github.com/backtrail/backtrail/internal/parallel"
	"github.com/backtrail/backtrail/internal/recovery"
	"github.com/backtrail/backtrail/internal/snapshot"
	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/internal/waits"
)

// threadsPerWalker is how many threads share one walker, and so what it has learnt of the code.
const threadsPerWalker = 128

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
	firstOnly := b.options.CrashedThreadOnly && b.options.Thread == "" && b.snapshot.Fault != nil
	if firstOnly {
		b.walkThreads(threads[:1])
	}
	if !firstOnly || !diagnose.Crashed(b.snapshot, &b.stacks[0]) || waits.MayBeStuck(b.snapshot) {
		b.walkThreads(threads)
	}
}

// walkThreads sets the stacks of the first few threads.
func (b *builder) walkThreads(threads []*snapshot.Thread) {
	// Loading debug info takes longest, so it starts at once, from where the threads stand.
	jobs := []func(){func() { b.loadSymbolsAt(threads) }}
	// The first thread may have to wait for that, to prove the tail calls on its way to a signal.
	for first := 1; first < len(threads); first += threadsPerWalker {
		jobs = append(jobs, func() { b.walkRange(first, min(first+threadsPerWalker, len(threads))) })
	}
	parallel.Do(append(jobs, func() { b.walkRange(0, 1) })...)
}

func (b *builder) loadSymbolsAt(threads []*snapshot.Thread) {
	seen := map[uint64]bool{}
	for _, thread := range threads {
		pc := thread.Registers.Value(b.snapshot.Arch.PC)
		if m := b.snapshot.ModuleAt(pc); m != nil && !seen[pc] {
			seen[pc] = true
			m.Image().Symbols().LookupFrame(pc - m.Bias)
		}
	}
}

func (b *builder) walkRange(first, end int) {
	walker := recovery.NewWalker(b.snapshot)
	for i := first; i < end; i++ {
		b.stacks[i] = walker.Walk(b.stacks[i].Thread)
	}
}
