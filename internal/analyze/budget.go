package analyze

import (
	"slices"

	"github.com/backtrail/backtrail/internal/unwind"
	"github.com/backtrail/backtrail/report"
)

// The page looks inside pageFrames frames of the first thread. The others share pageBudget, but each gets leastShare.
// The same shares bound the frames whose pointers are followed, since each of those can add pages of text.
const (
	pageFrames = 256
	pageBudget = 1024
	leastShare = 4
)

// shares returns how many frames each thread is allowed. The threads that stand out, by their
// stack or by being deadlocked, share a budget of their own, so that a crowd cannot starve them.
func (b *builder) shares(r *report.Report) []int {
	shareAmong := func(threads int) int { return min(max(pageBudget/max(threads, 1), leastShare), pageFrames) }
	shares := slices.Repeat([]int{shareAmong(len(b.stacks))}, len(b.stacks))
	if o := b.options; o.Page || o.Locals || o.Anatomy {
		notable := b.notableThreads(r)
		for _, i := range notable {
			shares[i] = shareAmong(len(notable))
		}
	}
	for i := range shares {
		if i == 0 || b.focus.chosen && i == b.focus.thread {
			shares[i] = pageFrames
		}
	}
	return shares
}

// notableThreads returns the indexes of those that are deadlocked, or are the first with their stack.
func (b *builder) notableThreads(r *report.Report) (notable []int) {
	deadlocked, seen := map[int]bool{}, map[uint64]bool{}
	for _, id := range slices.Concat(r.Deadlocks...) {
		deadlocked[id] = true
	}
	for i := range b.stacks {
		if hash := hashOfPCs(b.stacks[i].Frames); !seen[hash] || deadlocked[r.Threads[i].ID] {
			seen[hash], notable = true, append(notable, i)
		}
	}
	return notable
}

func hashOfPCs(frames []unwind.Frame) (hash uint64) {
	const fnvPrime = 1099511628211
	for i := range frames {
		hash = (hash ^ frames[i].PC.Address()) * fnvPrime
	}
	return hash
}

// framesOnPage spends a thread's share: on the frame at fault and any that was asked for, then on the
// program's own, and only then on libraries'. It returns indexes in the thread's stack.
func (b *builder) framesOnPage(r *report.Report, thread, share int) []int {
	var first, own, others []int
	for index, chain := range chainsOf(r.Threads[thread].Frames) {
		switch {
		case chain[0].AtFault, b.focus.frame != nil && b.focus.covers(thread, index):
			first = append(first, index)
		case slices.ContainsFunc(chain, func(call report.Frame) bool { return !call.Library }):
			own = append(own, index)
		default:
			others = append(others, index)
		}
	}
	all := slices.Concat(first, own, others)
	return all[:min(len(all), share)]
}
