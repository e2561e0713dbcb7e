package pe

import (
	"github.com/backtrail/backtrail/internal/format/cursor"
	"github.com/backtrail/backtrail/internal/format/rule"
)

// frame is a stack frame being taken apart.
type frame struct {
	// The stack pointer is now the register base, plus top.
	base rule.Register
	top  int64
	// bottom is the stack pointer's offset from base at the end of the prologue.
	bottom int64
	// pushed counts from base, and stored from bottom.
	pushed, stored []rule.Saved
	// machine means that the processor pushed the frame, for an interrupt or an exception.
	machine bool
}

func (f *frame) pop(register uint8) {
	f.pushed = append(f.pushed, rule.Saved{Register: registers[register], Offset: f.top})
	f.top += 8
}

// undo reverses as much of a prologue as has been executed. Its codes are listed last first.
func (f *frame) undo(info unwindInfo, executed uint32) bool {
	c := cursor.New(info.codes, cursor.Little)
	for c.Left() > 0 {
		end, code := uint32(c.U8()), c.U8()
		op, argument := code&15, code>>4
		operand, ok := readOperand(&c, op, argument)
		if !ok {
			return false
		}
		if end > executed && executed < info.prologue {
			continue
		}
		switch op {
		case opPush:
			f.pop(argument)
		case opAllocLarge, opAllocSmall:
			f.top += operand
		case opSetFrame:
			f.useFrameRegister(registers[info.frameRegister], -int64(info.frameOffset))
		case opSave, opSaveFar:
			f.stored = append(f.stored, rule.Saved{Register: registers[argument], Offset: operand})
		case opMachineFrame:
			f.top, f.machine = f.top+8*int64(argument), true
		}
	}
	return c.Err() == nil
}

// useFrameRegister counts everything from the frame register, since alloca may
// have moved the stack pointer. GCC may push more registers after setting it.
func (f *frame) useFrameRegister(register rule.Register, top int64) {
	for i := range f.pushed {
		f.pushed[i].Offset += top - f.top
	}
	f.base, f.top, f.bottom = register, top, top
}

func readOperand(c *cursor.Cursor, op, argument uint8) (int64, bool) {
	switch op {
	case opPush, opSetFrame, opMachineFrame, opEpilogue:
		return 0, true
	case opAllocSmall:
		return 8*int64(argument) + 8, true
	case opAllocLarge:
		if argument == 0 {
			return 8 * int64(c.U16()), true
		}
		return int64(c.U32()), true
	case opSave, opSaveXMM:
		return 8 * int64(c.U16()), true
	case opSaveFar, opSaveXMMFar, opSpare:
		return int64(c.U32()), true
	}
	return 0, false
}

func (f *frame) rule() rule.Rule {
	cfa := f.top + 8
	r := rule.Rule{CFA: rule.CFA{Register: f.base, Offset: cfa}, ReturnAddress: rip}
	for _, s := range f.stored {
		r.Set(rule.Saved{Register: s.Register, How: rule.AtOffset, Offset: f.bottom + s.Offset - cfa})
	}
	for _, s := range f.pushed {
		r.Set(rule.Saved{Register: s.Register, How: rule.AtOffset, Offset: s.Offset - cfa})
	}
	r.Set(rule.Saved{Register: rip, How: rule.AtOffset, Offset: -8})
	if f.machine {
		// Above rip are cs, the flags and rsp.
		r.Signal = true
		r.Set(rule.Saved{Register: rsp, How: rule.AtOffset, Offset: 16})
	}
	return r
}
