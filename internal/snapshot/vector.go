package snapshot

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

// vectorSet says where a Linux register set keeps the floating-point registers.
type vectorSet struct {
	note                uint32
	offset, size, count uint64
	first               cpu.Register
}

func vectorSetOf(arch *cpu.Arch) vectorSet {
	const prfpreg, prxfpreg, armVFP = 2, 0x46e62b7f, 0x400
	switch arch {
	case cpu.AMD64:
		return vectorSet{prfpreg, 160, 16, 16, 17}
	case cpu.I386:
		return vectorSet{prxfpreg, 160, 16, 8, 21}
	case cpu.ARM:
		return vectorSet{armVFP, 0, 8, 32, 256}
	}
	return vectorSet{prfpreg, 0, 16, 32, 64}
}

// VectorNote returns the type of the core note, and of the ptrace register set,
// that holds a CPU's floating-point registers.
func VectorNote(arch *cpu.Arch) uint32 { return vectorSetOf(arch).note }

// VectorRegisters splits that register set, for Thread.Vector.
func VectorRegisters(arch *cpu.Arch, regset []byte) map[cpu.Register][]byte {
	set := vectorSetOf(arch)
	registers := make(map[cpu.Register][]byte, set.count)
	c := cursor.At(regset, cursor.Little, set.offset)
	for i := range cpu.Register(set.count) {
		if value := c.Bytes(set.size); value != nil {
			registers[set.first+i] = value
		}
	}
	return registers
}
