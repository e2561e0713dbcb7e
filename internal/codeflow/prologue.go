package codeflow

import (
	"cmp"
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// maxPrologueSize is how far before the saving of the link register a function may touch the stack.
const maxPrologueSize = 96

// analysisFromPrologue looks back for where the function saves its link register,
// as any must before it calls.
func (c *chunk) analysisFromPrologue(at cpu.Place) *analysis {
	// Two readings serve only if there is no better. suspect leads to the place, but its first instruction may
	// be the second half of a longer one, as the function before it will show. nearest has the place only in a gap.
	var suspect, nearest *analysis
	unit := c.Arch.Set(at.Mode).Alignment
	tried := 0
	for address := at.Address &^ (unit - 1); tried < maxStartsTried && at.Address-address < maxUnboundedSize && c.From(address) != nil; address -= unit {
		start, ok := c.prologueAt(at.At(address))
		if !ok {
			continue
		}
		tried++
		a := c.analyseUnbounded(start, nil)
		address = a.start.Address
		if suspect != nil && !a.unsound {
			if holder, _ := a.instructionHolding(suspect.start.Address); holder == suspect.start.Address && !a.has(holder, data) {
				return suspect
			}
			suspect = nil
		}
		_, found := a.instructionHolding(at.Address)
		before, _ := c.decode(at.At(address - unit))
		switch {
		case a.reaches(at.Address) && before.End() > address:
			suspect = a
		case a.reaches(at.Address):
			return a
		case found && !a.unsound && nearest == nil:
			nearest = a
		}
	}
	return cmp.Or(suspect, nearest)
}

// prologueAt returns the first instruction that builds a frame, if its link register is saved at a place.
func (c *chunk) prologueAt(saves cpu.Place) (cpu.Place, bool) {
	stores, pushes := c.linkStore(saves)
	if !stores {
		return cpu.Place{}, false
	}
	for back := uint64(maxPrologueSize); back > 0; back -= c.Arch.Set(saves.Mode).Alignment {
		if start := saves.At(saves.Address - back); c.opensPrologue(start, saves) && !c.isLiteral(start) {
			return start, true
		}
	}
	return saves, pushes || !c.Arch.SpillsLink
}

// opensPrologue reports whether an instruction starts on a frame, and leads straight to a place.
func (c *chunk) opensPrologue(start, to cpu.Place) bool {
	var in cpu.Instruction
	p := path{at: start}
	ok := c.fetch(&p, &in) && c.mayOpenPrologue(&in, start.Mode)
	for ok && p.at.Address < to.Address {
		ok = c.fetch(&p, &in) && in.Flow != cpu.Calls && !in.Ends() && !c.raisesStack(&in)
	}
	return ok && p.at == to
}

// isLiteral reports whether the code before a place loads the word there, as a function does from the pool at its end.
func (c *chunk) isLiteral(at cpu.Place) bool {
	const reach = 4096 // as far as ARM's loads go
	unit := c.Arch.Set(at.Mode).Alignment
	for back := unit; c.Arch.LiteralPools && back <= reach; back += unit {
		// Half of a longer instruction may look like a load, but seldom of just this word.
		in, _ := c.decode(at.At(at.Address - back))
		if address, size := c.literalOf(&in); at.Address-address < size {
			return true
		}
	}
	return false
}

func (c *chunk) mayOpenPrologue(in *cpu.Instruction, mode cpu.Mode) bool {
	effects, prepares := in.Effects(), c.Arch.Set(mode).PreparesFrame
	if len(effects) == 0 || in.Flow != cpu.Next || in.Condition != cpu.Always {
		return false
	}
	switch last := effects[len(effects)-1]; {
	case last.Action != cpu.Assign || last.Index != cpu.None:
		return false
	case last.Register == c.Arch.SP:
		return last.Base == c.Arch.SP && last.Offset < 0
	default:
		return prepares != nil && prepares(last)
	}
}

// usesOwnAddress knows how position-independent code for MIPS opens: by adding the address that it was called through.
func (c *chunk) usesOwnAddress(s *state, in *cpu.Instruction) bool {
	return slices.ContainsFunc(in.Effects(), func(e cpu.Effect) bool {
		return e.Action == cpu.Assign && c.Arch.OwnAddress.Has(e.Index) && s.registers[e.Index].origin == initial(e.Index).origin
	})
}

// startsFunction reports whether code opens with a prologue.
func (a *analysis) startsFunction(at uint64) bool {
	const reach = 12
	p := path{state: *a.entryState(), at: a.start.At(at)}
	var in cpu.Instruction
	for range reach {
		if !a.fetch(&p, &in) || a.has(in.Address, covered) {
			return false
		}
		if in.Flow != cpu.Next && in.Condition == cpu.Always {
			return in.Flow == cpu.Calls && in.Millicode
		}
		if a.usesOwnAddress(&p.state, &in) {
			return true
		}
		a.run(&p, &in)
		depth, _ := a.depth(&p.state)
		if _, saved := p.slotOf(initial(a.Arch.LR)); saved && depth < 0 {
			return true
		}
		if saved, ok := p.slotOf(initial(a.Arch.FP)); ok && a.Arch.CallPushes() && saved == p.registers[a.Arch.FP] {
			return true
		}
	}
	return false
}
