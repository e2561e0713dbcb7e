package print

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
)

// TestNamesInTheIndex asks for what is declared far from any frame, in a program that is large enough to be indexed.
func TestNamesInTheIndex(t *testing.T) {
	t.Parallel()
	all := []question{{"PyRange_Type.tp_name", `0x* "range"`}, {"sizeof(struct arena_object)", "48"}, {"PyRange_Typo", "!*did you mean `PyRange_Type`?"}, {"+Lambda_kind", "5"}}
	core, cache := testbed.GCC.Core(t, testbed.PythonThreads(t, 0, "os.abort()")...), t.TempDir()
	run := func(args ...string) string {
		command := testbed.Backtrail(t, args...)
		command.Env = []string{"BACKTRAIL_CACHE=" + cache}
		return command.Output(t)
	}
	ask(t, testbed.GCC, core, all)
	run("cache", "build", testbed.Python)
	indexes, _ := filepath.Glob(filepath.Join(cache, "*", "*.index"))
	if len(indexes) != 1 || !strings.Contains(string(testbed.Read(t, indexes[0])), "name rows\x00") {
		t.Fatalf("%v has no names", indexes)
	}
	check(t, reports.Parse(t, run(slices.Concat([]string{"core", "--json", core}, printFlags(all))...)), all)
}

func TestNamesThatDWZHasMoved(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "dwz")
	program := testbed.GCC.Build(t, "testdata/shop.cpp", "-g")
	twin := testbed.Write(t, program+"-twin", testbed.Read(t, program))
	testbed.Output(t, "dwz", "-m", program+".common", program, twin)
	ask(t, testbed.GCC, testbed.GCC.Core(t, program), questionsIn(t, "testdata/shop.cpp"))
}
