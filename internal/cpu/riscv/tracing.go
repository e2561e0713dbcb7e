package riscv

import (
	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/format/cursor"
)

func (size width) tracing() cpu.Tracing {
	return cpu.Tracing{
		SetSize: 32 * int(size), FirstArgumentInProc: true, CallNames: cpu.GenericCallNames,
		CallInstructions: []string{"\x73\x00\x00\x00"},
		CallArguments:    [6]cpu.Register{a0, a0 + 1, a0 + 2, a0 + 3, a0 + 4, a0 + 5},
		// These are ebreak and c.ebreak.
		Breaks: [][]string{{"\x73\x00\x10\x00", "\x02\x90"}},
		Hooks:  size.hooks(),
	}
}

// threads takes the thread pointer from tp, which is x4.
func (size width) threads() cpu.Threads {
	return cpu.Threads{
		VectorWord: -2, MuslVectorWord: -1, MuslBlockOffset: 0x800,
		Pointer: func(status, _ []byte) uint64 {
			c := cursor.At(status, cursor.Little, uint64(tp)*uint64(size))
			return c.Uint(int(size))
		},
	}
}
