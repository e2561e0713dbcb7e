package codeflow

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// Limits on the search for the start of a function that has no symbol.
const (
	// maxStartsTried bounds the prologues or call targets that are tried.
	maxStartsTried = 8
	// maxFunctionsPassed bounds the functions between a known start and the one that is wanted.
	maxFunctionsPassed = 400
)

// analysisAround returns the analysis of the function that holds a place, or nil.
func (c *chunk) analysisAround(at cpu.Place) *analysis {
	if f, ok := c.bounds(at.Address); ok {
		if f.End-f.Start > maxFunctionSize {
			return nil
		}
		var entries func() []entry
		if f.Part {
			entries = func() []entry { return c.entriesOfPart(f, at.Mode) }
		}
		return c.analyse(at.At(f.Start), f.End, true, entries)
	}
	if !c.Arch.CallPushes() {
		if a := c.analysisFromPrologue(at); a != nil {
			return a
		}
	}
	return c.analysisFromCallTarget(at)
}

func (c *chunk) analyseUnbounded(start cpu.Place, entries func() []entry) *analysis {
	return c.analyse(start, min(start.Address+maxUnboundedSize, c.End()), false, entries)
}

// analysisFromCallTarget starts at the nearest place before an address that is
// called, and reads one function after another from there.
func (c *chunk) analysisFromCallTarget(at cpu.Place) *analysis {
	index := c.branchIndex()
	var a *analysis
	for address, tried := at.Address, 0; a == nil && tried < maxStartsTried; tried++ {
		start, ok := index.calledAtOrBefore(at.At(address))
		if !ok {
			start = at.At(c.Address)
		}
		if a = c.analyseUnbounded(start, nil); a.unsound && ok && c.Arch.Set(at.Mode).JumpReach != 0 {
			a, address = nil, start.Address-1 // a far jump, or data that looks like a call
		}
	}
	if a == nil || a.reaches(at.Address) {
		return a
	}
	for start := range index.jumpTargetsBack(at.Address, a.start.Address, maxStartsTried) {
		part := c.analyseUnbounded(at.At(start), func() []entry { return c.entriesByJump(start, start+1) })
		if part.reaches(at.Address) {
			return part
		}
	}
	for range maxFunctionsPassed {
		if _, found := a.instructionHolding(at.Address); found || a.end > at.Address && !a.unsound {
			return a
		}
		next := a.end
		if a.unsound {
			next = a.firstGap()
		}
		if next > at.Address || next <= a.start.Address {
			break
		}
		a = c.analyseUnbounded(at.At(next), nil)
		if _, found := a.instructionHolding(at.Address); found && !a.opensAsFunction() {
			break
		}
	}
	return nil
}

// firstGap returns the first code that the flow did not reach.
func (a *analysis) firstGap() uint64 {
	at := a.start.Address
	for a.holds(at) {
		size := uint64(1)
		if !a.has(at, covered) {
			in, ok := a.decode(a.start.At(at))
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
	return blank.try(a.start.Address, a.entryState(), true) != contradicts && !a.usesCallersRegisters()
}

// usesCallersRegisters reports whether the first instructions compute with a register
// that belongs to the caller, or change one without saving it, as only a fragment would.
func (a *analysis) usesCallersRegisters() bool {
	const reach = 32
	p := path{state: *a.entryState(), at: a.start}
	var in cpu.Instruction
	for i := 0; i < reach && a.fetch(&p, &in); i++ {
		for r := range cpu.None {
			if in.Padding || !a.Arch.Preserved.Has(r) || p.registers[r] != initial(r) {
				continue
			}
			_, saved := p.slotOf(initial(r))
			if in.Writes(r) && !saved || computesWith(&in, r, !a.Arch.Set(a.start.Mode).SavesByCopy) {
				return true
			}
		}
		if a.run(&p, &in); in.Ends() || in.Flow == cpu.Calls {
			break
		}
	}
	return false
}

// computesWith reports whether a register is part of an operand. A plain copy counts only if copies do.
func computesWith(in *cpu.Instruction, register cpu.Register, copies bool) bool {
	return slices.ContainsFunc(in.Effects(), func(e cpu.Effect) bool {
		return e.Index == register || e.Base == register && (copies || e.Action != cpu.Assign || e.Offset != 0)
	})
}

// FunctionAround returns the bounds of the function that holds an address. Where
// no symbol or table gives them, they rest on calls to it and on its flow.
func (code *Code) FunctionAround(at cpu.Place) (Function, bool) {
	address, c := at.Address, code.chunkAt(at.Address)
	if c == nil {
		return Function{}, false
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if f, ok := c.bounds(address); ok {
		return f, ok
	}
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
		end = min(end, next.Address)
	}
	return Function{Start: a.start.Address, End: end, Part: len(a.entries) != 1 || a.entries[0].state.registers[c.Arch.SP] != initial(c.Arch.SP)}, true
}

// lastCovered returns the end of the unbroken code that holds an address.
func (a *analysis) lastCovered(address uint64) uint64 {
	for a.has(address, covered) {
		address++
	}
	return address
}
