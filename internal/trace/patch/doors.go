package patch

import (
	"slices"
	"sort"
)

// effort is how much may be done to make room for a door. Each costs the program more time than the one before.
type effort uint8

const (
	// plain moves only neighbours. withJumps moves calls too, and the jumps to an instruction, to spare it a door.
	plain effort = iota
	withJumps
	withIslands
)

// maxSteps bounds the search for one probe's room, and maxIslands the list that each of its steps goes through.
const maxSteps, maxIslands = 200, 256

// doors is the state of the search for room. Moving an instruction never takes room from a door, so what is settled stays so.
type doors struct {
	effort effort
	steps  int
	// changes holds the flags that the current attempt has set.
	changes []*bool
	// short holds the addresses of the doors that need an island, in the order of the islands that they have got so far.
	short, islands []uint64
}

// try makes an attempt with the least effort that succeeds. If none does, nothing has changed.
func (f *function) try(most effort, attempt func() bool) bool {
	for f.effort = plain; f.effort <= most; f.effort++ {
		f.steps, f.changes = maxSteps, f.changes[:0]
		if f.either(func() bool { return attempt() && f.findIslands() }) {
			return true
		}
	}
	return false
}

// either tries each way in turn, undoing those that fail.
func (f *function) either(ways ...func() bool) bool {
	changes, short, islands := len(f.changes), len(f.short), len(f.islands)
	for _, way := range ways {
		if way() {
			return true
		}
		for _, flag := range f.changes[changes:] {
			*flag = false
		}
		f.changes, f.short, f.islands = f.changes[:changes], f.short[:short], f.islands[:islands]
	}
	return false
}

func (f *function) set(flag *bool) { *flag, f.changes = true, append(f.changes, flag) }

// mark moves an instruction, without yet seeing to its door.
func (f *function) mark(i int) bool {
	in := &f.instructions[i]
	if f.steps--; f.steps < 0 || in.Fixed {
		return false
	}
	f.set(&in.moved)
	return true
}

// move moves an instruction, and whatever else it takes.
func (f *function) move(i int) bool {
	return f.instructions[i].moved || f.mark(i) && f.settle(i)
}

// settle gives a moved instruction room for its door, or does away with its need for one.
func (f *function) settle(i int) bool {
	if !f.needsDoor(i) {
		return true
	}
	return f.either(
		func() bool { return f.widen(i, f.JumpSize) },
		func() bool { return f.enclose(i) },
		func() bool {
			if f.effort < withIslands || f.ShortJumpSize == 0 || !f.widen(i, f.ShortJumpSize) {
				return false
			}
			f.set(&f.instructions[i].shortDoor)
			f.short = append(f.short, f.instructions[i].Address)
			return true
		},
	)
}

// widen moves the instructions after a door until it has some room.
func (f *function) widen(i, size int) bool {
	for {
		room, next := f.room(i)
		if room >= size {
			return true
		}
		if next == nowhere {
			return false
		}
		in := &f.instructions[next]
		if in.moved || in.pinned || f.effort == plain && in.isCall() || !f.mark(next) || !f.moveSources(next) {
			return false
		}
	}
}

// enclose moves all that leads to an instruction.
func (f *function) enclose(i int) bool {
	in := &f.instructions[i]
	return !in.pinned && f.moveSources(i) && (!in.fallenInto || f.move(i-1))
}

func (f *function) moveSources(i int) bool {
	for source := f.instructions[i].firstSource; source != nowhere; source = f.instructions[source].nextSource {
		if f.effort == plain && !f.instructions[source].moved || !f.move(int(source)) {
			return false
		}
	}
	return true
}

// needsDoor reports whether code that has not moved can lead to a moved instruction.
func (f *function) needsDoor(i int) bool {
	in := &f.instructions[i]
	if in.pinned || in.shortDoor || in.fallenInto && !f.instructions[i-1].moved {
		return true
	}
	for source := in.firstSource; source != nowhere; source = f.instructions[source].nextSource {
		if !f.instructions[source].moved {
			return true
		}
	}
	return false
}

// room returns how many bytes a door may take, as far as that matters, and the instruction that stands in the way of more.
func (f *function) room(i int) (size, next int) {
	start := f.instructions[i].Address
	for next = i + 1; next < len(f.instructions) && f.instructions[next].follows; next++ {
		in := &f.instructions[next]
		if int(in.Address-start) >= 2*f.JumpSize || !in.spare && (!in.moved || f.needsDoor(next)) {
			break
		}
	}
	size = int(f.instructions[next-1].End() - start)
	if next == len(f.instructions) || !f.instructions[next].follows {
		next = nowhere
	}
	for _, island := range f.islands {
		if island-start < uint64(size) {
			size, next = int(island-start), nowhere
		}
	}
	return size, next
}

// findIslands gives one to each short door that has none. If no bytes are spare, it moves a run that is long enough for two jumps.
func (f *function) findIslands() bool {
	if len(f.short) > maxIslands {
		return false
	}
	defer func(own effort) { f.effort = own }(f.effort)
	for len(f.islands) < len(f.short) {
		door := f.short[len(f.islands)]
		first, middle, end := f.near(door)
		found := first < end && f.takeIsland(first, end)
		// The instructions nearest to the door are the likeliest to run only when it does.
		for _, f.effort = range [...]effort{plain, withJumps} {
			for n := 0; !found && n <= 2*(end-first); n++ {
				i := outwards(middle, n)
				f.steps = maxSteps / 10
				found = i >= first && i < end && f.either(func() bool {
					in := &f.instructions[i]
					return (in.moved || f.mark(i)) && !in.shortDoor && f.widen(i, 2*f.JumpSize) && f.takeIsland(first, end)
				})
			}
		}
		if !found && f.mayBorrow && !slices.Contains(f.islands, unplaced) {
			f.islands = append(f.islands, unplaced)
		} else if !found {
			return false
		}
	}
	return true
}

// near returns the instructions that a short jump from an address may reach, and the one of those that is nearest to it.
func (f *function) near(door uint64) (first, middle, end int) {
	from := func(address uint64) int {
		return sort.Search(len(f.instructions), func(i int) bool { return f.instructions[i].Address >= address })
	}
	first = from(door - min(door, f.ShortReach))
	for end = first; end < len(f.instructions) && f.instructions[end].End() <= door+f.ShortReach; {
		end++
	}
	return first, from(door), end
}

// takeIsland looks among some instructions for bytes that hold neither code that still runs, nor a door, nor an island.
func (f *function) takeIsland(first, end int) bool {
	size := uint64(f.JumpSize)
	free := f.instructions[first].Address
	if first > 0 {
		free += size // A door just before the first may reach into it.
	}
	for i := first; i < end; i++ {
		in := &f.instructions[i]
		switch {
		case !in.moved && !in.spare:
			free = in.End()
		case in.shortDoor:
			free = in.Address + uint64(f.ShortJumpSize)
		case in.moved && f.needsDoor(i):
			free = in.Address + size
		case !in.follows:
			free = in.Address
		}
		for ; free+size <= in.End(); free++ {
			if !slices.ContainsFunc(f.islands, func(island uint64) bool { return island-free+size-1 < 2*size-1 }) {
				f.islands = append(f.islands, free)
				return true
			}
		}
	}
	return false
}
