package crash

import (
	"slices"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// RV32 has no C library here, so it cannot run the programs of the matrix.
func TestRV32Core(t *testing.T) {
	program := testbed.RV32.Build(t, testbed.Root("test", "code", "testdata", "bare.c"), "-g", "-O1")
	r := fromCore(t, testbed.RV32, program, "fault")
	var functions []string
	for _, frame := range r.Threads[0].Frames {
		if !frame.Trampoline && !frame.Inlined {
			functions = append(functions, frame.Function)
		}
	}
	want := []string{"stores", "on_signal", "call", "signals", "picks", "main", "_start"}
	if r.Arch != "riscv32" || r.Crash.Kind != "null-dereference" || r.Threads[0].End != "complete" || !slices.Equal(functions, want) {
		t.Errorf("want %v:\n%s", want, describe(r))
	}
}
