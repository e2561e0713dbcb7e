package codeflow

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
)

// This file says what one instruction does to the stack.

// stackAdjustment returns the constant that an instruction adds to the stack pointer.
func (c *chunk) stackAdjustment(in *cpu.Instruction) int64 {
	if source, ok := in.Source(c.Arch.SP); ok && source.Base == c.Arch.SP && !source.Loads {
		return source.Displacement
	}
	return 0
}

// releasedByReturn is what a return takes off the stack, if the call pushed there: its address, and any arguments.
func (c *chunk) releasedByReturn(in *cpu.Instruction) int64 {
	if c.Arch.CallPushes() {
		return c.stackAdjustment(in)
	}
	return 0
}

func (c *chunk) raisesStack(in *cpu.Instruction) bool {
	for _, e := range in.Effects() {
		if e.Action == cpu.Assign && e.Register == c.Arch.SP {
			return e.Base != c.Arch.SP || e.Offset > 0 || e.Index != cpu.None && !e.Subtracts
		}
	}
	return false
}

// restoresRegister reports whether an instruction loads something other than the stack pointer, as a pop does.
func (c *chunk) restoresRegister(in *cpu.Instruction) bool {
	return slices.ContainsFunc(in.Effects(), func(e cpu.Effect) bool { return e.Action == cpu.Load && e.Register != c.Arch.SP })
}

// pushesMemory reports whether an instruction copies a word of memory to the top of the stack.
func (c *chunk) pushesMemory(in *cpu.Instruction) bool {
	return in.Does(cpu.Load) && in.Does(cpu.Store) && c.stackAdjustment(in) < 0
}

// linkStore reports whether the instruction at a place stores the link register on the stack, and whether it pushes it.
func (c *chunk) linkStore(at cpu.Place) (stores, pushes bool) {
	in, ok := c.decode(at)
	if !ok || in.Condition != cpu.Always {
		return false, false
	}
	if in.Millicode && in.Flow == cpu.Calls {
		return true, true
	}
	for _, e := range in.Effects() {
		if e.Action == cpu.Store && e.Base == c.Arch.SP && e.Moves(c.Arch.LR) {
			return true, in.Writes(c.Arch.SP)
		}
	}
	return false, false
}

// onlyGetsPC reports whether a function just returns its own return address in a register.
func (c *chunk) onlyGetsPC(function cpu.Place) bool {
	first, _ := c.decode(function)
	second, _ := c.decode(function.At(first.End()))
	e := first.First()
	return e.Action == cpu.Load && e.Base == c.Arch.SP && e.Offset == 0 && !first.Writes(c.Arch.SP) && second.Flow == cpu.Returns
}
