package minidump

import (
	"testing"

	"github.com/backtrail/backtrail/internal/format/minidump"
	"github.com/backtrail/backtrail/internal/format/minidump/dumptest"
)

// The offsets are those of Breakpad's minidump_cpu_mips.h and minidump_cpu_riscv.h.
func TestBreakpadsContextsForMIPSAndRISCV(t *testing.T) {
	const pc, sp = 0x40_0100, 0x8000_0000
	for name, c := range map[string]struct {
		processor uint16
		context   []byte
	}{
		"MIPS, sign-extended":  {minidump.MIPS, context(600, map[int]any{0: uint32(0x40002), 240: int64(-sp), 312: uint64(pc)})},
		"RV64":                 {minidump.RISCV64, context(528, map[int]any{0: uint32(0x8000003), 4: uint32(1), 8: uint64(pc), 24: uint64(sp)})},
		"RV32":                 {minidump.RISCV32, context(268, map[int]any{0: uint32(0x800003), 4: uint32(1), 8: uint32(pc), 16: uint32(sp)})},
		"RV32 with no version": {minidump.RISCV32, context(264, map[int]any{0: uint32(0x800005), 4: uint32(pc), 12: uint32(sp)})},
	} {
		t.Run(name, func(t *testing.T) {
			b := dumptest.New(c.processor, minidump.Linux)
			b.Stream(threadList, uint32(1), b.Thread(7, 0, c.context))
			expect(t, places(mustRead(t, b)), [][3]uint64{{7, pc, sp}})
		})
	}
}
