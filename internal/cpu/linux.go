package cpu

import (
	"debug/elf"

	"github.com/backtrail/backtrail/internal/format/cursor"
)

// ForMachine returns the CPU that an ELF header names, or nil if we cannot unwind it.
func ForMachine(machine elf.Machine, order cursor.Order) *Arch {
	if order == cursor.Big {
		return nil
	}
	switch machine {
	case elf.EM_X86_64:
		return AMD64
	case elf.EM_386:
		return I386
	case elf.EM_ARM:
		return ARM
	case elf.EM_AARCH64:
		return ARM64
	}
	return nil
}

// linuxLayout lists the words of the kernel's NT_PRSTATUS register set.
func (a *Arch) linuxLayout() []Register {
	switch a {
	case AMD64:
		return []Register{15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, None, 16, None, 33, 7}
	case I386:
		return []Register{3, 1, 2, 6, 7, 5, 0, None, None, None, None, None, 8, None, 9, 4}
	}
	layout := make([]Register, len(a.RegisterNames))
	for i := range layout {
		layout[i] = Register(i)
	}
	return layout
}

// LinuxRegisters decodes an NT_PRSTATUS register set, as ptrace gives it and cores hold it.
func (a *Arch) LinuxRegisters(regset []byte) (Registers, error) {
	var registers Registers
	c := cursor.New(regset, cursor.Little)
	for _, register := range a.linuxLayout() {
		registers.Put(register, c.Uint(a.PointerSize))
	}
	return registers, c.Err()
}
