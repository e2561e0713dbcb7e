package testbed

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Scripts runs the testscript files in testdata/script, with backtrail on the
// PATH and $ROOT set to the checkout. It adds two commands:
//
//	need TOOL...          as Need
//	exits STATUS CMD...   runs a command that must end with that status
func Scripts(t *testing.T) {
	t.Helper()
	path := filepath.Dir(Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	// The scripts share the tracing hooks, which are slow to compile. Files stand in the place of the cache's other folders.
	cache := t.TempDir()
	Write(t, filepath.Join(cache, "index"), "")
	Write(t, filepath.Join(cache, "symbols"), "")
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", path)
			env.Setenv("ROOT", Root())
			env.Setenv("BACKTRAIL_CACHE", cache)
			env.Values[scriptTest{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"need": need, "exits": exits},
	})
}

type scriptTest struct{}

func need(ts *testscript.TestScript, _ bool, tools []string) {
	t, _ := ts.Value(scriptTest{}).(testing.TB)
	Need(t, tools...)
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) < 2 {
		ts.Fatalf("usage: exits STATUS COMMAND...")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the status is %d, want %s", status, args[0])
	}
}
