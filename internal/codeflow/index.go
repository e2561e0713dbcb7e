package codeflow

import (
	"iter"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// branchIndex holds the places that are likely to start a function or a part, for code that has no symbols.
// Unlike the graph, it errs towards too few.
type branchIndex struct {
	// called holds the targets of direct calls, sorted, for each instruction set.
	called [cpu.Compact + 1][]uint64
	// jumps holds the long jumps that pass over the start of a function, sorted by target.
	jumps []branch
}

func (c *chunk) branchIndex() *branchIndex {
	// Only where instructions vary in size does that of a jump tell how far it goes.
	const longJump = 5
	if c.index != nil {
		return c.index
	}
	x := &branchIndex{}
	for in := range c.directBranches(true) {
		if in.Flow == cpu.Calls {
			x.addCalled(in.Target)
		} else if in.Size >= longJump {
			x.jumps = append(x.jumps, branch{from: in.Address, to: in.Target.Address})
		}
	}
	if c.From(c.Entry) != nil {
		x.addCalled(c.Arch.PlaceOf(c.Entry))
	}
	for i := range x.called {
		slices.Sort(x.called[i])
		x.called[i] = slices.Clone(slices.Compact(x.called[i]))
	}
	x.jumps = slices.Clone(slices.DeleteFunc(x.jumps, func(j branch) bool {
		from, _ := x.calledAtOrBefore(cpu.Place{Address: j.from})
		to, _ := x.calledAtOrBefore(cpu.Place{Address: j.to})
		return from == to && j.to > j.from
	}))
	sortByTarget(x.jumps)
	c.index = x
	return x
}

func (x *branchIndex) addCalled(at cpu.Place) {
	x.called[at.Mode] = append(x.called[at.Mode], at.Address)
}

func (x *branchIndex) isCalled(at cpu.Place) bool {
	_, found := slices.BinarySearch(x.called[at.Mode], at.Address)
	return found
}

func (x *branchIndex) calledAtOrBefore(at cpu.Place) (cpu.Place, bool) {
	i, _ := slices.BinarySearch(x.called[at.Mode], at.Address+1)
	if i == 0 {
		return cpu.Place{}, false
	}
	return at.At(x.called[at.Mode][i-1]), true
}

func (x *branchIndex) calledAfter(at cpu.Place) (cpu.Place, bool) {
	i, _ := slices.BinarySearch(x.called[at.Mode], at.Address+1)
	if i == len(x.called[at.Mode]) {
		return cpu.Place{}, false
	}
	return at.At(x.called[at.Mode][i]), true
}

// jumpTargetsBack yields up to count places, from an address down to just above
// a floor, that code beyond the next function jumps back to.
func (x *branchIndex) jumpTargetsBack(address, floor uint64, count int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		next, _ := x.calledAfter(cpu.Place{Address: address})
		last := floor
		for _, j := range slices.Backward(into(x.jumps, floor+1, address+1)) {
			if j.to == last || j.from < next.Address {
				continue
			}
			if last, count = j.to, count-1; count < 0 || !yield(j.to) {
				return
			}
		}
	}
}
