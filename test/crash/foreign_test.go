package crash

import (
	"debug/elf"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

func TestCoreOfAnotherCPU(t *testing.T) {
	const machineAt = 19 // the low byte of a big-endian e_machine
	core := testbed.MIPS.Core(t, testbed.MIPS.Build(t, testbed.Root("examples", "null_write.c")))
	data := testbed.Read(t, core)
	data[machineAt] = byte(elf.EM_PPC)
	result := testbed.Backtrail(t, "core", testbed.Write(t, core, data)).Run(t)
	if result.Status == 0 || !strings.Contains(result.Stderr, "32-bit big-endian PPC program that got signal 11") {
		t.Errorf("status %d: %s", result.Status, result.Stderr)
	}
}
