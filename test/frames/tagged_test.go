package frames

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

func TestTaggedPointers(t *testing.T) {
	t.Parallel()
	toolchain := testbed.AArch64
	program := toolchain.Build(t, "testdata/tagged.cpp", "-g")
	shows := func(core string, wanted ...string) {
		t.Helper()
		text := testbed.Backtrail(t, append([]string{"core", "--locals", core}, toolchain.SysrootFlags()...)...).Output(t)
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("the report lacks %s:\n%s", want, text)
			}
		}
	}
	core := toolchain.Core(t, program)
	shows(core, "null pointer, `order->total`", `"hello"`, `"longer than fits in the object"`, "{1, 2}")
	if name := valueOf(&reports.OfCore(t, toolchain, core, "--locals").Threads[0].Frames[0], "name"); !strings.HasPrefix(name, "0xb4") {
		t.Errorf("the pointer is shown as %s, without its tag", name)
	}
	shows(toolchain.Core(t, program, "throw"), "std::runtime_error", "out of stock")
}
