package cpus

import (
	stdelf "debug/elf"

	"github.com/backtrail/backtrail/internal/format/elf"
)

// DebugRelocations returns those that a machine's compilers use in an object file's debug
// sections, or nil. It knows more machines than can be unwound, since names and lines need nothing else.
func DebugRelocations(machine stdelf.Machine) map[uint32]elf.Fixup {
	set := func(size int) elf.Fixup { return elf.Fixup{Size: size} }
	add := func(size int) elf.Fixup { return elf.Fixup{Size: size, Sign: 1} }
	subtract := func(size int) elf.Fixup { return elf.Fixup{Size: size, Sign: -1} }
	switch machine {
	case stdelf.EM_X86_64:
		return map[uint32]elf.Fixup{1: set(8), 10: set(4), 11: set(4)}
	case stdelf.EM_386, stdelf.EM_PPC, stdelf.EM_68K:
		return map[uint32]elf.Fixup{1: set(4)}
	case stdelf.EM_XTENSA:
		return map[uint32]elf.Fixup{1: add(4)}
	case stdelf.EM_ARM:
		return map[uint32]elf.Fixup{2: set(4)}
	case stdelf.EM_AARCH64:
		return map[uint32]elf.Fixup{257: set(8), 258: set(4)}
	case stdelf.EM_MIPS:
		return map[uint32]elf.Fixup{2: set(4), 18: set(8)}
	case stdelf.EM_PPC64:
		return map[uint32]elf.Fixup{1: set(4), 38: set(8)}
	case stdelf.EM_S390:
		return map[uint32]elf.Fixup{4: set(4), 22: set(8)}
	case stdelf.EM_RISCV:
		return map[uint32]elf.Fixup{
			1: set(4), 2: set(8), 33: add(1), 34: add(2), 35: add(4), 36: add(8),
			37: subtract(1), 38: subtract(2), 39: subtract(4), 40: subtract(8),
			52: {Size: 1, Sign: -1, Keep: 0xc0}, 53: {Size: 1, Keep: 0xc0},
			54: set(1), 55: set(2), 56: set(4), 60: set(0), 61: subtract(0),
		}
	}
	return nil
}
