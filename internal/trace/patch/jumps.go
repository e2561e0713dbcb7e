package patch

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// followJump tells a switch or a computed goto from a tail call through a pointer, and gives the second its
// probe. ok is false if it may lead to an instruction that is not pinned, and a door could cover that.
func (f *function) followJump(i int) (within, ok bool) {
	in := &f.instructions[i]
	source, hasLabels := f.sourceOfJump(i), f.has[stored] || f.has[taken]
	switch within = source == computed || !f.mayLeave(in); {
	case f.has[taken] && source <= computed, source == computed && !f.has[listed], within && !hasLabels && !f.has[listed]:
		// Where one instruction makes room for a door, it does not matter which are pinned.
		f.inexact = f.inexact || !within
		return true, f.ShortJumpSize == 0
	case within, source == element && hasLabels:
	case !hasLabels && (source == member || !f.has[listed]):
		f.probes = append(f.probes, placedProbe{i, exitHook})
		return false, true
	default:
		f.inexact = true
	}
	return true, true
}

// jumpSource is where an indirect jump gets its target.
type jumpSource uint8

const (
	unknown jumpSource = iota
	// computed is by adding two registers, element by a load with an index, and member by a load without.
	computed
	element
	member
)

// sourceOfJump looks back through the instructions that must have run before a jump.
func (f *function) sourceOfJump(i int) jumpSource {
	const furthest = 16
	arch := f.image.Arch
	register := arch.PC
	for at := i; at > i-furthest; at-- {
		own, in := &f.instructions[at], f.decoded(at)
		if in.Writes(register) {
			n := slices.IndexFunc(in.Effects(), func(e cpu.Effect) bool { return e.Action != cpu.Store && e.Register == register })
			if in.Accumulates {
				return computed
			}
			if n < 0 || in.Selects {
				return unknown
			}
			switch e := in.Effects()[n]; {
			case e.Action == cpu.Load && e.Index != cpu.None:
				return element
			case e.Action == cpu.Load && e.Base != arch.SP && (e.Offset != 0 || at == i):
				return member
			case e.Action == cpu.Assign && e.Index != cpu.None:
				return computed
			case e.Action != cpu.Assign || e.Base == cpu.None:
				return unknown
			default:
				register = e.Base
			}
		}
		if !own.fallenInto || own.pinned || own.firstSource != nowhere {
			break
		}
	}
	return unknown
}
