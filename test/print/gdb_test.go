package print

import (
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/expressions"
)

func compareWithGDB(t *testing.T, program, core string, setup []string) {
	t.Helper()
	tally := expressions.Compare(t, program, core, setup)
	if len(tally.Different) > 0 || tally.Equal < 100 || len(tally.Missing) > tally.Equal/100 {
		t.Errorf("%d are equal\n%s", tally.Equal, strings.Join(append(tally.Different, tally.Missing...), "\n"))
	}
}

func TestPythonAgreesWithGDB(t *testing.T) {
	t.Parallel()
	args := testbed.PythonThreads(t, 0, `import json; json.loads('{"a": [1.5]}', parse_float=lambda s: os.abort())`)
	compareWithGDB(t, args[0], testbed.GCC.Core(t, args...), []string{"set $limit = 40", `set $globals = "^Py[A-Z]"`})
}

func TestJSONLibraryAgreesWithGDB(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "/usr/include/nlohmann/json.hpp")
	program := testbed.GCC.Build(t, "testdata/json.cpp", "-g")
	compareWithGDB(t, program, testbed.GCC.Core(t, program), []string{"set $limit = 100"})
}
