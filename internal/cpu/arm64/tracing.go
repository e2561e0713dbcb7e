package arm64

import "github.com/backtrail/backtrail/internal/cpu"

var tracing = cpu.Tracing{
	SetSize: 272, NumberNote: 0x404, // NT_ARM_SYSTEM_CALL
	CallInstructions: []string{"\x01\x00\x00\xd4"},
	CallArguments:    [6]cpu.Register{0, 1, 2, 3, 4, 5},
	Hooks:            hooks,
	Patching:         patching,
	CallNames:        cpu.GenericCallNames,
	// These are brk #0, and the brk #0xf000 of __builtin_debugtrap.
	Breaks: [][]string{{"\x00\x00\x20\xd4", "\x00\x00\x3e\xd4"}},
}
