package codeflow

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// Limits on the reading of one function, and on what is kept of all.
const (
	maxFunctionSize = 4 << 20
	// maxUnboundedSize is how far a function is followed when nothing says where it ends.
	maxUnboundedSize = 256 << 10
	maxAnalysisSteps = 8 << 20
	maxSwitches      = 512
	maxCachedBlocks  = 6000
)

// analysis holds the state at the start of each block of one function.
type analysis struct {
	machine
	start cpu.Place
	// limit is where the function must have ended. If it is not bounded there, end
	// is where the next one seems to start.
	limit, end uint64
	bounded    bool
	entries    []entry

	marks  []mark
	blocks map[uint64]*state
	// cases holds the targets of each jump through a table.
	cases map[uint64][]uint64
	// fresh lists the instructions that were discovered, but are not yet settled.
	fresh []uint64
	queue []uint64
	// switches are the jumps whose targets are unknown, in order of discovery.
	switches []entry
	// fullestCall is the state at a call by which the most registers are saved.
	fullestCall *state
	returns     bool
	// unsound is set if the code contradicts the analysis, which means that start was no function's entry.
	unsound bool
	steps   int

	corrections
	// These spare allocations.
	scratch   path
	oneTarget [1]uint64
}

// entry is a place that control reaches, and the state there.
type entry struct {
	address uint64
	state   *state
}

// mark is what is known of one byte.
type mark uint8

const (
	first     mark = 1 << iota // an instruction starts here
	covered                    // it is part of an instruction, or data
	data                       // it is a literal or in a table
	leader                     // a block starts here
	settled                    // the instruction's state is final
	guessed                    // the instruction was found in a gap
	continues                  // the call here comes back
	queued
)

// analyse reads a function, which control enters at its start unless entries are given.
func (c *chunk) analyse(start cpu.Place, limit uint64, bounded bool, entries func() []entry) *analysis {
	if a := c.functions[start]; a != nil && a.limit == limit {
		return a
	}
	a := &analysis{machine: machine{chunk: c, fromEntry: true}, start: start, limit: limit, bounded: bounded}
	if c.functions == nil || c.cachedBlocks > maxCachedBlocks {
		c.functions, c.cachedBlocks = map[cpu.Place]*analysis{}, 0
	}
	// Until it is done it knows nothing, which ends a search that comes back to it.
	c.functions[start], a.unsound = a, true
	if a.entries = []entry{{start.Address, c.entryState()}}; entries != nil {
		a.entries = entries()
	}
	for a.retry = true; a.retry && a.steps < maxAnalysisSteps; {
		a.attempt()
	}
	a.unsound = a.unsound || a.steps >= maxAnalysisSteps
	c.cachedBlocks += len(a.blocks) + 1
	return a
}

func (a *analysis) attempt() {
	a.marks, a.blocks, a.fresh, a.queue, a.switches = a.marks[:0], map[uint64]*state{}, nil, nil, nil
	a.retry, a.unsound, a.returns, a.end, a.cases, a.fullestCall = false, false, false, a.limit, nil, nil
	a.spread(a.entries, settled)
	if !a.unsound {
		a.fillGaps()
		a.unsound = false // a wrong guess about one gap says nothing of the rest
	}
	if a.CalleesPop && !a.returns && !a.popsUnknown {
		a.popsUnknown, a.retry = true, true // nothing bore the guesses out
	}
}

func (a *analysis) holds(address uint64) bool { return address >= a.start.Address && address < a.limit }

func (a *analysis) has(address uint64, m mark) bool {
	i := address - a.start.Address
	return i < uint64(len(a.marks)) && a.marks[i]&m != 0
}

func (a *analysis) set(address, size uint64, m mark) {
	for ; size > 0 && a.holds(address); address, size = address+1, size-1 {
		i := int(address - a.start.Address)
		if i >= len(a.marks) {
			a.marks = append(a.marks, make([]mark, i+1-len(a.marks))...)
		}
		a.marks[i] |= m
	}
}

// spread finds the states of all the new code that some entries lead to.
func (a *analysis) spread(entries []entry, done mark) {
	a.discover(entries)
	for _, e := range entries {
		a.merge(e.address, e.state, 0)
	}
	for len(a.queue) > 0 && !a.retry && a.steps < maxAnalysisSteps {
		head := a.queue[0]
		a.queue = a.queue[1:]
		a.marks[head-a.start.Address] &^= queued
		a.runBlock(head)
	}
	for _, address := range a.fresh {
		a.set(address, 1, done)
	}
	a.fresh = a.fresh[:0]
}

