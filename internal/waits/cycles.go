package waits

import (
	"slices"

	"github.com/backtrail/backtrail/internal/snapshot"
)

// blocker returns the thread without which a waiter cannot go on, or nobody. A timed wait ends by itself.
// A priority-inheriting mutex that names its waiter has just been handed to it by the kernel.
func (t *Thread) blocker(self int) int {
	if t.Timed || t.inherits && t.holder == self {
		return nobody
	}
	return t.holder
}

// cyclesOf follows each thread's chain of blockers once. A cycle starts with its earliest thread.
func cyclesOf(threads []Thread) (cycles [][]int) {
	reachedFrom := make([]int, len(threads))
	for start := range threads {
		at := start
		for ; at != nobody && reachedFrom[at] == 0; at = threads[at].blocker(at) {
			reachedFrom[at] = start + 1
		}
		if at == nobody || reachedFrom[at] != start+1 {
			continue
		}
		cycle := []int{at}
		for next := threads[at].holder; next != at; next = threads[next].holder {
			cycle = append(cycle, next)
		}
		first := slices.Index(cycle, slices.Min(cycle))
		cycles = append(cycles, slices.Concat(cycle[first:], cycle[:first]))
	}
	slices.SortFunc(cycles, slices.Compare)
	return cycles
}

// confirm drops each cycle, and each owner that has exited, that was only pieced together from different moments.
func (f *finder) confirm(p *Process) {
	var abandoned []int
	for i := range p.Threads {
		if p.Threads[i].OwnerExited {
			abandoned = append(abandoned, i)
		}
	}
	// Each check takes a while, and they seldom fail.
	if all := append(slices.Concat(p.Cycles...), abandoned...); f.Live.Recheck == nil || len(all) == 0 || f.stillHolds(p, all) {
		return
	}
	fails := func(indexes []int) bool {
		if f.stillHolds(p, indexes) {
			return false
		}
		for _, i := range indexes {
			p.Threads[i].Owner, p.Threads[i].OwnerExited = 0, false
		}
		return true
	}
	p.Cycles = slices.DeleteFunc(p.Cycles, fails)
	for _, i := range abandoned {
		fails([]int{i})
	}
}

func (f *finder) stillHolds(p *Process, indexes []int) bool {
	threads := make([]*snapshot.Thread, len(indexes))
	for i, index := range indexes {
		threads[i] = f.stacks[index].Thread
	}
	return f.Live.Recheck(threads, func(now snapshot.Memory) bool {
		return !slices.ContainsFunc(indexes, func(i int) bool {
			claim := p.Threads[i].claim
			word := snapshot.Read(now, f.Arch.Untag(claim.at), 4)
			return len(word) != 4 || (uint32(f.Arch.Order.Uint(word))^claim.value)&^futexWaiters != 0
		})
	})
}
