package mips

import (
	"slices"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/minidump"
)

// dumps has no Name, since a Breakpad symbol file says "mips" for either byte order.
var dumps = cpu.Minidump{Processors: []uint16{minidump.MIPS}, Layout: func([]byte) *cpu.ContextLayout { return &context }}

// context is MDRawContextMIPS. Between ra and the pc lie hi, lo and the DSP's registers.
var context = cpu.ContextLayout{
	GeneralAt: 8, GeneralSize: 8,
	General: slices.Concat(cpu.Consecutive(ra), slices.Repeat([]cpu.Register{none}, 6), []cpu.Register{pc}),
}