// runBlock carries the state at a block's start to those that follow it.
func (a *analysis) runBlock(head uint64) {
	p := path{state: *a.blocks[head], at: a.start.At(head)}
	var in cpu.Instruction
	// lastCall is a call after which there has been nothing but padding.
	var lastCall uint64
	for a.has(p.at.Address, first) && a.fetch(&p, &in) {
		a.steps++
		if !a.step(&p, &in) {
			return
		}
		if in.Flow == cpu.Calls {
			lastCall = in.Address
		} else if !in.Padding {
			lastCall = 0
		}
		if a.bounded && p.at.Address >= a.limit && lastCall == 0 && !in.Padding {
			a.unsound = true // the symbol is a label inside assembly code
		}
		if a.has(p.at.Address, leader|settled) {
			p.settle()
			a.merge(p.at.Address, &p.state, lastCall)
			return
		}
	}
}

// step runs one instruction, passes its state to where it jumps, and reports whether control goes on.
func (a *analysis) step(p *path, in *cpu.Instruction) bool {
	if in.Flow == cpu.Syscall && !a.noReturn[in.Address] && a.isFinalSyscall(&p.state) {
		a.markNoReturn(in.Address)
	}
	out := a.run(p, in)
	targets, isJump := a.targets(in)
	if isJump && in.Flow == cpu.Calls {
		out.registers[a.Arch.LR] = value{}
	}
	for _, target := range targets {
		a.merge(target, out, 0)
	}
	switch {
	case in.Flow == cpu.Returns, isJump && !a.Arch.CallPushes() && out.registers[a.Arch.PC] == initial(a.Arch.LR):
		a.checkReturn(out, in)
	case isJump && !in.Direct && len(targets) == 0 && !out.registers[a.Arch.PC].loaded: // not through a slot
		a.noteSwitch(in.Address, out)
	case !isJump && in.Flow == cpu.Calls:
		if a.checkCall(&p.state, in); a.fullestCall == nil || len(p.slots) > len(a.fullestCall.slots) {
			a.fullestCall = new(p.state)
		}
		a.passCall(p, in)
		return a.has(in.Address, continues)
	}
	return !a.noReturn[in.Address] && !in.Ends() && (!isJump || in.Condition != cpu.Always)
}

func (a *analysis) passCall(p *path, in *cpu.Instruction) {
	callee := a.calleeOf(in)
	if in.Condition != cpu.Always && callee.neverReturns {
		p.shadow = nil
		return
	}
	if p.settle(); callee.outlined && in.Condition == cpu.Always {
		a.runOutlined(&p.state, in)
	} else {
		a.afterCall(&p.state, in, a.popsOf(in, callee))
	}
}

func (a *analysis) noteSwitch(address uint64, s *state) {
	a.switches = slices.DeleteFunc(a.switches, func(e entry) bool { return e.address == address })
	if len(a.switches) < maxSwitches {
		a.switches = append(a.switches, entry{address, new(*s)})
	}
}

// merge brings a state to the start of a block, from just after a call if that is not zero.
func (a *analysis) merge(head uint64, s *state, afterCall uint64) {
	if !a.has(head, leader) || a.has(head, settled) {
		return
	}
	known := a.blocks[head]
	if known == nil {
		if a.blocks[head] = new(*s); afterCall != 0 {
			a.fallsInto = append(a.fallsInto, [2]uint64{afterCall, head})
		}
	} else if a.checkJoin(head, known, s, afterCall); !known.meet(s) {
		return
	}
	if !a.has(head, queued) {
		a.set(head, 1, queued)
		a.queue = append(a.queue, head)
	}
}

// reaches reports whether the function's own flow, with no guess, leads to an address.
func (a *analysis) reaches(address uint64) bool {
	address, ok := a.instructionHolding(address)
	return ok && !a.unsound && !a.has(address, guessed)
}

func (a *analysis) instructionHolding(address uint64) (uint64, bool) {
	for a.has(address, covered) && !a.has(address, first|data) {
		address--
	}
	return address, a.has(address, first)
}

// stateAt returns the instruction that holds an address, and the state before it, or nil.
func (a *analysis) stateAt(address uint64) (*state, cpu.Instruction) {
	var in cpu.Instruction
	address, ok := a.instructionHolding(address)
	head := address
	for ok && a.blocks[head] == nil && a.has(head, covered) {
		head--
	}
	if !ok || a.blocks[head] == nil {
		return nil, in
	}
	p := path{state: *a.blocks[head], at: a.start.At(head)}
	for ; p.at.Address <= address && a.fetch(&p, &in); a.steps++ {
		if in.Address == address {
			// A call that was made met its condition.
			if p.shadow != nil && in.Condition == p.when && in.Flow == cpu.Calls {
				return p.shadow, in
			}
			p.settle()
			return &p.state, in
		}
		if a.run(&p, &in); in.Flow == cpu.Calls {
			a.passCall(&p, &in)
		}
		if in.Ends() || in.Flow == cpu.Calls && !a.has(in.Address, continues) {
			break
		}
	}
	return nil, in
}
