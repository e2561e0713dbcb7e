package shadow

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

func (p *Program) readRegisters() cpu.Registers {
	data := p.stub.Registers()
	arch, order := p.arch, cpu.Consecutive(p.arch.PC)
	switch arch.Name {
	case "amd64":
		order = append([]cpu.Register{0, 3, 2, 1}, order[4:]...)
	case "mips", "mipsle":
		order = append(order[:arch.PC], cpu.None, cpu.None, cpu.None, cpu.None, cpu.None, arch.PC)
	}
	var registers cpu.Registers
	c := cursor.New(data, arch.Order)
	for _, register := range order {
		registers.Put(register, c.Uint(arch.PointerSize))
	}
	if arch.Name == "arm" {
		c.Seek(uint64(len(data) - 4))
	}
	registers.Put(arch.Flags, uint64(c.U32()))
	return registers
}
