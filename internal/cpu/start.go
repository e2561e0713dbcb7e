package cpu

import "cmp"

// Limits on the search for the start of a function that has no symbol.
const (
	// maxStartsTried bounds the prologues or call targets that are tried.
	maxStartsTried = 8
	// maxFunctionsPassed bounds the functions between a known start and the one that is wanted.
	maxFunctionsPassed = 400
	// maxPrologueSize is how far before the saving of the link register a function may touch the stack.
	maxPrologueSize = 96
)

// analysisAround returns the analysis of the function that holds a place, or nil.
func (c *Code) analysisAround(at place) *analysis {
	if f, ok := c.bounds(at.address); ok {
		if f.End-f.Start > maxFunctionSize {
			return nil
		}
		var entries func() []entry
		if f.Part {
			entries = func() []entry { return c.entriesOfPart(f, at.thumb) }
		}
		return c.analyse(place{f.Start, at.thumb}, f.End, true, entries)
	}
	if c.Arch.LR != None {
		if a := c.analysisFromPrologue(at); a != nil {
			return a
		}
	}
	return c.analysisFromCallTarget(at)
}

func (c *Code) analyseUnbounded(start place, entries func() []entry) *analysis {
	return c.analyse(start, min(start.address+maxUnboundedSize, c.end()), false, entries)
}

// analysisFromPrologue looks back for where the function saves its link register,
// as any must before it calls.
func (c *Code) analysisFromPrologue(at place) *analysis {
	// suspect reaches the address, but may start inside a Thumb-2 instruction. nearest only has it in a gap.
	var suspect, nearest *analysis
	unit := c.Arch.alignment(at.thumb)
	tried := 0
	for address := at.address &^ (unit - 1); tried < maxStartsTried && at.address-address < maxUnboundedSize && c.from(address) != nil; address -= unit {
		start, ok := c.prologueAt(place{address, at.thumb})
		if !ok {
			continue
		}
		tried++
		a := c.analyseUnbounded(start, nil)
		address = a.start.address
		if suspect != nil && !a.unsound {
			if holder, _ := a.instructionHolding(suspect.start.address); holder == suspect.start.address && !a.has(holder, data) {
				return suspect
			}
			suspect = nil
		}
		_, found := a.instructionHolding(at.address)
		before := c.before(address)
		switch {
		case a.reaches(at.address) && at.thumb && len(before) > 0 && before[len(before)-1] >= 0xe8:
			suspect = a
		case a.reaches(at.address):
			return a
		case found && !a.unsound && nearest == nil:
			nearest = a
		}
	}
	return cmp.Or(suspect, nearest)
}

// linkStore reports whether the instruction at a place stores the link register on the stack, and whether it pushes it.
func (c *Code) linkStore(at place) (stores, pushes bool) {
	var in Instruction
	if !c.Arch.decode(&in, c.from(at.address), at, 0) || in.condition != 0 {
		return false, false
	}
	for _, e := range in.effects[:in.count] {
		if e.action == store && e.base == c.Arch.SP && (e.register == c.Arch.LR || Set(e.list).Has(c.Arch.LR)) {
			return true, in.Writes(c.Arch.SP)
		}
	}
	return false, false
}

// prologueAt returns the first instruction that builds a frame, if its link register is saved at a place.
func (c *Code) prologueAt(saves place) (place, bool) {
	stores, pushes := c.linkStore(saves)
	if !stores {
		return place{}, false
	}
	for back := uint64(maxPrologueSize); back > 0; back -= c.Arch.alignment(saves.thumb) {
		if start := (place{saves.address - back, saves.thumb}); c.opensPrologue(start, saves) && !c.isLiteral(start) {
			return start, true
		}
	}
	// ARM code also spills lr, as a register like any other.
	return saves, pushes || c.Arch == ARM64
}

// opensPrologue reports whether an instruction starts on a frame, and leads straight to a place.
func (c *Code) opensPrologue(start, to place) bool {
	var in Instruction
	p := path{at: start}
	ok := c.fetch(&p, &in) && c.Arch.mayOpenPrologue(&in)
	for ok && p.at.address < to.address {
		ok = c.fetch(&p, &in) && in.Flow != Calls && !in.ends() && !c.Arch.raisesStack(&in)
	}
	return ok && p.at == to
}

// isLiteral reports whether ARM code before a place loads the word there, as a function does from the pool at its end.
func (c *Code) isLiteral(at place) bool {
	const reach = 4096
	var in Instruction
	for back := c.Arch.alignment(at.thumb); c.Arch == ARM && back <= reach; back += c.Arch.alignment(at.thumb) {
		if from := (place{at.address - back, at.thumb}); c.Arch.decode(&in, c.from(from.address), from, 0) {
			// Half of a Thumb-2 instruction may look like a load, but seldom of just this word.
			if address, size := c.Arch.literalOf(&in); at.address-address < size {
				return true
			}
		}
	}
	return false
}

func (a *Arch) mayOpenPrologue(in *Instruction) bool {
	if in.count == 0 || in.Flow != Next || in.condition != 0 {
		return false
	}
	const armIP = 12
	last := in.effects[in.count-1]
	switch {
	case last.action != assign || last.index != None:
		return false
	case last.register == a.SP:
		return last.base == a.SP && last.offset < 0
	case a == ARM:
		return last.register == armIP && last.base == a.SP && last.offset == 0
	}
	return last.base == None && last.register >= 9 && last.register <= 17 // the size of a large frame
}

func (a *Arch) raisesStack(in *Instruction) bool {
	for _, e := range in.effects[:in.count] {
		if e.action == assign && e.register == a.SP {
			return e.base != a.SP || e.offset > 0 || e.index != None && !e.subtracts
		}
	}
	return false
}

