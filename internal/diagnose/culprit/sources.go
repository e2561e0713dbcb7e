package culprit

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/snapshot"
)

// SureBlock returns the end of a function's instructions through the current one that is sure to have run, given those after it too.
func SureBlock(through, after []cpu.Instruction) []cpu.Instruction {
	targets := map[uint64]bool{}
	for _, instruction := range slices.Concat(through, after) {
		if instruction.Direct {
			targets[instruction.Target.Address] = true
		}
	}
	passes := func(in *cpu.Instruction) bool { return in.Flow == cpu.Next || in.Flow == cpu.Jumps && !in.Ends() }
	first := max(len(through)-1, 0)
	for first > 0 && len(through)-first < maxTraceBack && !targets[through[first].Address] && passes(&through[first-1]) {
		first--
	}
	return through[first:]
}

// Source returns the address from which a block of instructions loaded a register, and what it loaded, given the
// registers after it. It needs no debug info. The memory there must still bear out the register's value.
func Source(s *snapshot.Snapshot, block []cpu.Instruction, registers *cpu.Registers, register cpu.Register) (address, loaded uint64, ok bool) {
	r, value := rerun{s, block, registers}, registers.Value(register)
	for i := len(block); ; {
		var operand cpu.Operand
		if operand, i, ok = r.lastWrite(register, i); !ok {
			return 0, 0, false
		}
		if operand.Loads {
			address, ok = r.sum(operand, i)
			loaded, readable := s.Pointer(address)
			return address, loaded, ok && readable && s.Arch.Untag(loaded) == s.Arch.Untag(s.Arch.Wrap(value))
		}
		register, value = operand.Base, value-uint64(operand.Displacement)
	}
}

// rerun works out what registers held at an earlier instruction of a block.
type rerun struct {
	snap  *snapshot.Snapshot
	block []cpu.Instruction
	after *cpu.Registers
}

// lastWrite finds the last instruction before i that writes a register, and what it puts there if that has no index.
func (r rerun) lastWrite(register cpu.Register, i int) (cpu.Operand, int, bool) {
	for i--; i >= 0 && register != cpu.None; i-- {
		if r.block[i].Writes(register) {
			operand, ok := r.block[i].Source(register)
			return operand, i, ok && operand.Index == cpu.None
		}
	}
	return cpu.Operand{}, 0, false
}

// sum returns the address in an operand of instruction i.
func (r rerun) sum(operand cpu.Operand, i int) (uint64, bool) {
	base, ok := r.held(operand.Base, i)
	return r.snap.Arch.Untag(r.snap.Arch.Wrap(base + uint64(operand.Displacement))), ok
}

// held returns what a register held just before instruction i.
func (r rerun) held(register cpu.Register, i int) (uint64, bool) {
	if register == cpu.None {
		return 0, true
	}
	if !slices.ContainsFunc(r.block[i:], func(in cpu.Instruction) bool { return in.Writes(register) }) {
		return r.after.Get(register)
	}
	operand, i, ok := r.lastWrite(register, i)
	if !ok {
		return 0, false
	}
	value, ok := r.sum(operand, i)
	if !ok || !operand.Loads {
		return value, ok
	}
	return r.snap.Pointer(value)
}
