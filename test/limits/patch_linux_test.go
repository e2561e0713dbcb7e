package limits

import (
	"path/filepath"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
)

// Each program still runs, and its status comes through.
func TestCodeThatIsTooLargeToPatch(t *testing.T) {
	const status = 3
	dir := t.TempDir()
	hooksOf := func(tc testbed.Toolchain) string {
		testbed.Need(t, tc.CC[0])
		path := filepath.Join(dir, tc.Arch+".so")
		command := testbed.Backtrail(t, "trace", "hooks", "-o", path)
		command.Env = append(command.Env, "CC="+tc.CC[0])
		command.Output(t)
		return path
	}
	record := []string{"trace", "record", "--hooks", hooksOf(testbed.GCC), "-o", filepath.Join(dir, "calls.trace")}
	for want, flags := range map[string][]string{
		"reach across, which is 2047 MiB": {"-DFAR", "-no-pie", "-Wl,--section-start=.far=0x90000000"},
		"more than 2 million functions":   {"-DMANY"},
		"too long: large":                 {"-DLONG"},
		"exit that is not seen":           {"-DTANGLED"},
	} {
		t.Run(flags[0], func(t *testing.T) {
			expect(t, status, want, append(record, testbed.GCC.Build(t, "testdata/large.c", flags...))...)
		})
	}
	t.Run("arm64", func(t *testing.T) {
		tc := testbed.AArch64
		testbed.Need(t, tc.Emulator)
		program := tc.Build(t, "testdata/large.c", "-DFAR", "-no-pie", "-Wl,--section-start=.far=0x8400000")
		expect(t, status, "reach across, which is 127 MiB",
			append(record, "--only", "^main$", "--", tc.Emulator, "-L", tc.Sysroot, "-E", "LD_PRELOAD="+hooksOf(tc), program)...)
	})
}
