// Package runtime_test builds programs with the C runtime, and reads what they report.
package runtime_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/backtrail/backtrail/internal/testbed"
	"github.com/backtrail/backtrail/internal/testbed/reports"
	"github.com/backtrail/backtrail/report"
	cruntime "github.com/backtrail/backtrail/runtime"
)

// The statuses that a shell gives for signals.
const (
	killedByILL  = 128 + 4
	killedByTRAP = 128 + 5
	killedByABRT = 128 + 6
	killedByBUS  = 128 + 7
	killedBySEGV = 128 + 11
)

var strict = []string{"-Wall", "-Wextra", "-Werror"}

// runtimeDir holds the runtime, and its object for each way that it has been compiled.
var runtimeDir string

func TestMain(m *testing.M) {
	var err error
	if runtimeDir, err = os.MkdirTemp("", "runtime"); err == nil {
		err = cruntime.Write(runtimeDir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(runtimeDir)
	m.Run()
}

func runtimeSource() string { return filepath.Join(runtimeDir, cruntime.SourceName) }

var objects sync.Map

// object compiles the runtime as strict C99, once for each toolchain and set of flags.
func object(t *testing.T, tc testbed.Toolchain, flags ...string) string {
	t.Helper()
	testbed.Need(t, tc.CC[0])
	path := filepath.Join(runtimeDir, tc.Name+strings.Join(flags, "")+".o")
	lock, _ := objects.LoadOrStore(path, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	if _, err := os.Stat(path); err != nil {
		testbed.Output(t, slices.Concat(tc.CC, strict, flags, []string{"-std=c99", "-pedantic", "-c", runtimeSource(), "-o", path})...)
	}
	return path
}

// build links a program of testdata with the runtime, which is built at -O2.
func build(t *testing.T, tc testbed.Toolchain, name string, flags ...string) string {
	t.Helper()
	return tc.Build(t, filepath.Join("testdata", name), slices.Concat(strict, []string{"-I", runtimeDir, object(t, tc, "-O2")}, flags)...)
}

// run runs a command under a shell, so that its status tells the signal that killed it.
func run(t *testing.T, command testbed.Command) testbed.Result {
	t.Helper()
	command.Args = append([]string{"sh", "-c", `ulimit -c 0; ulimit -s 1024; ulimit -n 256; "$@"; exit`, "sh"}, command.Args...)
	return command.Run(t)
}

func decode(t *testing.T, log string, flags ...string) []report.Frame {
	t.Helper()
	command := testbed.Backtrail(t, append([]string{"decode", "--json"}, flags...)...)
	command.Stdin = log
	return testbed.ParseJSON[struct{ Frames []report.Frame }](t, command.Output(t)).Frames
}

func readDump(t *testing.T, dump string, flags ...string) report.Report {
	t.Helper()
	return *reports.OfDump(t, dump, flags...)
}

func dumpsIn(dir string) []string {
	dumps, _ := filepath.Glob(filepath.Join(dir, "*.dmp"))
	return dumps
}

func onlyDump(t *testing.T, dir string) string {
	t.Helper()
	dumps := dumpsIn(dir)
	if len(dumps) != 1 {
		t.Fatalf("want one dump, got %q", dumps)
	}
	return dumps[0]
}

// ownFunctions lists the frames' functions that a source file defines, a recursion once.
func ownFunctions(t *testing.T, source string, frames []report.Frame) string {
	t.Helper()
	text := string(testbed.Read(t, source))
	var names []string
	for _, frame := range frames {
		name, _, _ := strings.Cut(frame.Function, ".")
		defined := slices.ContainsFunc([]string{"void ", "void *", "int ", "WINAPI "}, func(kind string) bool {
			return strings.Contains(text, kind+name+"(")
		})
		if name != "" && defined && (name != "recurse" || !slices.Contains(names, name)) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func TestScripts(t *testing.T) { testbed.Scripts(t) }