// analysisFromCallTarget starts at the nearest place before an address that is
// called, and reads one function after another from there.
func (c *Code) analysisFromCallTarget(at place) *analysis {
	index := c.branchIndex()
	var a *analysis
	for address, tried := at.address, 0; a == nil && tried < maxStartsTried; tried++ {
		start, ok := index.calledAtOrBefore(place{address, at.thumb})
		if !ok {
			start = place{c.Address, at.thumb}
		}
		if a = c.analyseUnbounded(start, nil); a.unsound && ok && at.thumb {
			a, address = nil, start.address-1 // a far jump, or data that looks like a call
		}
	}
	if a == nil || a.reaches(at.address) {
		return a
	}
	for start := range index.jumpTargetsBack(at.address, a.start.address, maxStartsTried) {
		part := c.analyseUnbounded(place{start, at.thumb}, func() []entry { return c.jumpsInto(start, start+1) })
		if part.reaches(at.address) {
			return part
		}
	}
	for range maxFunctionsPassed {
		if _, found := a.instructionHolding(at.address); found || a.end > at.address && !a.unsound {
			return a
		}
		next := a.end
		if a.unsound {
			next = a.firstGap()
		}
		if next > at.address || next <= a.start.address {
			break
		}
		a = c.analyseUnbounded(place{next, at.thumb}, nil)
		if _, found := a.instructionHolding(at.address); found && !a.opensAsFunction() {
			break
		}
	}
	return nil
}

// firstGap returns the first code that the flow did not reach.
func (a *analysis) firstGap() uint64 {
	at := a.start.address
	for a.holds(at) {
		size := uint64(1)
		if !a.has(at, covered) {
			in, ok := a.Arch.Decode(a.from(at), at, a.start.thumb)
			if size = a.fillerSize(&in, ok); size == 0 {
				break
			}
		}
		at += size
	}
	return at
}

// opensAsFunction checks code that nothing calls, and that follows another function.
func (a *analysis) opensAsFunction() bool {
	blank := analysis{machine: a.machine, start: a.start, limit: a.limit}
	return blank.try(a.start.address, a.Arch.entryState(), true) != contradicts && !a.usesCallersRegisters()
}

// usesCallersRegisters reports whether the first instructions compute with a register
// that belongs to the caller, or change one without saving it, as only a fragment would.
func (a *analysis) usesCallersRegisters() bool {
	const reach = 32
	p := path{state: *a.Arch.entryState(), at: a.start}
	var in Instruction
	for i := 0; i < reach && a.fetch(&p, &in); i++ {
		for r := range None {
			if in.padding || !a.Arch.Preserved.Has(r) || p.registers[r] != initial(r) {
				continue
			}
			_, saved := p.slotOf(initial(r))
			if in.Writes(r) && !saved || in.computesWith(r, !a.start.thumb) { // Thumb-1 saves high registers by way of low ones
				return true
			}
		}
		if a.run(&p, &in); in.ends() || in.Flow == Calls {
			break
		}
	}
	return false
}

// entriesOfPart returns the states in which a part of a function is entered.
func (c *Code) entriesOfPart(part Function, thumb bool) []entry {
	entries := c.jumpsInto(part.Start, part.End)
	owner, known := c.bounds(part.Owner)
	if len(entries) > 0 || !known || owner.Part {
		return entries
	}
	// No jump leads there, so a switch's table does.
	a := c.analysisAround(place{owner.Start, thumb})
	if a == nil || a.unsound {
		return nil
	}
	if near := a.switchesNear(owner.End); len(near) == 1 {
		return []entry{{part.Start, near[0].state}}
	}
	return nil
}

// jumpsInto returns the states in which other code jumps into a stretch.
func (c *Code) jumpsInto(start, end uint64) []entry {
	if c.nesting >= maxCalleeNesting/2 {
		return nil
	}
	c.nesting += maxCalleeNesting / 4
	defer func() { c.nesting -= maxCalleeNesting / 4 }()
	var entries []entry
	for _, jump := range c.branchIndex().jumpsInto(start, end) {
		if jump.from >= start && jump.from < end {
			continue
		}
		if a := c.analysisAround(place{address: jump.from}); a != nil && !a.unsound {
			if s, in := a.stateAt(jump.from); s != nil && in.Address == jump.from {
				entries = append(entries, entry{jump.to, s})
			}
		}
	}
	return entries
}

// FunctionAround returns the bounds of the function that holds an address. Where
// no symbol or table gives them, they rest on calls to it and on its flow.
func (c *Code) FunctionAround(address uint64, thumb bool) (Function, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if f, ok := c.bounds(address); ok || c.from(address) == nil {
		return f, ok
	}
	at := place{address, thumb && c.Arch == ARM}
	a := c.analysisFromCallTarget(at)
	if a == nil || a.unsound {
		return Function{}, false
	}
	if _, found := a.instructionHolding(address); !found {
		return Function{}, false
	}
	// The flow may have followed a tail call into the next function.
	end := max(a.end, a.lastCovered(address))
	if next, ok := c.index.calledAfter(at); ok {
		end = min(end, next.address)
	}
	return Function{Start: a.start.address, End: end, Part: len(a.entries) != 1 || a.entries[0].state.registers[c.Arch.SP] != initial(c.Arch.SP)}, true
}

// lastCovered returns the end of the unbroken code that holds an address.
func (a *analysis) lastCovered(address uint64) uint64 {
	for a.has(address, covered) {
		address++
	}
	return address
}
