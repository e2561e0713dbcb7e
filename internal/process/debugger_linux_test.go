package process

import (
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/format/elf"
	"github.com/backtrail/backtrail/internal/testbed"
)

// A program that may trace is stopped at each system call, which makes a short one several times slower.
func TestOnlyAProgramThatHasPtraceMayTrace(t *testing.T) {
	for source, want := range map[string]bool{
		"long ptrace(); int main(void) { return ptrace(0); }": true,
		"void httptrace(void) {} int main(void) {}":           false,
	} {
		for _, linking := range []string{"-rdynamic", "-static"} {
			got := !want
			program := testbed.GCC.Build(t, testbed.Write(t, filepath.Join(t.TempDir(), "main.c"), source), linking)
			if elf.Peek(program, func(file *elf.File) { got = mayTrace(file) }); got != want {
				t.Errorf("%s, %s: %v", source, linking, got)
			}
		}
	}
}
