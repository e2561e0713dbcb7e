package cpu

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// branchIndex lists the targets of all direct calls, and x86's jumps between functions.
type branchIndex struct {
	// called is sorted; it has ARM's targets first and Thumb's second.
	called [2][]uint64
	// jumps is sorted by target.
	jumps []farJump
}

type farJump struct{ from, to uint64 }

func (c *Code) branchIndex() *branchIndex {
	if c.index != nil {
		return c.index
	}
	x := &branchIndex{}
	for _, thumb := range c.Arch.instructionSets() {
		for in := range c.sweep(c.Address, c.end(), thumb, c.mayBranchFar) {
			switch {
			case !in.direct || c.from(in.target.address) == nil:
			case in.Flow == Calls:
				x.addCalled(in.target)
			case c.Arch.LR == None && in.Size >= 5:
				x.jumps = append(x.jumps, farJump{in.Address, in.target.address})
			}
		}
	}
	if c.from(c.Entry) != nil {
		x.addCalled(c.Arch.placeOf(c.Entry))
	}
	for i := range x.called {
		slices.Sort(x.called[i])
		x.called[i] = slices.Clone(slices.Compact(x.called[i]))
	}
	// Only a jump over the start of a function can lead to a part that was set aside.
	x.jumps = slices.Clone(slices.DeleteFunc(x.jumps, func(j farJump) bool {
		from, _ := x.calledAtOrBefore(place{address: j.from})
		to, _ := x.calledAtOrBefore(place{address: j.to})
		return from == to && j.to > j.from
	}))
	slices.SortFunc(x.jumps, func(a, b farJump) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from)) })
	c.index = x
	return x
}

// placeOf splits a code pointer into its address and its Thumb bit.
func (a *Arch) placeOf(pointer uint64) place {
	if a == ARM {
		return place{pointer &^ 1, pointer&1 != 0}
	}
	return place{address: pointer}
}

func (a *Arch) instructionSets() []bool {
	if a == ARM {
		return []bool{false, true}
	}
	return []bool{false}
}

// mayBranchFar spares the decoding of words that are no calls, where instructions have one size.
func (c *Code) mayBranchFar(at place) bool {
	code := c.from(at.address)
	switch {
	case c.Arch.LR == None:
		return true
	case len(code) < 4:
		return false
	case c.Arch == ARM64:
		return code[3]&0xfc == 0x94
	case at.thumb:
		return code[1]&0xf8 == 0xf0 && code[3]&0xc0 == 0xc0 && !c.looksLikeARM(at.address)
	}
	return (code[3]&0x0f == 0x0b || code[3] == 0xfa) && c.looksLikeARM(at.address)
}

// looksLikeARM tells ARM code from Thumb by the words before an address, most of which run always.
func (c *Code) looksLikeARM(address uint64) bool {
	const words, always = 8, 0xe
	code := c.from(max(address&^3, c.Address+4*words/2) - 4*words/2)
	count := 0
	for i := 0; i < words && len(code) >= 4; i, code = i+1, code[4:] {
		if w := binary.LittleEndian.Uint32(code); w>>28 == always {
			count++
		}
	}
	return count >= words/2
}

func setOf(at place) int {
	if at.thumb {
		return 1
	}
	return 0
}

func (x *branchIndex) addCalled(at place) {
	x.called[setOf(at)] = append(x.called[setOf(at)], at.address)
}

func (x *branchIndex) isCalled(at place) bool {
	_, found := slices.BinarySearch(x.called[setOf(at)], at.address)
	return found
}

func (x *branchIndex) calledAtOrBefore(at place) (place, bool) {
	i, _ := slices.BinarySearch(x.called[setOf(at)], at.address+1)
	if i == 0 {
		return place{}, false
	}
	return place{x.called[setOf(at)][i-1], at.thumb}, true
}

func (x *branchIndex) calledAfter(at place) (place, bool) {
	called := x.called[setOf(at)]
	i, _ := slices.BinarySearch(called, at.address+1)
	if i == len(called) {
		return place{}, false
	}
	return place{called[i], at.thumb}, true
}

func (x *branchIndex) firstJumpTo(address uint64) int {
	return sort.Search(len(x.jumps), func(i int) bool { return x.jumps[i].to >= address })
}

func (x *branchIndex) jumpsInto(start, end uint64) []farJump {
	return x.jumps[x.firstJumpTo(start):x.firstJumpTo(end)]
}

// jumpTargetsBack yields up to count places, from an address down to just above
// a floor, that code beyond the next function jumps back to.
func (x *branchIndex) jumpTargetsBack(address, floor uint64, count int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		next, _ := x.calledAfter(place{address: address})
		last := floor
		for _, j := range slices.Backward(x.jumpsInto(floor+1, address+1)) {
			if j.to == last || j.from < next.address {
				continue
			}
			if last, count = j.to, count-1; count < 0 || !yield(j.to) {
				return
			}
		}
	}
}
